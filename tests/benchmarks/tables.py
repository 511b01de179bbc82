"""The speed of tables beside JSON Lines on the `api` workload, and their memory at many items.

python -m tests.benchmarks.tables [speed] [memory] [--repeat 5] [--items 1000000]
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.files import MANY, measure
from tests.benchmarks.run import WORKLOADS, served
from tests.support import cli
from tests.support.postgresql import PostgresServer
from tests.support.tables import Database

# The flag and the key.
WAYS = {"-o": ("-o", None), "-o, key": ("-o", "id"), "-O": ("-O", None)}


def each_output(words, count, databases, folder):
    """The name and the measure of a crawl into each."""
    yield "JSON Lines", measure(folder, *words, "-o", "items.jsonl")
    Path(folder, "items.jsonl").unlink()
    for name, database in databases.items():
        for way, (flag, key) in WAYS.items():
            figures = measure(folder, *words, flag, database.feed(key=key))
            assert database.run("SELECT count(*) AS n FROM items") == [{"n": count}]
            database.run("DROP TABLE items")
            yield f"{name} {way}", figures


def speed(databases, folder, options):
    seconds = {}
    with served("api", 1, folder) as site:
        words = [WORKLOADS["api"], f"-aport={site['port']}", f"-asize={site['size']}"]
        words += [f"-s{setting}" for setting in site["settings"]]
        for _ in range(options.repeat):
            for name, figures in each_output(words, site["items"], databases, folder):
                seconds.setdefault(name, []).append(figures.seconds)
    for name, runs in seconds.items():
        share = median(seconds["JSON Lines"]) / median(runs)
        print(f"{name:<20}{site['items'] / median(runs):>7,.0f} items a second {share:>6.2f}")


def memory(databases, folder, options):
    spider = cli.write(Path(folder, "many.py"), MANY)
    for count in (options.items // 10, options.items):
        words = [spider, f"-acount={count}"]
        for name, figures in each_output(words, count, databases, folder):
            print(f"{name:<20}{count:>10,} items {figures}", flush=True)


def main():
    parts = {"speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="speed or memory; by default, both")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--items", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, PostgresServer(is_durable=True) as server:
        databases = {
            "SQLite": Database(f"sqlite:///{folder}/items.db"),
            "PostgreSQL": Database(server.url),
        }
        for name in options.parts or parts:
            parts[name](databases, folder, options)


if __name__ == "__main__":
    main()
