"""Finds a request's response in archives. Every method blocks, and all are for one thread."""

from __future__ import annotations

import json
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from minicrawl._archive import matching, warc
from minicrawl._archive.indexing import MAX_HEAD_BYTES, open_index
from minicrawl._archive.messages import CONDITIONS, Answer, Question, read_answer, value_of
from minicrawl.exceptions import ConfigurationError, DownloadCancelledError, NotArchivedError

MAX_REMEMBERED = 100_000
_PASSING_ERRORS = (408, 429)  # besides 5xx


class Wanted(NamedTuple):
    url: str
    question: Question
    signs_in: bool  # Then the archive may have it without its body.
    has_come_back: bool  # by redirects, to a URL that it has passed
    turns_passed: float  # at the least, as another process may have had them
    max_size: int


class _Candidate(NamedTuple):
    row: int
    crawl: int
    status: int
    is_truncated: int
    is_retry: int
    traits: bytes


class _Rank(NamedTuple):
    """The lowest wins."""

    conflicts: int
    flaw: int
    age: int
    distance: int


class Index:
    def __init__(self, paths: list[Path], folder: Path) -> None:
        self._paths = paths
        with ExitStack() as stack:
            try:
                self._files = [stack.enter_context(path.open("rb")) for path in paths]
            except OSError as error:
                raise ConfigurationError(
                    f"Cannot read the archive {error.filename}: {error.strerror}."
                ) from None
            for path, file in zip(paths, self._files, strict=True):
                if not file.seekable():
                    raise ConfigurationError(f"The archive {path} is a pipe. Save it as a file.")
            self._database = open_index(paths, folder)
            stack.callback(self._database.close)
            self._open = stack.pop_all()
        self.faults = [text for [text] in self._database.execute("SELECT text FROM faults")]
        self._given: dict[int, int] = {}  # of requests that have several: row, and its URL's hash

    def close(self) -> None:
        self._open.close()

    def find(self, wanted: Wanted) -> tuple[Answer, warc.Fields]:
        question = wanted.question
        row = self._choose(wanted, question)
        if row is None and wanted.signs_in:
            row = self._choose(wanted, question._replace(body=b""))
        if row is None:
            raise NotArchivedError("It is not in the archive, and a replay sends nothing.")
        record = self._read(row, wanted.max_size)
        if record.kind == "revisit":
            answer = self._follow_revisit(record, wanted)
        else:
            answer = read_answer(record, question.method)
        if answer.status == 304 and not any(value_of(question.headers, n) for n in CONDITIONS):
            raise NotArchivedError("The archive has only a 304 for it, and not the page.")
        _check_size(len(answer.body), wanted.max_size)
        return answer, record.fields

    def _choose(self, wanted: Wanted, question: Question) -> int | None:
        found = self._database.execute(
            "SELECT rowid, crawl, status, is_truncated, is_retry, traits FROM answers"
            " WHERE key = ? ORDER BY rowid",
            (matching.key_of(wanted.url, question),),
        )
        candidates = list(map(_Candidate._make, found))
        if len(candidates) < 2:
            return candidates[0].row if candidates else None
        ranks = _ranks_of(candidates, wanted, matching.traits_of(wanted.url, question))
        best = min(ranks.values())
        address = hash(matching.address_of(wanted.url))
        rivals = (row for row, rank in ranks.items() if rank.conflicts == best.conflicts)
        if any(self._given.get(row, address) != address for row in rivals):
            raise NotArchivedError(
                "The archive cannot tell it from another URL, since the value that differs was "
                "left out as a secret. Such pages need an archive with ARCHIVE_KEEP_SECRETS."
            )
        rows = [row for row, rank in ranks.items() if rank == best]
        due = rows[int(min(wanted.turns_passed, len(rows))) :]
        row = next((each for each in due if each not in self._given), rows[-1])
        if len(self._given) >= MAX_REMEMBERED:
            self._given.clear()
        self._given[row] = address
        return row

    def _read(self, row: int, max_size: int) -> warc.Record:
        number, offset, length, fields, copy = self._database.execute(
            "SELECT file, offset, length, fields, copy FROM answers WHERE rowid = ?", (row,)
        ).fetchone()
        _check_size(length - MAX_HEAD_BYTES, max_size)
        if offset is None:
            return warc.Record(json.loads(fields), zlib.decompress(copy), length, None)
        try:
            return warc.read_at(self._files[number], offset, length)
        except (warc.Damaged, OSError):
            raise NotArchivedError(
                f"{self._paths[number]} cannot be read at byte {offset:,}. Has it been changed?"
            ) from None

    def _follow_revisit(self, revisit: warc.Record, wanted: Wanted) -> Answer:
        """Such a record stands for a body that another one has."""
        found = self._database.execute(
            "SELECT rowid FROM answers WHERE payload = ?",
            (revisit.fields.get("warc-payload-digest"),),
        ).fetchone()
        if found is None:
            raise NotArchivedError(
                "The archive says that an earlier one has its body. Add a --replay for that one."
            )
        original = read_answer(self._read(found[0], wanted.max_size), "GET")
        if not revisit.length:
            return original
        own = read_answer(revisit, wanted.question.method)
        if own.status == 304:
            return original
        return own._replace(body=original.body, flag=original.flag)


def _ranks_of(candidates: list[_Candidate], wanted: Wanted, traits: bytes) -> dict[int, _Rank]:
    differences = {
        each: matching.differences(traits, each) for each in {c.traits for c in candidates}
    }
    retried = _retried(candidates)
    ranks = {}  # by row
    for candidate in candidates:
        conflicts, distance = differences[candidate.traits]
        flaw = _flaw(candidate, wanted) or candidate.row in retried
        ranks[candidate.row] = _Rank(conflicts, flaw, -candidate.crawl, distance)
    return ranks


def _retried(candidates: list[_Candidate]) -> set[int]:
    """The rows that the crawl did not accept, such as a proxy's ban."""
    retried = set()
    latest: dict[bytes, int] = {}  # by traits
    for candidate in candidates:
        if candidate.is_retry and candidate.traits in latest:
            retried.add(latest[candidate.traits])
        latest[candidate.traits] = candidate.row
    return retried


def _flaw(candidate: _Candidate, wanted: Wanted) -> int:
    """0 for a sound answer. The crawl tried again after the others, or had the page already."""
    status = candidate.status
    if status == 304:
        return 3
    if status >= 500 or status in _PASSING_ERRORS:
        return 2
    return candidate.is_truncated or (wanted.has_come_back and 300 <= status < 400)


def _check_size(size: int, limit: int) -> None:
    if 0 < limit < size:
        raise DownloadCancelledError(
            f"The body passes the limit of {limit} bytes (DOWNLOAD_MAXSIZE)."
        )
