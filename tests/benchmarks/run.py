"""Time whole crawls of sites on loopback. Linux only.

    python tests/benchmarks/run.py [WORKLOAD ...] [--scale 0.1] [--scrapy /path/to/python]

A workload is one file in workloads/; `_common.py` there says what it holds.
`docs`, `fields` and `rows` serve real pages, from Debian's package python3.11-doc.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORKLOADS = {path.stem: path for path in sorted(HERE.glob("workloads/[a-z]*.py"))}
FEED = "items.jsonl"
ROW = "{:<12} {:<10} {:>7} {:>8} {:>8} {:>8} {:>8}  {}"


class Measure(NamedTuple):
    seconds: float
    cpu_seconds: float
    parent_cpu_seconds: float
    megabytes: float
    items: int
    digest: int


@contextmanager
def served(workload, scale, folder, **arguments):
    """Serve from another process: a child's peak memory counts that of its parent."""
    command = [
        sys.executable,
        HERE / "server.py",
        workload,
        str(scale),
        folder,
        json.dumps(arguments),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            facts = server.stdout.readline()
            if not facts:
                sys.exit(f"The server of {workload} did not start.")
            yield json.loads(facts)
        finally:
            server.terminate()


def crawl(python, framework, workload, site, settings, folder):
    command = [python, "-m", framework, "runspider", WORKLOADS[workload], "-O", FEED]
    command += ["-a", f"port={site['port']}", "-a", f"size={site['size']}"]
    if framework == "scrapy":
        settings = ["TELNETCONSOLE_ENABLED=0", "LOG_LEVEL=INFO"]
    for setting in [*site["settings"], *settings]:
        command += ["-s", setting]
    return measure(framework, command, site, folder)


def measure(framework, command, site, folder):
    """Run a command that crawls the site and writes its items to FEED in the folder."""
    feed, log = Path(folder, FEED), Path(folder, "log")
    feed.unlink(missing_ok=True)
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["BENCHMARK_FRAMEWORK"] = framework
    with log.open("w") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - began
    parent_cpu = cpu_without_children(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    items, digest = summarise(feed) if process.returncode == 0 else (0, 0)
    if items != site["items"]:
        sys.exit(f"{log.read_text()[-4000:]}\n{framework} gave {items} of {site['items']} items")
    cpu = usage.ru_utime + usage.ru_stime
    return Measure(seconds, cpu, parent_cpu, usage.ru_maxrss / 1024, items, digest)


def cpu_without_children(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def summarise(feed):
    """The number of items, and a digest of them that does not depend on their order."""
    count = digest = 0
    with feed.open("rb") as lines:
        for line in lines:
            count += 1
            digest += hash(json.dumps(json.loads(line), sort_keys=True))
    return count, digest


def in_turns(crawls, repeat):
    """The median run of each. In turns, so that a busy moment does not fall on one side alone."""
    runs = {name: [] for name in crawls}
    for _ in range(repeat):
        for name, run_crawl in crawls.items():
            runs[name].append(run_crawl())
    expected = runs["minicrawl"][0].digest
    if odd := [name for name, each in runs.items() if any(run.digest != expected for run in each)]:
        sys.exit(f"The items of {', '.join(odd)} differ from those of minicrawl's first run.")
    return {name: sorted(each)[len(each) // 2] for name, each in runs.items()}


def compare(workload, pythons, options):
    with tempfile.TemporaryDirectory() as folder, served(workload, options.scale, folder) as site:
        crawls = {
            framework: partial(crawl, python, framework, workload, site, options.set, folder)
            for framework, python in pythons.items()
        }
        medians = in_turns(crawls, options.repeat)
    for framework, run in medians.items():
        note = ""
        if framework == "minicrawl" and "scrapy" in medians:
            note = f"{medians['scrapy'].seconds / run.seconds:.1f} times Scrapy's speed"
        times = f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}"
        figures = site["pages"], *times, round(site["pages"] / run.seconds), round(run.megabytes)
        print(ROW.format(workload, framework, *figures, note).rstrip(), flush=True)


def add_size_options(parser):
    parser.add_argument("--scale", type=float, default=0.25, help="of each site's full size: 0.25")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median is shown")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(WORKLOADS)}")
    add_size_options(parser)
    parser.add_argument("--scrapy", metavar="PYTHON", type=Path, help="a Python that has Scrapy")
    parser.add_argument("-s", "--set", action="append", default=[], help="a setting for minicrawl")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload {unknown.pop()}; choose from {', '.join(WORKLOADS)}")
    pythons = {"minicrawl": sys.executable}
    if options.scrapy:
        pythons["scrapy"] = options.scrapy.absolute()
    print(ROW.format("workload", "", "pages", "seconds", "CPU s", "pages/s", "peak MB", ""))
    for workload in options.workloads or WORKLOADS:
        compare(workload, pythons, options)


if __name__ == "__main__":
    main()
