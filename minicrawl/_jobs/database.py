"""The SQLite file of a job directory."""

from __future__ import annotations

import json
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from minicrawl._jobs import suspects
from minicrawl._jobs.batch import Batch
from minicrawl._jobs.digests import SIZE
from minicrawl.exceptions import ConfigurationError

logger = logging.getLogger("minicrawl.jobs")

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"mcrl", "big")
FILE_NAME = "job.sqlite"

_SCRAPY_FILES = ("requests.queue", "requests.seen", "spider.state")
# What a new job must not find. The feeds remove their own working files.
_OF_THE_OLD_JOB = (
    *("record.sqlite-wal", "record.sqlite-shm", "record.sqlite", suspects.FILE_NAME),
    *(f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"),
)
_SCHEMA = f"""
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    PRAGMA journal_mode = WAL;
    CREATE TABLE requests (
        id INTEGER PRIMARY KEY, slot TEXT, priority INTEGER, is_start INTEGER,
        request TEXT, failure TEXT
    );
    CREATE TABLE seen (digests BLOB);
    CREATE TABLE marks (request INTEGER, digests BLOB);
    CREATE INDEX marks_by_request ON marks (request);
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
"""
_FACTS_OF_FORMAT_1 = "SELECT 'cookie ' || identity, change FROM cookies"
_FROM_FORMAT_1 = f"""
    BEGIN;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
    INSERT INTO facts {_FACTS_OF_FORMAT_1};
    DROP TABLE cookies;
    PRAGMA user_version = 2;
    COMMIT;
"""
_FIELDS = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(4))
# A batch goes in as one statement: after each, the thread and the reactor swap the interpreter's
# lock, which costs more than the work.
_BATCHES = f"""
    CREATE TEMP VIEW batches (added, seen, marks, mark_spans, heirs, done, closed, failed, facts,
        notes) AS VALUES (0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    CREATE TEMP TRIGGER store INSTEAD OF INSERT ON batches BEGIN
        INSERT INTO requests SELECT CAST(key AS INTEGER), {_FIELDS}, NULL FROM json_each(NEW.added);
        INSERT INTO seen SELECT NEW.seen WHERE length(NEW.seen);
        INSERT INTO marks
            SELECT CAST(key AS INTEGER),
                substr(NEW.marks, json_extract(value, '$[0]'), json_extract(value, '$[1]'))
            FROM json_each(NEW.mark_spans);
        UPDATE marks SET request = json_extract(NEW.heirs, '$."' || request || '"')
            WHERE request IN (SELECT CAST(key AS INTEGER) FROM json_each(NEW.heirs));
        DELETE FROM requests WHERE id IN (SELECT value FROM json_each(NEW.done));
        DELETE FROM marks WHERE request IN (SELECT value FROM json_each(NEW.closed));
        UPDATE requests SET failure = json_extract(NEW.failed, '$."' || id || '"')
            WHERE id IN (SELECT CAST(key AS INTEGER) FROM json_each(NEW.failed));
        REPLACE INTO facts SELECT key, value FROM json_each(NEW.facts);
        REPLACE INTO notes SELECT key, value FROM json_each(NEW.notes);
    END;
"""
_STORE = "INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
# The notes that queueing the failures again undoes.
_OUTDATED = ("finished", "bad verdict", "failure figures")


class JobDatabase:
    """Opening it either succeeds, or refuses with a reason and changes nothing."""

    def __init__(self, directory: Path, spider_name: str | None = None, anew: bool = False) -> None:
        """Without a spider's name, the job must exist. ``anew`` replaces one that is finished."""
        self.directory = directory
        self._path = directory / FILE_NAME
        refuse_scrapy_job(directory)
        if spider_name is None:
            require_job(directory)
        self._lock = FileLock(directory / "job.lock", thread_local=False)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            if not self._path.exists():
                self._create(spider_name)
            self._check(spider_name)
            if anew:
                self._replace_if_finished(spider_name)
        except Timeout:
            raise ConfigurationError(
                f"Another process is running the job in {directory}. "
                "Wait for it to end, or give this crawl another JOBDIR."
            ) from None
        except (OSError, sqlite3.Error) as error:
            self._lock.release()
            raise ConfigurationError(
                f"Cannot keep a job in {directory}: {error}. Check JOBDIR."
            ) from None
        except ConfigurationError:
            self._lock.release()
            raise
        self._writer = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        self._has_committed = False
        # A power cut may cost the last transactions, but never damages those before them.
        self._writer.execute("PRAGMA synchronous = NORMAL")
        self._reader = sqlite3.connect(self._path, check_same_thread=False)
        self._is_format_1 = self._reader.execute("PRAGMA user_version").fetchone()[0] == 1

    def _create(self, spider_name: str | None) -> None:
        draft = self._path.with_suffix(".new")
        for leftover in self.directory.glob(f"{draft.name}*"):
            leftover.unlink()
        draft.touch(0o600)  # It will hold cookies.
        with closing(sqlite3.connect(draft)) as connection, connection:
            connection.executescript(_SCHEMA)
            connection.execute("INSERT INTO notes VALUES ('spider', ?)", [json.dumps(spider_name)])
        draft.replace(self._path)

    def _replace_if_finished(self, spider_name: str | None) -> None:
        """Until the rename at its end, the old job is whole and finished, so a kill is harmless."""
        with inspect(self.directory) as connection:
            if "finished" not in read_notes(connection):
                return
        with closing(sqlite3.connect(self._path)) as connection:
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading the finished job")
        for name in _OF_THE_OLD_JOB:
            (self.directory / name).unlink(missing_ok=True)
        self._create(spider_name)
        logger.info("The job in %s was finished, so it starts anew", self.directory)

    def _check(self, spider_name: str | None) -> None:
        with inspect(self.directory) as connection:
            verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
            if verdict != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            owner = json.loads(read_notes(connection)["spider"])
        if spider_name not in (None, owner):
            raise ConfigurationError(
                f"The job in {self.directory} belongs to the spider {owner!r}, "
                f"not to {spider_name!r}. Give each spider a JOBDIR of its own."
            )

    def rows(self, query: str, *parameters: Any) -> Iterator[Any]:
        return self._reader.execute(query, parameters)

    def waiting(self) -> Iterator[tuple[int, str, int, bool, str | None]]:
        """Each queued request's place, and its text only if that may hold a time to wait for."""
        return self.rows(
            "SELECT id, slot, priority, is_start,"
            " CASE WHEN instr(request, '\"not_before\"') THEN request END"
            " FROM requests WHERE failure IS NULL ORDER BY id"
        )

    def notes(self) -> dict[str, str]:
        return read_notes(self._reader)

    def facts(self) -> Iterator[tuple[str, str]]:
        return self.rows(_FACTS_OF_FORMAT_1 if self._is_format_1 else "SELECT * FROM facts")

    def commit(self, batch: Batch, durably: bool = False) -> None:
        """May be called from any one thread at a time."""
        if not self._has_committed:  # Not sooner, so that a job that is refused stays as it was.
            self._writer.executescript(_FROM_FORMAT_1 * self._is_format_1 + _BATCHES)
            self._has_committed = True
            self._is_format_1 = False
        marks = bytearray()
        spans = {}
        for account, digests in batch.marks.items():
            spans[account] = (len(marks) + 1, SIZE * len(digests))
            marks += b"".join(digests)
        heirs = {old: _last_heir(batch.heirs, old) for old in batch.heirs}
        parts = (spans, heirs, batch.done, batch.done + batch.closed)
        texts = map(json.dumps, (*parts, batch.failed, batch.facts, batch.notes))
        self._writer.execute(_STORE, [json.dumps(batch.added), b"".join(batch.seen), marks, *texts])
        if durably:
            self._writer.execute("PRAGMA wal_checkpoint(FULL)").fetchall()

    def retry_failed(self) -> int:
        """Queue the failed requests again, each with all its retries, and say how many."""
        query = "SELECT id, request FROM requests WHERE failure IS NOT NULL"
        failed = list(self.rows(query))
        with self._writer:
            self._writer.execute("BEGIN")
            self._writer.executemany(
                "UPDATE requests SET request = ?, failure = NULL WHERE id = ?",
                [(without_tries(text), number) for number, text in failed],
            )
            if failed:
                self._writer.executemany("DELETE FROM notes WHERE name = ?", zip(_OUTDATED))
        (self.directory / suspects.FILE_NAME).unlink(missing_ok=True)
        return len(failed)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
        self._lock.release()


def _last_heir(heirs: dict[int, int], account: int) -> int:
    """A request may be retried twice within one batch."""
    while account in heirs:
        account = heirs[account]
    return account


@contextmanager
def inspect(directory: Path) -> Iterator[sqlite3.Connection]:
    """A connection that only reads, for a job that may be running."""
    require_job(directory)
    path = (directory / FILE_NAME).absolute()
    # Without a log beside it nobody is writing, and then even reading need leave no file behind.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise sqlite3.DatabaseError("it is not a minicrawl job")
            check_version(connection.execute("PRAGMA user_version").fetchone()[0], directory)
            yield connection
    except (sqlite3.Error, KeyError, json.JSONDecodeError) as error:
        if not os.access(path, os.R_OK):
            raise ConfigurationError(f"Cannot read {path}. Run this as its owner.") from None
        raise ConfigurationError(
            f"{path} is damaged: {error}. Restore it from a backup, "
            "or use another JOBDIR to start anew."
        ) from None


def read_notes(connection: sqlite3.Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT name, value FROM notes"))


def check_version(version: int, place: object) -> None:
    if version > FORMAT_VERSION:
        raise ConfigurationError(
            f"The job in {place} has format {version}, and this minicrawl reads "
            f"only up to {FORMAT_VERSION}. Upgrade minicrawl."
        )


def without_tries(text: str) -> str:
    request = json.loads(text)
    for counter in ("retry_times", "reschedule_times"):
        request["v"].get("meta", {}).pop(counter, None)
    return json.dumps(request)


def require_job(directory: Path) -> None:
    refuse_scrapy_job(directory)
    if not (directory / FILE_NAME).exists():
        raise ConfigurationError(f"There is no job in {directory}. Give the crawl's JOBDIR.")


def refuse_scrapy_job(directory: Path) -> None:
    if (directory / FILE_NAME).exists():
        return
    if any((directory / name).exists() for name in _SCRAPY_FILES):
        raise ConfigurationError(
            f"{directory} holds a Scrapy job, which minicrawl does not read, since it is pickled. "
            "Finish it with Scrapy, or use another JOBDIR to start anew."
        )
