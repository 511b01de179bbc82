"""Peak memory and CPU time of ``--since`` and ``diff``, as the items grow.

Each page is a data: URL that gives 100 items. On the second night one item in a hundred changes,
one in a hundred goes, and each has a timestamp that is ignored.

python -m tests.benchmarks.changes [--items 100000 1000000]
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

from tests.support import cli
from tests.support.feeds import read

SPIDER = """
    import minicrawl

    class Many(minicrawl.Spider):
        name = "many"

        def start_requests(self):
            for first in range(0, int(self.items), 100):
                yield minicrawl.Request(f"data:,{first}")

        def parse(self, response):
            night = int(self.night)
            first = int(response.text)
            for number in range(first + night, first + 100):
                yield {
                    "sku": f"{number * 2654435761 % 2**32:x}",
                    "name": f"A tea with the number {number}",
                    "price": 5 + night * (number % 100 == 50),
                    "tags": ["green", "loose"],
                    "seen": night,
                }
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[100_000, 1_000_000])
    for items in parser.parse_args().items:
        with tempfile.TemporaryDirectory() as folder:
            run(items, Path(folder))


def run(items, folder):
    cli.write(folder / "many.py", SPIDER)
    crawl = ["runspider", "many.py", f"-aitems={items}", "-LWARNING"]
    comparing = ["--key=sku", "--ignore=seen"]
    since = [*crawl, "--since=history", *comparing]
    steps = {
        "without --since": [*crawl, "-anight=1", "-Oplain.jsonl"],
        "first night": [*since, "-anight=0", "-Ofirst.jsonl"],
        "second night": [*since, "-anight=1", "-Osecond.jsonl"],
        "diff": ["diff", "first.jsonl", "plain.jsonl", *comparing, "--ignore=_change"],
    }
    for name, words in steps.items():
        with cli.start(*words, cwd=folder) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, process.stderr.read()
        seconds = usage.ru_utime + usage.ru_stime
        print(
            f"{items:>9,}  {name:<16}{usage.ru_maxrss / 1024:5.0f} MB{seconds:7.1f} s", flush=True
        )
    some = items // 100
    changes = Counter(item["_change"] for item in read(folder / "second.jsonl"))
    assert changes == {"changed": some, "gone": some}, changes
    assert f"0 new, {some:,} changed, {some:,} gone" in output
    print(f"{items:>9,}  history {(folder / 'history/history.sqlite').stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
