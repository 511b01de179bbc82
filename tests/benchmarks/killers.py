"""The modes of the kill benchmark. Each ``crawl()`` ends the maze, and names the feeds to judge."""

import itertools
import json
import os
import re
import signal
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from tests.benchmarks import archived, changed
from tests.support import cli
from tests.support.feeds import DATA_FORMATS, FORMATS
from tests.support.redis import RedisServer
from tests.support.tables import Database

PIPELINES = {
    "maze_spider.Twins": 0,
    "maze_spider.SlowPipeline": 1,
    "maze_spider.BatchingPipeline": 2,
}
FEEDS = [f"items.{kind}" for kind in (*FORMATS, *DATA_FORMATS)]
EXPORTS = ["export.jsonl", "export.parquet", "export.xlsx"]
REJECTS = "rejects.jsonl"
OLD_ID = "from yesterday"
MOST_REQUESTS = 250  # between two kills
PATIENCE_SECONDS = 60
FIRST_CLOSING_SECONDS = 0.03


class Killer:
    rooms = 1000

    def __init__(self, maze, dice, most_kills, postgres_url, *, workers):
        self.maze = maze
        self.dice = dice
        self.most_kills = most_kills
        self.kills = 0
        self.options = [f"--workers={workers}", f"-sITEM_PIPELINES={json.dumps(PIPELINES)}"]
        self.options.append(archived.option())
        self.options.append(f"-sFEED_TEMPDIR={maze.folder}")  # A kill leaves a table's spool.
        self.databases = [Database(f"sqlite:///{maze.folder}/items.db"), Database(postgres_url)]
        self.tables = []  # to judge, in each of the databases
        self.appended = []  # feeds to judge that had an item before the crawl

    def write_table(self, flag, name, key=None):
        """The words for one more table in each database."""
        self.tables.append(name)
        return [f"{flag}{database.feed(name, key)}" for database in self.databases]

    def write_tables(self):
        return [
            *self.write_table("-o", "appended"),
            *self.write_table("-o", "by_key", "id"),
            *self.write_table("-O", "replaced"),
        ]

    def write_rejects(self):
        return [f"--rejects={REJECTS}", '-sSPIDER_MIDDLEWARES={"maze_spider.Twins": 1}']

    def wait_for_requests(self, count, processes):
        """False if the processes end first."""
        reached = threading.Event()
        self.maze.after(count, reached.set)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not reached.wait(0.02):
            if all(process.poll() is not None for process in processes):
                return False
            assert time.monotonic() < deadline, "the crawl has stalled"
        return True

    def wait_for_log(self, name, pattern, process):
        """The match, or None if the process ends without it."""
        path = self.maze.folder / name
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            has_ended = process.poll() is not None
            found = re.search(pattern, path.read_text(errors="replace")) if path.exists() else None
            if found or has_ended:
                return found
            assert time.monotonic() < deadline, f"{name} does not say {pattern!r}"
            time.sleep(0.02)


class JobKiller(Killer):
    """Kills the process that has the job, and runs the same command again."""

    def crawl(self):
        options = [f"-O{name}" for name in FEEDS]
        self.run_job(*options, *self.append_to_files(), *self.write_tables(), *self.write_rejects())
        return FEEDS

    def append_to_files(self):
        self.appended = [f"old-{name}" for name in FEEDS]
        words = [f"-o{name}" for name in self.appended]
        changed.crawl_yesterday(self.maze, [{"id": OLD_ID}], *words)
        return words

    def run_job(self, *options):
        options = [*self.options, "-sJOBDIR=job", "-sLOG_FILE=crawl.log", *options]
        while self.kills < self.most_kills and self.kill(options):
            self.kills += 1
        expect_status(self.maze.finish(*options), 0)

    def kill(self, options):
        """False if the crawl ended first."""
        return self.maze.kill(self.dice.random(), MOST_REQUESTS, *options)


class ChangesKiller(JobKiller):
    """For a job that has a history. It judges its own feeds and table."""

    def crawl(self):
        expected = changed.make_history(self.maze)
        options = [f"-o{name}" for name in changed.FEEDS]
        options += [f"-o{database.feed('changes', None)}" for database in self.databases]
        self.run_job(*changed.SINCE, *options)
        changed.expect_changes(self.maze, self.databases, expected)
        changed.expect_moved_history(self.maze, self.options)
        return []


class ClosingKiller(JobKiller):
    """Kills a job as it builds its files and replaces its tables, a little later each time."""

    rooms = 100

    def kill(self, options):
        (self.maze.folder / "crawl.log").unlink(missing_ok=True)
        with self.maze.start(*options) as process:
            if self.wait_for_log("crawl.log", "Closing spider", process):
                time.sleep(self.dice.uniform(0, FIRST_CLOSING_SECONDS * 1.3**self.kills))
            process.kill()
            result = cli.finish(process)
        expect_status(result, 0, -signal.SIGKILL)
        return result.returncode == -signal.SIGKILL


class ClosingChangesKiller(ChangesKiller, ClosingKiller):
    """Kills a job as it writes its changes and moves the history."""


class WorkerKiller(Killer):
    """Kills single workers of a crawl that has no job."""

    # A request that is in three deaths is rightly set aside, so kills are not back to back.
    FEWEST_REQUESTS = 60

    def crawl(self):
        options = [*self.options, "-sLOG_FILE=crawl.log", *(f"-O{name}" for name in FEEDS)]
        options += self.write_tables()
        options += self.write_rejects()
        with ExitStack() as stack:
            with self.maze.held():
                process = stack.enter_context(self.maze.start(*options))
                stack.callback(process.kill)
                found = self.wait_for_log("crawl.log", r"workers: processes (.*)\n", process)
                assert found, cli.finish(process).stderr
                forker = forker_of(int(found[1].split(", ")[0]), process.pid)
            while self.kills < self.most_kills:
                requests = self.dice.randint(self.FEWEST_REQUESTS, MOST_REQUESTS)
                if not self.wait_for_requests(requests, [process]) or self._is_nearly_over():
                    break
                # The oldest, since a pool rightly gives up if newcomers keep dying as they start.
                for pid in children_of(forker)[:1]:
                    os.kill(pid, signal.SIGKILL)
                    self.kills += 1
            expect_status(cli.finish(process), 0)
        return FEEDS

    def _is_nearly_over(self):
        """A worker that dies while the crawl closes rightly fails it."""
        rooms = {target for target in self.maze.site.targets if target.startswith("/room")}
        return len(rooms) > 0.9 * self.maze.rooms


class MachineKiller(Killer):
    """Runs two machines on Redis, and kills and replaces one at a time."""

    def crawl(self):
        self._numbers = itertools.count()
        self.options += self.write_table("-o", "by_key", "id")
        with ExitStack() as stack:
            url = stack.enter_context(RedisServer(self.maze.folder)).url
            machines = self._join(stack, url, 2)
            while self.kills < self.most_kills:
                if not self.wait_for_requests(self.dice.randint(1, MOST_REQUESTS), machines):
                    break
                time.sleep(self.dice.uniform(0, 0.03))
                victim = machines.pop(self.dice.randrange(2))
                victim.kill()
                result = cli.finish(victim)
                expect_status(result, 0, -signal.SIGKILL)
                self.kills += result.returncode == -signal.SIGKILL
                machines += self._join(stack, url, 1)
            for machine in machines:
                expect_status(cli.finish(machine), 0)
            for word in [
                *self.write_table("--export=", "exported"),
                *(f"--export={name}" for name in EXPORTS),
            ]:
                expect_status(cli.run("job", url, word, cwd=self.maze.folder), 0)
        return EXPORTS

    def _join(self, stack, url, count):
        """Start machines. The site waits for them, or one machine would do most of the crawl."""
        options = [*self.options, f"-sJOB_STORE_URL={url}"]
        options += ["-sJOB_KEEP_ITEMS=1", "-sJOB_LEASE_SECONDS=1"]
        machines = {}
        with self.maze.held():
            for number in itertools.islice(self._numbers, count):
                log = f"machine-{number}.log"
                own = [f"-sLOG_FILE={log}", archived.option(number)]
                machines[log] = stack.enter_context(self.maze.start(*options, *own))
                stack.callback(machines[log].kill)
            for log, machine in machines.items():
                self.wait_for_log(log, "opened", machine)
        return list(machines.values())


# The slowest first, so that modes which run side by side end together.
MODES = {
    "redis-workers": partial(MachineKiller, workers=2),
    "redis": partial(MachineKiller, workers=1),
    "closing": partial(ClosingKiller, workers=1),
    "changes-closing": partial(ClosingChangesKiller, workers=1),
    "job-workers": partial(JobKiller, workers=2),
    "changes-workers": partial(ChangesKiller, workers=2),
    "changes": partial(ChangesKiller, workers=1),
    "job": partial(JobKiller, workers=1),
    "workers": partial(WorkerKiller, workers=2),
}


def expect_status(result, *allowed):
    assert result.returncode in allowed, f"exit status {result.returncode}\n{result.stderr}"


def forker_of(worker, crawl):
    """The process whose children are the workers. It must be a child of the crawl that we began."""
    forker = int(status_of(worker)[1])
    assert forker in children_of(crawl), f"worker {worker} is no grandchild of process {crawl}"
    return forker


def children_of(parent):
    """The live ones, oldest first."""
    children = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = status_of(entry.name)
            if int(fields[1]) == parent and fields[0] != "Z":
                children.append((int(fields[19]), int(entry.name)))
    return [pid for _, pid in sorted(children)]


def status_of(pid):
    """The fields of proc_pid_stat(5) after the name: 0 is the state, 1 the parent, 19 the start."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
