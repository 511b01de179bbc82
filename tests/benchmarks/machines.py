"""Two machines share a crawl through Redis, and meet with one mishap midway.

python -m tests.benchmarks.machines [--pages 1500] [--workers N] [--rounds 1]
"""

import argparse
import json
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import redis

from tests.support import cli
from tests.support.feeds import read
from tests.support.maze import Maze
from tests.support.redis import RedisServer
from tests.support.site import Site

PREFIX = "minicrawl:maze:"


class Crawl:
    def __init__(self, stack, pages, workers, append_only):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.server = stack.enter_context(RedisServer(self.folder, "--appendonly", append_only))
        self.client = redis.Redis(port=self.server.port, decode_responses=True)
        self.maze = Maze(stack.enter_context(Site()), pages, self.folder)
        options = [f"-sJOB_STORE_URL={self.server.url}", f"--workers={workers}", "-LWARNING"]
        options += ["-sJOB_KEEP_ITEMS=1", "-sJOB_LEASE_SECONDS=5"]
        self.machines = [
            stack.enter_context(self.maze.start(*options, f"-o{n}.jsonl")) for n in range(2)
        ]
        for machine in self.machines:
            stack.callback(machine.kill)

    def wait_for(self, share_of_pages):
        reached = threading.Event()
        self.maze.after(int(self.maze.rooms * share_of_pages), reached.set)
        assert reached.wait(60), "the crawl has stalled"

    def lent_to(self, machine):
        """Its requests, and those that it would have kept in memory on their account."""
        urls = [
            json.loads(self.client.hget(f"{PREFIX}requests", loan).split(" ", 2)[2])["v"]["url"]
            for member in self.client.zrange(f"{PREFIX}members", 0, -1)
            if f"process {machine.pid}:" in self.client.hget(f"{PREFIX}member:{member}", "about")
            for loan in self.client.smembers(f"{PREFIX}loans:{member}")
        ]
        targets = {url.removeprefix(self.maze.site.origin) for url in urls}
        rooms = [int(each.removeprefix("/room?")) for each in targets if each.startswith("/room?")]
        return targets.union(*map(self.maze.unstorable_targets, rooms))

    def finish(self):
        """Check the items, and return the requests that were repeated."""
        for machine in self.machines:
            result = cli.finish(machine, 120)
            assert result.returncode in (0, -9), result.stderr
        cli.run("job", self.server.url, "--export", "all.jsonl", cwd=self.folder)
        kept = Counter(item["id"] for item in read(self.folder / "all.jsonl"))
        kept.subtract(self.maze.ids)
        assert not any(kept.values()), f"the export lacks {list(-kept)}, and repeats {list(+kept)}"
        fed = {item["id"] for n in range(2) for item in whole_lines(self.folder / f"{n}.jsonl")}
        assert sorted(fed) == self.maze.ids, "the machines' own feeds lack items"
        visits = Counter(self.maze.site.targets)
        visits.subtract(each for each in list(visits) if each[:5] + each[-1] == "/room9")  # retried
        return {target for target, count in visits.items() if count > 1}


def whole_lines(path):
    return map(json.loads, path.read_bytes().split(b"\n")[:-1])


def kill_a_machine(crawl):
    crawl.wait_for(0.7)
    victim = crawl.machines[0]
    victim.kill()
    victim.wait()
    time.sleep(0.2)  # Its last step may still be on its way.
    return crawl.lent_to(victim)


def restart_the_server(crawl):
    crawl.wait_for(0.7)
    crawl.server.kill()
    time.sleep(1)
    crawl.server.start()
    return set()


def restart_and_kill(crawl):
    restart_the_server(crawl)
    crawl.wait_for(0.1)
    crawl.machines[0].kill()
    time.sleep(0.2)
    return crawl.lent_to(crawl.machines[0])


def lose_the_latest_writes(crawl):
    """Whatever came after the snapshot may be repeated."""
    crawl.wait_for(0.5)
    crawl.client.save()
    crawl.wait_for(0.2)
    crawl.server.kill()
    crawl.server.start()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1500)
    parser.add_argument("--workers", default="1")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    mishaps = [kill_a_machine, restart_the_server, restart_and_kill, lose_the_latest_writes]
    for mishap in mishaps * arguments.rounds:
        with ExitStack() as stack:
            append_only = "no" if mishap is lose_the_latest_writes else "yes"
            crawl = Crawl(stack, arguments.pages, arguments.workers, append_only)
            lent = mishap(crawl)
            repeated = crawl.finish()
        assert lent is None or repeated <= lent, f"not lent, but repeated: {repeated - lent}"
        of_lent = f" of {len(lent)} lent" if lent else ""
        print(f"{mishap.__name__}: each item once, {len(repeated)} requests repeated{of_lent}")


if __name__ == "__main__":
    main()
