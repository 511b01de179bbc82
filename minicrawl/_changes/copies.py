"""Copies of pages: how one is stored, and how the history's are read."""

from __future__ import annotations

import json
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._async.reactor import run_on
from minicrawl.http import Headers

if TYPE_CHECKING:
    from minicrawl.http import Request

MAX_URLS_PER_QUERY = 100


class Copy(NamedTuple):
    headers: Headers
    body: bytes  # as it came, so perhaps compressed
    variant: str


def variant_of(request: Request, headers: Headers) -> str:
    """A digest of the request's headers that ``Vary`` names, which may be secret."""
    names = b",".join(headers.getlist(b"Vary")).split(b",")
    values = [request.headers.getlist(name.strip()) for name in names]
    return sha256(repr(values).encode()).hexdigest()[:16]


def pack(copy: Copy) -> bytes:
    """It blocks."""
    pairs = [[part.decode("latin-1") for part in pair] for pair in copy.headers.to_pairs()]
    level = 0 if b"Content-Encoding" in copy.headers else 1
    return zlib.compress(b"%b\n%b" % (json.dumps([copy.variant, pairs]).encode(), copy.body), level)


def unpack(data: bytes) -> Copy | None:
    """None for one that is damaged, which costs only a download."""
    try:
        facts, _, body = zlib.decompress(data).partition(b"\n")
    except zlib.error:
        return None
    variant, pairs = json.loads(facts)
    headers = Headers.from_pairs((n.encode("latin-1"), v.encode("latin-1")) for n, v in pairs)
    return Copy(headers, body, variant)


class CopyReader:
    """Those that are asked for while the thread is busy go in one query."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "minicrawl-copies")
        self._connection: sqlite3.Connection | None = None
        self._asked: list[tuple[str, Deferred[Copy | None]]] = []
        self._is_reading = False
        self._has_copies = True  # until the file says otherwise

    def read(self, url: str) -> Deferred[Copy | None] | None:
        if not self._has_copies:
            return None
        answer: Deferred[Copy | None] = Deferred()
        self._asked.append((url, answer))
        if not self._is_reading:
            self._read_some()
        return answer

    def close(self) -> Deferred[None]:
        self._has_copies = False
        closed = run_on(self._thread, self._close)
        self._thread.shutdown(wait=False)
        return closed

    def _read_some(self) -> None:
        asked = self._asked[:MAX_URLS_PER_QUERY]
        del self._asked[:MAX_URLS_PER_QUERY]
        self._is_reading = bool(asked)
        if asked and not self._has_copies:
            self._answer({}, asked)
        elif asked:
            found = run_on(self._thread, partial(self._query, [url for url, _ in asked]))
            found.addBoth(self._answer, asked)

    def _answer(
        self,
        found: dict[str, Copy | None] | Failure,
        asked: list[tuple[str, Deferred[Copy | None]]],
    ) -> None:
        self._read_some()
        for url, answer in asked:
            if isinstance(found, Failure):
                answer.errback(found)
            else:
                answer.callback(found.get(url))

    def _query(self, urls: list[str]) -> dict[str, Copy | None]:
        if self._connection is None:
            self._connection = sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)
            [[self._has_copies]] = self._connection.execute("SELECT EXISTS (SELECT 1 FROM copies)")
        query = "SELECT url, copy FROM copies WHERE url IN (SELECT value FROM json_each(?))"
        return {
            url: unpack(data) for url, data in self._connection.execute(query, [json.dumps(urls)])
        }

    def _close(self) -> None:
        if self._connection is not None:
            self._connection.close()
