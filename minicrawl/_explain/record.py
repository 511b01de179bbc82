"""The file that holds a crawl's record: a SQLite table of events, in the order they happened."""

from __future__ import annotations

import json
import logging
import sqlite3
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred

from minicrawl._async.reactor import run_on
from minicrawl._log import hide_passwords
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

logger = logging.getLogger("minicrawl.explain")

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"mcrr", "big")
FILE_NAME = "record.sqlite"
MAX_URL = 2500  # Longer ones are kept, and looked up, by their beginning.

# The URL, the kind of event, the other URL that it involves, its facts, the request's fingerprint.
Event = tuple[str, str, str | None, dict[str, Any], str | None]

_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, url TEXT, kind TEXT, other TEXT, facts TEXT, fingerprint TEXT
    );
    CREATE INDEX events_by_url ON events (url);
    COMMIT;
"""
# Many rows go in as one JSON value: a thread waits for the interpreter's lock after each step.
_FIELDS = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(5))
_ADD = f"INSERT INTO events SELECT NULL, {_FIELDS} FROM json_each(?)"


def record_path(settings: BaseSettings) -> Path | None:
    if settings["RECORD_FILE"]:
        return Path(settings["RECORD_FILE"])
    return Path(settings["JOBDIR"], FILE_NAME) if settings["JOBDIR"] else None


class RecordWriter:
    """Writes off the reactor's thread. After one write has failed, all others fail too."""

    def __init__(self, path: Path, continues: bool) -> None:
        self._path = path
        self._trouble = ""
        self._waiting: deque[list[Event]] = deque()
        self._lock = Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)  # URLs may hold tokens.
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._prepare(continues)
        except (OSError, sqlite3.Error) as error:
            raise ConfigurationError(
                f"Cannot keep the crawl's record in {path}: {error}. "
                "Move that away, or name another file with --record."
            ) from None
        self._thread = ThreadPoolExecutor(1, "minicrawl-record")

    def _prepare(self, continues: bool) -> None:
        run = self._connection.execute
        try:
            if run("PRAGMA page_count").fetchone()[0] == 0:
                self._connection.executescript(_SCHEMA)
            _check(self._connection, self._path)
            run("PRAGMA journal_mode = WAL")
            run("PRAGMA synchronous = NORMAL")
            if not continues:
                run("DELETE FROM events")
        except Exception:
            self._connection.close()
            raise

    def add(self, events: list[Event]) -> None:
        self._waiting.append(events)

    def write_in_thread(self) -> Deferred[None]:
        return run_on(self._thread, self.write)

    def write(self) -> None:
        """Write all that was added. Any thread may call it."""
        with self._lock:
            events = []
            while self._waiting:
                events += self._waiting.popleft()
            self._write(events)

    def _write(self, events: list[Event]) -> None:
        try:
            if events and not self._trouble:
                # A password ends at a space, and one follows each value, so none spans two values.
                self._connection.execute(_ADD, [hide_passwords(json.dumps(events, default=str))])
        except sqlite3.Error as error:
            self._trouble = f"{self._path} cannot be written ({error})"
            logger.error("The crawl's record ends here: %s", self._trouble)
        if self._trouble:
            raise OSError(self._trouble)  # Only a job waits for this, and stops to leave no gap.

    def close(self) -> Deferred[None]:
        self.write_in_thread().addErrback(lambda _: None)  # It has logged why.
        closed = run_on(self._thread, self._connection.close)
        self._thread.shutdown(wait=False)
        return closed


@contextmanager
def read_record(path: Path) -> Iterator[sqlite3.Connection]:
    """The record in a file or a job's directory. Its crawl may be running."""
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise ConfigurationError(
            f"There is no record at {path}. A crawl keeps one with --record FILE, or in its JOBDIR."
        )
    # Without a log beside it nobody is writing, and then even reading need leave no file behind.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            _check(connection, path)
            yield connection
    except sqlite3.Error as error:
        raise ConfigurationError(
            f"Cannot read {path}: {error}. Name the file of --record, or a crawl's JOBDIR."
        ) from None


def _check(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise sqlite3.DatabaseError("it is not a crawl's record")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise ConfigurationError(
            f"The record in {path} has format {version}, and this minicrawl reads "
            f"only up to {FORMAT_VERSION}. Upgrade minicrawl."
        )
