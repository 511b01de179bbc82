"""One row's crawl in one mode."""

import signal
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.conformance import pages
from tests.conformance.modes import OPTIONS
from tests.support.feeds import read

SPIDER = Path(__file__).with_name("row_spider.py")
COMMIT_PATIENCE_SECONDS = 10


class Cell:
    """After ``crawl()``, ``result`` and ``pid`` are those of the last run."""

    def __init__(self, row, traits, launcher, site, folder, redis_url=None, fixture=None):
        self.row = row
        self.traits = traits
        self.site = site
        self.front = site  # what the crawl talks to
        self.folder = folder
        self.redis_url = redis_url
        self.fixture = fixture  # from a name to pytest's fixture
        self.result = None
        self.pid = None
        self._launcher = launcher
        self._is_doomed = False
        self._has_committed = False
        for number in pages.NUMBERS:
            site[pages.path_of(number)] = partial(self._answer, number)
        site.pages.update(row.pages)

    def command(self, *words):
        return self._launcher.run(*words, cwd=self.folder, env={"CONFORMANCE_ROW": self.row.name})

    def read(self, name):
        """The values in a file of the crawl's folder, such as JSON Lines."""
        return read(self.folder / name)

    def crawl(self):
        words = ["runspider", SPIDER, f"-aorigin={self.front.origin}", "-Oitems.jsonl"]
        for trait in sorted(self.traits):
            words.extend(option.format(redis_url=self.redis_url) for option in OPTIONS[trait])
        self.result = self.command(*words, *self.row.options(self))
        self.pid = self._launcher.pid

    def crawl_until_killed(self):
        self._is_doomed = True
        self.crawl()
        self._is_doomed = False
        assert self.result.returncode == -signal.SIGKILL, self.result.stderr
        assert self._has_committed, "the job committed nothing before the kill"

    def _answer(self, number, visit):
        if self._is_doomed and number == pages.AFTER_COMMIT:
            self._has_committed = self._wait_until_stored(visit.target)
        if self._is_doomed and number == pages.FATAL:
            self._launcher.kill()
        return pages.render(number, visit.headers.get("X-Tag", ""))

    def _wait_until_stored(self, target):
        """Reads the job's documented format, since nothing else tells of a commit."""
        deadline = time.monotonic() + COMMIT_PATIENCE_SECONDS
        path = self.folder / "job" / "job.sqlite"
        while path.exists() and time.monotonic() < deadline:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
                if target in repr(database.execute("SELECT * FROM requests").fetchall()):
                    return True
            time.sleep(0.03)
        return False
