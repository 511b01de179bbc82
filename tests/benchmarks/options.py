"""What workers gain, and what a job and the record cost, on the shop.

python -m tests.benchmarks.options [ROUNDS]
"""

import sys
import tempfile
from statistics import median

from tests.benchmarks.run import crawl, served

OPTIONS = {
    "plain": [],
    "two workers": ["WORKERS=2"],
    "record": ["RECORD_FILE=record"],
    "job, no record": ["JOBDIR=job", "JOB_RECORD=0"],
    "job": ["JOBDIR=job"],
}


def crawl_afresh(site, settings):
    with tempfile.TemporaryDirectory() as folder:
        return crawl(sys.executable, "minicrawl", "shop", site, settings, folder)


def main(rounds=5):
    runs = {name: [] for name in OPTIONS}
    with tempfile.TemporaryDirectory() as folder, served("shop", 1, folder) as site:
        for _ in range(int(rounds)):
            for name, settings in OPTIONS.items():
                runs[name].append(crawl_afresh(site, settings))
    if len({run.digest for each in runs.values() for run in each}) > 1:
        sys.exit("The runs gave different items.")
    for name, each in runs.items():
        pairs = zip(runs["plain"], each, strict=True)
        speed = median(plain.seconds / run.seconds for plain, run in pairs)
        parent = median(run.parent_cpu_seconds for run in each) / site["pages"]
        print(f"{name:15} {speed:.2f} times the speed, {parent * 1e6:,.0f} µs a page in the parent")


if __name__ == "__main__":
    main(*sys.argv[1:])
