"""Compares the scan and the quicker queries with parsel, on made-up pages or on files.

python -m tests.benchmarks.fuzz --pages 1000000
python -m tests.benchmarks.fuzz --pages 20000 --files /usr/share/doc
"""

import argparse
import logging
import random
import sys
from collections import Counter
from itertools import count
from pathlib import Path

from minicrawl._selecting import hazards
from tests.support.fuzzer import PAGES_PER_CALLBACK, differences


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first callback")
    parser.add_argument("--files", type=Path, help="a folder with HTML files to use as pages")
    arguments = parser.parse_args()
    if not hazards.libraries_agree():
        sys.exit(f"To try these versions of lxml and frostwork, add them to {hazards.__file__}")
    logging.disable(logging.WARNING)
    files = sorted(arguments.files.rglob("*.html")) if arguments.files else []
    totals = Counter()
    for seed in count(arguments.seed):
        if totals["pages"] >= arguments.pages:
            break
        chosen = random.Random(seed).choices(files, k=PAGES_PER_CALLBACK) if files else []
        pages = [(path.read_bytes(), "utf-8") for path in chosen if path.is_file()]
        for step, body, encoding in differences(seed, totals, pages):
            totals["differences"] += 1
            print(f"seed {seed}: {step} on {body[:2000]!r} in {encoding}", flush=True)
    for name in sorted({*totals, "differences"}):
        print(f"{name:32}{totals[name]:>10,}{totals[name] / totals['pages']:8.1%}")
    sys.exit(totals["differences"] > 0)


if __name__ == "__main__":
    main()
