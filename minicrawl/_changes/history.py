"""The history's folder: its lock, and the format of its file."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from minicrawl._changes.upgrades import upgrade_history
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl._changes.exports import FinishedJob
    from minicrawl.interfaces import ICrawler

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"mchg", "big")
FILE_NAME = "history.sqlite"

# "seen", "failing_since" and "barren_in" are numbers of good runs. A page that has never worked has
# no is_list. An unsettled key has fields only if it is not among the items.
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE notes (name TEXT PRIMARY KEY, value);
    CREATE TABLE items (
        key TEXT PRIMARY KEY, fields TEXT, page TEXT, refused_by TEXT, seen INTEGER
    );
    CREATE TABLE unsettled (
        key TEXT PRIMARY KEY, fields TEXT, page TEXT, refused_by TEXT, seen INTEGER
    );
    CREATE TABLE pages (
        origin TEXT PRIMARY KEY, url TEXT, is_list INTEGER, is_shared INTEGER, leads_to TEXT,
        is_diverted INTEGER, fruitful_requests INTEGER, look INTEGER, barren_in INTEGER,
        failing_since INTEGER, seen INTEGER
    );
    CREATE INDEX pages_by_url ON pages (url);
    CREATE TABLE copies (url TEXT PRIMARY KEY, copy BLOB);
    COMMIT;
"""
_BEGIN_ANEW = "Give this crawl another folder, or delete that one to begin anew."


def folder_of(crawler: ICrawler) -> Path:
    given = str(crawler.settings["SINCE_DIR"]).replace("%(name)s", crawler.spider.name)
    return Path(given).expanduser().absolute()


def create_private(path: Path) -> None:
    """Pages behind a login end up in it."""
    path.touch(mode=0o600)


class History:
    def __init__(
        self, folder: Path, spider_name: str, key: list[str], job: FinishedJob | None
    ) -> None:
        """``job`` is the one in Redis that is being exported."""
        self.folder = folder
        self.path = folder / FILE_NAME
        self._owner = {"spider": json.dumps(spider_name), "key": json.dumps(key)}
        self._job = job
        self.notes = self._owner | ({"job": job.id, "job progress": job.progress} if job else {})
        self.runs = 0  # good ones, so far
        self.has_the_job = False  # as it was before a retry
        self._lock = FileLock(folder / "history.lock", thread_local=False)

    def open(self) -> None:
        """It blocks. It either succeeds, or refuses with a reason and changes nothing."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            if not self.path.exists():
                create_private(self.path)
            with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
                self._check(connection)
        except Timeout:
            raise ConfigurationError(
                f"Another crawl is using the history in {self.folder}. "
                "Wait for it to end, or give this one another folder."
            ) from None
        except (OSError, sqlite3.OperationalError) as error:
            raise ConfigurationError(
                f"Cannot keep a history in {self.folder}: {error}. "
                "Give --since a folder that can be written to."
            ) from None
        except sqlite3.Error as error:
            raise ConfigurationError(
                f"The history in {self.folder} is damaged: {error}. {_BEGIN_ANEW}"
            ) from None

    def close(self) -> None:
        self._lock.release()

    def _check(self, connection: sqlite3.Connection) -> None:
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            connection.executescript(_SCHEMA)
        [[application]] = connection.execute("PRAGMA application_id")
        [[version]] = connection.execute("PRAGMA user_version")
        if application != APPLICATION_ID:
            raise ConfigurationError(
                f"{self.path} is another program's file. Give --since a folder of its own."
            )
        if version > FORMAT_VERSION:
            raise ConfigurationError(
                f"The history in {self.folder} has format {version}, and this minicrawl reads "
                f"formats up to {FORMAT_VERSION}. Upgrade minicrawl, or use another folder."
            )
        notes = dict(connection.execute("SELECT name, value FROM notes"))
        for name, ours in self._owner.items():
            if notes.get(name, ours) != ours:
                raise ConfigurationError(
                    f"The history in {self.folder} is for the {name} {_spelt(notes[name])}, not "
                    f"{_spelt(ours)}. {_BEGIN_ANEW}"
                )
        if self._job is not None and notes.get("job") == self._job.id:
            if notes["job progress"] == self._job.progress:
                raise ConfigurationError(
                    f"The history in {self.folder} has this job already, and an earlier export got "
                    "its changes. Crawl it anew, or export it without --since."
                )
            self.has_the_job = True
        self.runs = notes.get("runs", 0)
        # Or a file that cannot be written would show only at the end of the crawl.
        connection.executescript(f"BEGIN; PRAGMA user_version = {version}; ROLLBACK;")
        if version == 1:
            upgrade_history(connection)


def _spelt(note: str) -> str:
    value = json.loads(note)
    return repr(value if isinstance(value, str) else ",".join(value))
