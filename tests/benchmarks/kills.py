"""Kill crawls at seeded points, resume them, and look for each item exactly once in each feed.

python -m tests.benchmarks.kills [--kills 200] [--workers N]
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from tests.support.feeds import FORMATS, read
from tests.support.maze import Maze
from tests.support.site import Site


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--workers", default="1")
    arguments = parser.parse_args()
    options = ["-sJOBDIR=job", f"-sWORKERS={arguments.workers}"]
    options += [f"-Oitems.{kind}" for kind in FORMATS]
    seeds, kills, crawls = itertools.count(), 0, 0
    while kills < arguments.kills:
        with Site() as site, tempfile.TemporaryDirectory() as folder:
            maze = Maze(site, 1500, Path(folder))
            while maze.kill(next(seeds), 300, *options):
                kills += 1
            for kind in FORMATS:
                found = sorted(item["id"] for item in read(maze.folder / f"items.{kind}"))
                assert found == maze.ids, f"items.{kind} is wrong after {kills} kills"
        crawls += 1
        print(f"{kills} kills in {crawls} crawls: each item once in {', '.join(FORMATS)}")


if __name__ == "__main__":
    main()
