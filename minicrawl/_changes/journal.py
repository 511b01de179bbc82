"""What this run has found so far, on disk. One thread does all the work on its connection."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from twisted.internet.defer import Deferred

from minicrawl._async.reactor import run_on
from minicrawl._changes.copies import pack
from minicrawl._changes.history import History, create_private
from minicrawl._changes.upgrades import upgrade_journal
from minicrawl._changes.visits import Visit
from minicrawl.exceptions import ConfigurationError

T = TypeVar("T")
Row = tuple[Any, ...]

FORMAT_VERSION = 2
FILE_NAME = "changes.sqlite"
BATCH_BYTES = 500_000
BYTES_PER_ROW = 200  # besides its longest value
MAX_BYTES_WAITING = 10_000_000  # This slows one long callback. The engine stops lending sooner.

# Rows are only added, so their counts are a checkpoint.
_COLUMNS = {
    "scraped": "key, fields, page, refused_by",
    "visits": ", ".join([*Visit._fields, "attempt"]),
    "incomplete": "key",
    "copied": "url, copy",
}
_SCHEMA = f"""
    BEGIN;
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE scraped (
        id INTEGER PRIMARY KEY, key TEXT, fields TEXT, page TEXT, refused_by TEXT
    );
    CREATE TABLE visits (
        id INTEGER PRIMARY KEY, origin TEXT, url TEXT, state TEXT, request BLOB,
        is_diverted INTEGER, callback TEXT, links INTEGER, items INTEGER, first_link TEXT,
        look INTEGER, attempt INTEGER
    );
    CREATE TABLE incomplete (id INTEGER PRIMARY KEY, key TEXT);
    CREATE TABLE copied (id INTEGER PRIMARY KEY, url TEXT, copy BLOB);
    CREATE TABLE given (
        id INTEGER PRIMARY KEY, round INTEGER, key TEXT, change TEXT, source INTEGER,
        to_files INTEGER, to_tables INTEGER
    );
    COMMIT;
"""


def insert(connection: sqlite3.Connection, into: str, rows: list[Row]) -> None:
    """In few statements: after each, a thread has to win the interpreter's lock back."""
    width = len(rows[0])
    most = connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width
    places = f"({', '.join('?' * width)})"
    for start in range(0, len(rows), most):
        some = rows[start : start + most]
        statement = f"INSERT INTO {into} VALUES {', '.join([places] * len(some))}"
        connection.execute(statement, [*chain.from_iterable(some)])


class Journal:
    connection: sqlite3.Connection

    def __init__(
        self,
        folder: Path,
        is_durable: bool,
        weigh: Callable[[int], None],
        fail: Callable[[Any], None],
    ) -> None:
        """``weigh`` hears by how many bytes the rows that wait for the disk have grown."""
        self.path = folder / FILE_NAME
        self.counts = dict.fromkeys(_COLUMNS, 0)
        self._is_durable = is_durable
        self._weigh = weigh
        self._fail = fail
        self._thread = ThreadPoolExecutor(1, "minicrawl-changes")
        self._is_open = False
        self._batch: dict[str, list[Row]] = {}
        self._bytes = 0
        self._bytes_waiting = 0
        self._waiters: list[Deferred[None]] = []
        self._error: Exception | None = None

    def run(self, function: Callable[..., T], *arguments: Any) -> Deferred[T]:
        """In the thread, after every row so far is written."""
        self._flush()
        return run_on(self._thread, partial(self._unless_failed, function, *arguments))

    # On the reactor

    def open(self, history: History, counts: dict[str, int] | None, rounds: int) -> Deferred[None]:
        """With the ``counts`` of a job's checkpoint, it goes back to that."""
        kept = counts if counts and any(counts.values()) else {}
        self.counts.update(kept)
        return run_on(self._thread, partial(self._open, history, kept, rounds))

    def add(self, table: str, row: Row, size: int = 0) -> None:
        self._batch.setdefault(table, []).append(row)
        self.counts[table] += 1
        self._bytes += BYTES_PER_ROW + size
        if self._bytes >= BATCH_BYTES:
            self._flush()

    def wait_for_room(self) -> Deferred[None] | None:
        if self._bytes_waiting < MAX_BYTES_WAITING:
            return None
        self._waiters.append(Deferred())
        return self._waiters[-1]

    def when_durable(self) -> Future[None]:
        self._flush()
        return self._thread.submit(self._unless_failed, lambda: None)

    def close(self) -> Deferred[None]:
        closed = run_on(self._thread, self._close)
        self._thread.shutdown(wait=False)
        return closed

    def _flush(self) -> None:
        if self._batch:
            written = run_on(self._thread, partial(self._write, self._batch))
            size = self._bytes
            self._batch = {}
            self._bytes = 0
            self._bytes_waiting += size
            self._weigh(size)
            written.addErrback(self._fail).addCallback(self._make_room, size)

    def _make_room(self, _: None, size: int) -> None:
        self._bytes_waiting -= size
        self._weigh(-size)
        while self._waiters and self._bytes_waiting < MAX_BYTES_WAITING:
            self._waiters.pop(0).callback(None)

    # In the thread

    def _open(self, history: History, counts: dict[str, int], rounds: int) -> None:
        history.open()  # Its lock also guards a journal that is in its folder.
        try:
            if not counts:
                self._remove()
            create_private(self.path)
            # Each batch is a long statement of its own, which is not worth keeping.
            self.connection = sqlite3.connect(self.path, isolation_level=None, cached_statements=0)
            self._is_open = True
            self.connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
                if self._is_durable
                else "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"
            )
            if counts:
                self._go_back(counts, rounds)
            else:
                self.connection.executescript(_SCHEMA)
            self.connection.execute("ATTACH ? AS history", [str(history.path)])
        except (OSError, sqlite3.Error) as error:
            raise ConfigurationError(
                f"Cannot keep this run's items in {self.path}: {error}. Correct that"
                + (", or delete the job's directory to start anew." if counts else ".")
            ) from None

    def _go_back(self, counts: dict[str, int], rounds: int) -> None:
        execute = self.connection.execute
        [[version]] = execute("PRAGMA user_version")
        if version == 1:
            upgrade_journal(self.connection)
        elif version != FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"it has format {version}" if version else "it is missing")
        for table, count in counts.items():
            [[last]] = execute(f"SELECT coalesce(max(id), 0) FROM {table}")
            if last < count:
                raise sqlite3.DatabaseError("it is shorter than the job has recorded")
        for table, count in counts.items():
            execute(f"DELETE FROM {table} WHERE id > ?", [count])
        execute("DELETE FROM given WHERE round > ?", [rounds])

    def _write(self, batch: dict[str, list[Row]]) -> None:
        if self._error is not None:
            return
        try:
            self.connection.execute("BEGIN")
            for table, rows in batch.items():
                if table == "copied":
                    rows = [(url, copy and pack(copy)) for url, copy in rows]
                insert(self.connection, f"{table} ({_COLUMNS[table]})", rows)
            self.connection.execute("COMMIT")
        except Exception as error:
            self._error = error
            raise

    def _unless_failed(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._error is not None:
            raise self._error
        return function(*arguments)

    def _close(self) -> None:
        if self._is_open:
            self.connection.close()
            if not self._is_durable:
                self._remove()

    def _remove(self) -> None:
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
