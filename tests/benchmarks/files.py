"""The speed and the memory of each format of file. Linux only.

speed:  the `api` workload into each format, beside JSON Lines
memory: a tenth of --items and all of them, into each format
append: one item onto a file of 50 MB of JSON or XML, and onto the other formats of the same items

python -m tests.benchmarks.files [speed] [memory] [append] [--format parquet]... [--items 1000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.benchmarks.run import WORKLOADS, served

FORMATS = ["jsonl", "parquet", "xlsx", "json", "xml", "csv", "tsv", "jsonl.gz", "jsonl.zst"]
OLD_ITEMS = 330_000  # As JSON, they are just over 50 MB.
MANY = """
import minicrawl

class Many(minicrawl.Spider):
    name = "many"

    async def start(self):
        for n in range(int(self.count)):
            yield {"id": n, "text": f"Tea number {n} " * 5, "score": n / 4, "tags": ["a", "b"]}
"""
COUNT = """
import sys
from minicrawl.extensions.feedexport.reading import read_feed
print(sum(1 for _ in read_feed(sys.argv[1])))
"""


class Measure(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.cpu_seconds:6.1f} s of CPU {self.megabytes:5.0f} MB"


def measure(folder, *words):
    command = [sys.executable, "-m", "minicrawl", "runspider", *map(str, words), "-LWARNING"]
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, words
    return Measure(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def check_and_remove(path, count):
    """In another process, since a child's peak memory counts that of its parent."""
    found = int(subprocess.check_output([sys.executable, "-c", COUNT, path]))
    assert found == count, f"{path.name} has {found} items of {count}"
    path.unlink()


def speed(folder, options):
    runs = {kind: [] for kind in ["jsonl", *options.format]}
    with served("api", 1, folder) as site:
        words = [WORKLOADS["api"], f"-aport={site['port']}", f"-asize={site['size']}"]
        words += [f"-s{setting}" for setting in site["settings"]]
        for _ in range(options.repeat):  # In turns, so that a busy moment falls on all.
            for kind, measures in runs.items():
                measures.append(measure(folder, *words, f"-Oitems.{kind}"))
                check_and_remove(folder / f"items.{kind}", site["items"])
    medians = {kind: Measure(*map(median, zip(*each, strict=True))) for kind, each in runs.items()}
    for kind, run in medians.items():
        by_clock = medians["jsonl"].seconds / run.seconds
        by_cpu = medians["jsonl"].cpu_seconds / run.cpu_seconds
        print(f"{kind:<10}{run}  {by_clock:.2f} of JSON Lines' speed, {by_cpu:.2f} by CPU")


def memory(folder, options):
    for kind in options.format:
        for count in (options.items // 10, options.items):
            run = measure(folder, "many.py", f"-acount={count}", f"-Oitems.{kind}")
            print(f"{kind:<10}{count:>10,} items {run}", flush=True)
            check_and_remove(folder / f"items.{kind}", count)


def append(folder, options):
    for kind in options.format:
        path = folder / f"items.{kind}"
        measure(folder, "many.py", f"-acount={OLD_ITEMS}", "-O", path)
        size = path.stat().st_size / 1e6
        run = measure(folder, "many.py", "-acount=1", "-o", path)
        print(f"{kind:<10}onto {size:5.1f} MB {run}", flush=True)
        check_and_remove(path, OLD_ITEMS + 1)


def main():
    parts = {"speed": speed, "memory": memory, "append": append}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default, all")
    parser.add_argument("--format", action="append", help=f"by default: {' '.join(FORMATS)}")
    parser.add_argument("--repeat", type=int, default=3, help="for speed; the median is shown")
    parser.add_argument("--items", type=int, default=1_000_000)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    options.format = options.format or FORMATS
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "many.py").write_text(MANY)
        for name in options.parts or parts:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
