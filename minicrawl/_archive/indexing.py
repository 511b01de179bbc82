"""Reads archives once, and notes in SQLite where each response is. Every function blocks."""

from __future__ import annotations

import json
import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from minicrawl._archive import matching, warc
from minicrawl._archive.file import CLOSED, SOFTWARE
from minicrawl._archive.messages import RETRY, Question, read_head, read_question
from minicrawl.exceptions import ConfigurationError, DownloadError

logger = logging.getLogger("minicrawl.archive")

VERSION = 2  # An index of any other is built again.
MAX_HEAD_BYTES = 1024 * 1024
MAX_HELD_BYTES = 256 * 1024 * 1024  # of a request, or of a response that must be copied
MAX_UNPAIRED = 32

_ANSWERS = ("response", "revisit", "resource")
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE answers (
        key BLOB, crawl INTEGER, status INTEGER, is_truncated INTEGER, is_retry INTEGER,
        traits BLOB, file INTEGER, offset INTEGER, length INTEGER, payload TEXT, fields TEXT,
        copy BLOB
    );
    CREATE TABLE faults (text TEXT);
    CREATE TABLE source (signature TEXT);
"""


def open_index(paths: list[Path], folder: Path) -> sqlite3.Connection:
    """The index is kept for workers and later replays, for as long as the files are the same."""
    names = [str(path.resolve()) for path in paths]
    states = [(state.st_size, state.st_mtime_ns) for state in map(Path.stat, paths)]
    signature = json.dumps([VERSION, names, states])
    target = folder / f"{sha256(json.dumps(names).encode()).hexdigest()[:24]}.sqlite"
    draft = target.with_suffix(".part")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if _signature_of(target) != signature:
                draft.unlink(missing_ok=True)
                draft.touch(0o600)
                with closing(sqlite3.connect(draft)) as database:
                    _fill(database, paths, signature)
                draft.replace(target)
            return sqlite3.connect(target)
    except ConfigurationError:
        draft.unlink(missing_ok=True)
        raise
    except (OSError, sqlite3.OperationalError) as error:
        logger.info("The archive's index is not kept in %s: %s", folder, error)
    database = sqlite3.connect("")  # in a temporary file
    _fill(database, paths, signature)
    return database


def _signature_of(path: Path) -> str | None:
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path)) as database:
            return str(database.execute("SELECT max(signature) FROM source").fetchone()[0])
    except sqlite3.DatabaseError:
        return None


def _fill(database: sqlite3.Connection, paths: list[Path], signature: str) -> None:
    database.executescript(_TABLES)
    reader = _Reader()
    for number, path in enumerate(paths):
        logger.info("Indexing the archive %s", path)
        rows = reader.rows_of(path, number, is_last=number == len(paths) - 1)
        database.executemany("INSERT INTO answers VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", rows)
    database.execute("CREATE INDEX by_key ON answers (key)")
    if reader.has_revisits:
        database.execute("CREATE INDEX by_payload ON answers (payload)")
    database.executemany("INSERT INTO faults VALUES (?)", [(text,) for text in reader.faults])
    database.execute("INSERT INTO source VALUES (?)", (signature,))
    database.commit()


class _Reader:
    def __init__(self) -> None:
        self.faults: list[str] = []
        self.has_revisits = False
        self._records = 0
        self._crawl = 0  # Each file, and each warcinfo record, begins another.

    def rows_of(self, path: Path, number: int, is_last: bool) -> Iterator[tuple[object, ...]]:
        self._crawl += 1
        with path.open("rb") as file:
            records = self._sound(warc.scan(file, keep=_bytes_needed), path, is_last)
            for request, answer in _paired(records):
                if answer.kind == "warcinfo":
                    self._crawl += 1
                    continue
                try:
                    yield self._row(request, answer, number)
                except (DownloadError, ValueError) as error:  # Such as a record of a DNS look-up.
                    logger.debug("%s: passed over the record of %s: %s", path, answer.uri, error)

    def _row(
        self, request: warc.Record | None, answer: warc.Record, number: int
    ) -> tuple[object, ...]:
        question = read_question(request) if request else Question("GET", [], b"")
        is_bare = answer.kind == "resource" or (answer.kind == "revisit" and not answer.length)
        status = 200 if is_bare else read_head(answer.block)[0].status
        self.has_revisits |= answer.kind == "revisit"
        is_copied = answer.offset is None  # To find it again, all before it would be inflated.
        if is_copied and len(answer.block) < answer.length:
            raise ValueError("it is too large for an archive that is compressed as a whole")
        return (
            matching.key_of(answer.uri, question),
            self._crawl,
            status,
            answer.truncation is not None,
            request is not None and RETRY in request.fields,
            matching.traits_of(answer.uri, question),
            number,
            answer.offset,
            answer.length,
            None if answer.kind == "revisit" else answer.fields.get("warc-payload-digest"),
            json.dumps(answer.fields) if is_copied else None,
            zlib.compress(answer.block, 1) if is_copied else None,
        )

    def _sound(
        self, scanned: Iterable[warc.Record | warc.Break], path: Path, is_last: bool
    ) -> Iterator[warc.Record]:
        """The whole records. What is wrong with the file goes into ``faults``."""
        count = 0
        is_open = False  # One of our crawls has begun, and not ended.
        breaks: list[warc.Break] = []
        for found in scanned:
            if isinstance(found, warc.Break):
                breaks.append(found)
                continue
            count += 1
            if found.kind == "warcinfo":
                is_open = found.block.startswith(f"software: {SOFTWARE}/".encode())
            elif CLOSED in found.fields:
                is_open = False
            yield found
        damaged = [each.offset for each in breaks if not each.is_cut_off]
        self._records += count
        # Of several, one may be that of a machine which was killed at once.
        if not count and (damaged or (is_last and not self._records)):
            fault = "is no WARC file" if damaged else "is empty, or cut off in its first record"
            raise ConfigurationError(f"{path} {fault}. --replay takes .warc.gz and .warc files.")
        if damaged:
            more = f", and at {len(damaged) - 1:,} later places" if damaged[1:] else ""
            self.faults.append(
                f"{path} is damaged at byte {damaged[0]:,}{more}. The pages there are missing"
            )
        if len(breaks) > len(damaged) or is_open or not count:
            self.faults.append(
                f"{path} was cut off after {count:,} whole records, or is still being written. "
                "The pages after those are missing"
            )


def _bytes_needed(fields: warc.Fields, has_offset: bool) -> int:
    kind = fields.get("warc-type")
    if kind == "request" or (kind in _ANSWERS and not has_offset):
        return MAX_HELD_BYTES
    return MAX_HEAD_BYTES if kind in ("response", "revisit", "warcinfo") else 0


def _paired(records: Iterable[warc.Record]) -> Iterator[tuple[warc.Record | None, warc.Record]]:
    """Each answer with its request, which some crawlers write first, some last and some never."""
    waiting: dict[str, warc.Record] = {}  # by URI, the oldest first

    def alone(record: warc.Record) -> list[tuple[None, warc.Record]]:
        return [(None, record)] if record.kind in _ANSWERS else []

    for record in records:
        if record.kind == "warcinfo":
            while waiting:
                yield from alone(waiting.pop(next(iter(waiting))))
            yield None, record
        elif record.kind == "resource":
            yield None, record
        elif record.kind == "request" or record.kind in _ANSWERS:
            other = waiting.pop(record.uri, None)
            if other is not None and (other.kind == "request") != (record.kind == "request"):
                yield (other, record) if other.kind == "request" else (record, other)
                continue
            yield from alone(other) if other else ()
            waiting[record.uri] = record
            if len(waiting) > MAX_UNPAIRED:
                yield from alone(waiting.pop(next(iter(waiting))))
    for record in waiting.values():
        yield from alone(record)
