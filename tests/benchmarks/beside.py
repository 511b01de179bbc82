"""minicrawl beside other crawlers in one run, as a Markdown table. Linux only.

python -m tests.benchmarks.beside --scrapy PYTHON --scrapling PYTHON --crawlee PYTHON --go LOOP

Each PYTHON is that of an environment with `scrapy`, with `scrapling[fetchers] uvloop`, or with
`crawlee[parsel] uvloop`. LOOP is peers/loop.go, built with Go 1.18 or later. On Debian:

apt-get install golang-go golang-github-puerkitobio-goquery-dev
GO111MODULE=off GOPATH=/usr/share/gocode go build -o ../loop tests/benchmarks/peers/loop.go
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.run import FEED, HERE, add_size_options, crawl, in_turns, measure, served

WORKLOADS = ["shop", "fields"]
COLUMNS = ["workload", "crawler", "seconds", "CPU seconds", "times Scrapy's speed", "peak MB"]


def label(name, python):
    script = f"from importlib.metadata import version; print(version({name.lower()!r}))"
    return f"{name} {subprocess.check_output([python, '-c', script], text=True).strip()}"


def crawl_with_peer(name, program, site, folder):
    command = [*program, f"http://127.0.0.1:{site['port']}/", FEED, str(site["concurrency"])]
    return measure(name, command, site, folder)


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def compare(workload, scrapy, peers, options):
    with tempfile.TemporaryDirectory() as folder, served(workload, options.scale, folder) as site:
        crawls = {
            "minicrawl": partial(crawl, sys.executable, "minicrawl", workload, site, [], folder),
            scrapy: partial(crawl, options.scrapy, "scrapy", workload, site, [], folder),
        }
        for name, program in peers.items():
            crawls[name] = partial(crawl_with_peer, name, program, site, folder)
        medians = in_turns(crawls, options.repeat)
    pages = f"`{workload}`: {site['pages']:,} pages of {site['bytes'] / site['pages'] / 1e3:.0f} KB"
    for name, run in medians.items():
        times = f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}"
        speed = f"{medians[scrapy].seconds / run.seconds:.1f}"
        print_row(
            [pages if name == "minicrawl" else "", name, *times, speed, f"{run.megabytes:.0f}"]
        )


def program_path(text):
    path = Path(text).absolute()
    if not path.is_file():
        raise argparse.ArgumentTypeError(f"there is no program at {path}")
    return path


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for peer in ["scrapy", "scrapling", "crawlee"]:
        parser.add_argument(f"--{peer}", metavar="PYTHON", type=program_path, required=True)
    parser.add_argument("--go", metavar="LOOP", type=program_path, required=True)
    add_size_options(parser)
    options = parser.parse_args()
    scrapy = label("Scrapy", options.scrapy)
    peers = {
        label("Scrapling", options.scrapling): [
            options.scrapling,
            HERE / "peers/with_scrapling.py",
        ],
        label("Crawlee", options.crawlee): [options.crawlee, HERE / "peers/with_crawlee.py"],
        "Go loop with goquery, on one core": [options.go],
    }
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for workload in WORKLOADS:
        compare(workload, scrapy, peers, options)


if __name__ == "__main__":
    main()
