"""The CPU that a request costs over HTTP/2, beside HTTP/1.1 over TLS. Linux only; needs nginx.

    python -m tests.benchmarks.http2 [--requests 10000] [--size 20000] [--instructions]

A spider fetches one file from nginx under many URLs, and does nothing with it. The figure is
what the crawl's process spends beyond a crawl of 200 requests, so the start is left out.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
from statistics import median

from tests.support.nginx import nginx

BASE_REQUESTS = 200
VALGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
SPIDER = """
from collections import Counter

import minicrawl

class Fetcher(minicrawl.Spider):
    name = "fetcher"
    replies = Counter()

    def start_requests(self):
        for number in range(int(self.count)):
            yield minicrawl.Request(f"{self.url}?{number}")

    def parse(self, response):
        self.replies[response.protocol] += 1

    def closed(self, reason):
        print(dict(self.replies))
"""


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def crawl(server, protocol, count, in_instructions):
    """Its instructions, or else its microseconds of CPU."""
    command = [sys.executable, "-m", "minicrawl", "runspider", server.folder / "fetcher.py"]
    command += [f"-aurl={server.url('/page')}", f"-acount={count}"]
    command += [f"-sDOWNLOAD_CA_FILE={server.ca_file}", f"-sDOWNLOAD_HTTP2={protocol == 'h2'}"]
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    before = cpu_of_children()
    result = subprocess.run(
        [*VALGRIND, *command] if in_instructions else command,
        env={**environment, "PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
    )
    if result.stdout.strip() != str({protocol: count}):
        sys.exit(f"{result.stderr[-4000:]}\nNot {count} replies over {protocol}: {result.stdout}")
    if in_instructions:
        return int(re.search(r"I\s+refs:\s+([\d,]+)", result.stderr)[1].replace(",", ""))
    return (cpu_of_children() - before) * 1e6


def cost_of_a_request(server, protocol, options):
    short = crawl(server, protocol, BASE_REQUESTS, options.instructions)
    long = crawl(server, protocol, BASE_REQUESTS + options.requests, options.instructions)
    return (long - short) / options.requests


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--size", type=int, default=20_000, help="bytes in each body")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median is shown")
    parser.add_argument("--instructions", action="store_true", help="count them, with valgrind")
    options = parser.parse_args()
    costs = {"HTTP/1.1": [], "h2": []}
    with nginx() as server:
        (server.folder / "fetcher.py").write_text(SPIDER)
        (server.root / "page").write_bytes(b"x" * options.size)
        crawl(server, "h2", 1, False)  # So that no measured run compiles bytecode.
        for _ in range(options.repeat):
            for protocol, runs in costs.items():
                runs.append(cost_of_a_request(server, protocol, options))
    unit = "instructions" if options.instructions else "microseconds of CPU"
    for protocol, runs in costs.items():
        print(f"{protocol:<9} {median(runs):>10,.0f} {unit} a request")


if __name__ == "__main__":
    main()
