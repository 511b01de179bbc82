"""Kill crawls at seeded points, and look for each item exactly once in each feed or export.

A pipeline that writes in batches must have each item at least once. The seed fixes after how many
requests each kill comes, or how long after the crawl began to close; what is under way at that
moment varies. It needs Linux, redis-server and PostgreSQL.

python -m tests.benchmarks.kills [--kills 1000] [--seed 0] [--mode MODE]...
"""

import argparse
import compileall
import itertools
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import minicrawl
from tests.benchmarks.archived import replayed_ids
from tests.benchmarks.killers import MODES, OLD_ID, REJECTS
from tests.support.feeds import read
from tests.support.maze import Maze
from tests.support.postgresql import PostgresServer
from tests.support.site import Site

IDS_SHOWN = 20
MODES_AT_ONCE = 2  # Each keeps about one core busy.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="in all modes together")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mode", action="append", choices=MODES, help="by default, all")
    arguments = parser.parse_args()
    modes = arguments.mode or list(MODES)
    if arguments.kills < len(modes):
        parser.error(f"--kills must be at least {len(modes)}, one for each mode")
    # Without a cache of bytecode, compiling would be half of each restart.
    compileall.compile_dir(Path(minicrawl.__file__).parent, quiet=2)
    shares = [len(range(place, arguments.kills, len(modes))) for place in range(len(modes))]
    with ProcessPoolExecutor(MODES_AT_ONCE) as pool:
        passed = list(pool.map(run_mode, modes, shares, [arguments.seed] * len(modes)))
    sys.exit(0 if all(passed) else 1)


def run_mode(mode, wanted, seed):
    """Crawl until so many kills are made, or a crawl goes wrong. Returns whether none did."""
    began = time.monotonic()
    kills = 0
    crawls = 0
    faults = []
    while kills < wanted and not faults:
        crawls += 1
        folder = Path(tempfile.mkdtemp(prefix=f"kills-{mode}-"))
        dice = random.Random(f"{seed} {mode} {crawls}")
        with Site() as site, PostgresServer() as postgres:
            maze = Maze(site, MODES[mode].func.rooms, folder)
            killer = MODES[mode](maze, dice, wanted - kills, postgres.url)
            faults = crawl_and_judge(killer)
        kills += killer.kills
        if not faults:
            shutil.rmtree(folder)
    verdict = f"FAILED, see {folder}" if faults else "nothing lost, nothing twice"
    seconds = time.monotonic() - began
    headline = f"{mode}: {kills} kills in {crawls} crawls, {seconds:.0f} s: {verdict}"
    print("\n  ".join([headline, *faults]), flush=True)
    return not faults


def crawl_and_judge(killer):
    try:
        feeds = killer.crawl()
        replayed = replayed_ids(killer.maze)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        return [f"the crawl did not end well: {error}"]
    maze = killer.maze
    faults = compare("the replay of the archives", replayed, maze.ids)
    for name in feeds:
        faults += compare(name, [item["id"] for item in read(maze.folder / name)], maze.ids)
    for name in killer.appended:
        ids = [item["id"] for item in read(maze.folder / name)]
        faults += compare(name, ids, [OLD_ID, *maze.ids])
    if (maze.folder / REJECTS).exists():
        twins = [reject["item"]["twin"] for reject in read(maze.folder / REJECTS)]
        faults += compare(REJECTS, [*twins, "from the start"], maze.ids)
    for database, table in itertools.product(killer.databases, killer.tables):
        place = f"the table {table} in {database.url.partition(':')[0]}"
        faults += compare(place, database.column("id", table), maze.ids)
    with closing(sqlite3.connect(maze.folder / "store.sqlite")) as database:
        stored = [row[0] for row in database.execute("SELECT DISTINCT id FROM items")]
    return faults + compare("the pipeline's store", stored, maze.ids)


def compare(place, found, expected):
    surplus = Counter(found)
    surplus.subtract(expected)
    faults = []
    for verb, ids in [("lacks", sorted(-surplus)), ("repeats", sorted(+surplus))]:
        if ids:
            more = ", ..." if len(ids) > IDS_SHOWN else ""
            faults.append(f"{place} {verb} {len(ids)}: {', '.join(ids[:IDS_SHOWN])}{more}")
    return faults


if __name__ == "__main__":
    main()
