"""Time whole crawls of generated sites on loopback. Linux only.

    python tests/benchmarks/run.py [WORKLOAD ...] [--scale 0.1] [--scrapy /path/to/python]

A workload is one file in workloads/; `_common.py` there says what it holds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORKLOADS = {path.stem: path for path in sorted(HERE.glob("workloads/[a-z]*.py"))}
ROW = "{:<12} {:<10} {:>7} {:>8} {:>8} {:>8} {:>8}  {}"


class Measure(NamedTuple):
    seconds: float
    cpu_seconds: float
    parent_cpu_seconds: float
    megabytes: float
    items: int
    digest: int


@contextmanager
def served(workload, scale, folder):
    """Serve from another process: a child's peak memory counts that of its parent."""
    command = [sys.executable, HERE / "server.py", workload, str(scale), folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())
        finally:
            server.terminate()


def crawl(python, framework, workload, site, settings, folder):
    feed, log = Path(folder, "items.jsonl"), Path(folder, "log")
    command = [python, "-m", framework, "runspider", WORKLOADS[workload], "-O", feed]
    command += ["-a", f"port={site['port']}", "-a", f"size={site['size']}"]
    if framework == "scrapy":
        settings = ["TELNETCONSOLE_ENABLED=0", "LOG_LEVEL=INFO"]
    for setting in [*site["settings"], *settings]:
        command += ["-s", setting]
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["BENCHMARK_FRAMEWORK"] = framework
    with log.open("w") as stderr:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stderr=stderr)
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


def compare(workload, pythons, options):
    runs = {framework: [] for framework in pythons}
    with tempfile.TemporaryDirectory() as folder, served(workload, options.scale, folder) as site:
        # In turns, so that a busy moment of the machine does not fall on one side alone.
        for _ in range(options.repeat):
            for framework, python in pythons.items():
                runs[framework].append(
                    crawl(python, framework, workload, site, options.set, folder)
                )
    medians = {framework: sorted(each)[len(each) // 2] for framework, each in runs.items()}
    for framework, run in medians.items():
        note = ""
        if framework == "minicrawl" and "scrapy" in medians:
            note = f"{medians['scrapy'].seconds / run.seconds:.1f} times Scrapy's speed"
        times = f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}"
        figures = site["pages"], *times, round(site["pages"] / run.seconds), round(run.megabytes)
        print(ROW.format(workload, framework, *figures, note).rstrip(), flush=True)
    if len({run.digest for each in runs.values() for run in each}) > 1:
        sys.exit(f"The runs of {workload} gave different items.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--scale", type=float, default=1, help="multiply each site's size")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median is shown")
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
