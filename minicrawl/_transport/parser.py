"""Reads one HTTP/1.x reply from bytes, as tolerantly as a browser does. It does no I/O."""

from __future__ import annotations

import re
from collections.abc import Callable

from minicrawl.exceptions import DownloadCancelledError, DownloadFailedError

MAX_HEAD_SIZE = 512 * 1024  # Interim replies and trailers count towards it.
MAX_HEADER_LINES = 5_000
MAX_CHUNK_LINE = 16 * 1024

TOKEN = b"!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

Pairs = list[tuple[bytes, bytes]]

_END_OF_HEAD = re.compile(rb"\n\r?\n")
# Up to four stray bytes may come first, such as a line end that the last reply did not count.
_START = re.compile(rb".{0,4}?HTTP", re.IGNORECASE | re.DOTALL)
_STATUS_LINE = re.compile(rb"HTTP(?:/(\d)[^. ]*\.(\d))?[^ ]* *(\d{0,9})", re.IGNORECASE)
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]+)[ \t]*(?:;|\r?\Z)")
_FRAMING = frozenset([b"content-length", b"transfer-encoding", b"connection", b"proxy-connection"])


class ReplyParser:
    """Feed it what arrives, split anywhere; it returns the body's bytes as they become known.

    ``status`` is 0 until the head is read. It raises ``DownloadFailedError`` for what is not
    HTTP, and ``DownloadCancelledError`` at a limit.
    """

    status = 0
    protocol = ""
    headers: Pairs
    length: int | None = None  # Of the body, if the head gives it.
    ends_at_close = False
    done = False
    reusable = False  # Whether the reply's end is beyond doubt, and the server will stay.

    _head_size = 0
    _left = 0
    # The state: a method that reads from an offset, and returns the offset that it reached.
    _read: Callable[[ReplyParser, bytes, int], int]

    def __init__(self, expect_body: bool = True) -> None:
        self._expect_body = expect_body
        self._read = ReplyParser._read_head
        self._held = bytearray()  # The start of a head or a line whose end is still to come.
        self._body: list[bytes] = []

    def feed(self, data: bytes) -> bytes:
        offset, size = 0, len(data)
        while offset < size:
            if self.done:
                self.reusable = False
                break
            offset = self._read(self, data, offset)
        body = b"".join(self._body)
        self._body.clear()
        return body

    def feed_eof(self) -> None:
        """The peer has closed. If ``done`` is still false afterwards, the reply was cut short."""
        if self._read is ReplyParser._read_head and self._held.endswith(b"\n"):
            # Small scripts forget the blank line when no body follows, as after a redirect.
            self._parse_head(bytes(self._held))
            self.done = self.done or (self.ends_at_close and self.status >= 300)
        elif self.ends_at_close or self._read is ReplyParser._read_trailer:
            self.done = True
        self.reusable = False

    def _read_head(self, data: bytes, offset: int) -> int:
        held = self._held
        before = len(held)
        if not before and (end := _END_OF_HEAD.search(data, offset + 4)):
            head = data[offset : end.end()]
        else:
            held += data[offset:]
            end = _END_OF_HEAD.search(held, max(before - 2, 4))
            if end is None:
                if len(held) >= 8 and not _START.match(held):
                    raise _not_http(held)
                self._check_head_size(len(held))
                return len(data)
            head = bytes(held[: end.end()])
            held.clear()
        self._parse_head(head)
        return offset + len(head) - before

    def _check_head_size(self, more: int) -> None:
        if self._head_size + more > MAX_HEAD_SIZE:
            raise DownloadCancelledError(f"The headers pass the limit of {MAX_HEAD_SIZE} bytes.")

    def _parse_head(self, head: bytes) -> None:
        if head.startswith(b"HTTP/1.1 200 "):
            status, modern, start = 200, True, 0
        else:
            status, modern, start = _parse_status(head)
        self._check_head_size(len(head))
        self._head_size += len(head)
        if 100 <= status < 200:
            return
        if 0 in head:
            raise DownloadFailedError("The reply has a NUL byte in its headers.")
        lines = head[start:].splitlines()
        if len(lines) > MAX_HEADER_LINES + 2:
            raise DownloadCancelledError(f"The headers pass the limit of {MAX_HEADER_LINES} lines.")
        self.headers, framing = _parse_headers(lines)
        self._choose_framing(status, modern, framing)
        self.protocol = "HTTP/1.1" if modern else "HTTP/1.0"
        self.status = status

    def _choose_framing(self, status: int, modern: bool, framing: dict[bytes, bytes]) -> None:
        wishes = framing.get(b"connection", b"") + framing.get(b"proxy-connection", b"")
        wishes = wishes.lower()
        self.reusable = b"close" not in wishes and (modern or b"keep-alive" in wishes)
        codings, lengths = framing.get(b"transfer-encoding"), framing.get(b"content-length")
        listed = _split(codings.lower()) if codings is not None else []
        if modern and b"chunked" in listed:
            self._read = ReplyParser._read_chunk_size
            self.reusable &= lengths is None and listed[-1] == b"chunked"
        elif lengths is not None and (length := parse_length(lengths)) is not None:
            self._read = ReplyParser._read_counted
            self.length = self._left = length
            self.reusable &= codings is None
            self.done = not length
        else:
            self._read = ReplyParser._read_to_close
            self.ends_at_close = True
        if not self._expect_body or status in (204, 205, 304):
            # Only HEAD and 304 may describe a body that is not sent; others may yet send it.
            if self._expect_body and status != 304:
                self.reusable &= self.done or (self.ends_at_close and status == 204)
            self.done, self.ends_at_close, self.length = True, False, 0
        elif self.ends_at_close:
            self.reusable = False

    def _read_to_close(self, data: bytes, offset: int) -> int:
        self._body.append(data[offset:])
        return len(data)

    def _read_counted(self, data: bytes, offset: int) -> int:
        piece = data[offset : offset + self._left]
        self._body.append(piece)
        self._left -= len(piece)
        if not self._left:
            if self.length is None:
                self._read = ReplyParser._read_chunk_end
            else:
                self.done = True
        return offset + len(piece)

    def _read_chunk_size(self, data: bytes, offset: int) -> int:
        line, offset = self._take_line(data, offset)
        if line is not None:
            if (size := _CHUNK_SIZE.match(line)) is None:
                raise DownloadFailedError(f"The reply has {line[:40]!r} in place of a chunk size.")
            self._left = int(size[1], 16)
            self._read = ReplyParser._read_counted if self._left else ReplyParser._read_trailer
        return offset

    def _read_chunk_end(self, data: bytes, offset: int) -> int:
        line, offset = self._take_line(data, offset)
        if line is not None:
            if line not in (b"", b"\r"):
                raise DownloadFailedError("The reply has a chunk that is longer than it says.")
            self._read = ReplyParser._read_chunk_size
        return offset

    def _read_trailer(self, data: bytes, offset: int) -> int:
        line, offset = self._take_line(data, offset)
        if line is not None:
            self._check_head_size(len(line))
            self._head_size += len(line)
            self.done = line in (b"", b"\r")
        return offset

    def _take_line(self, data: bytes, offset: int) -> tuple[bytes | None, int]:
        end = data.find(b"\n", offset)
        line = data[offset:] if end < 0 else data[offset:end]
        if len(self._held) + len(line) > MAX_CHUNK_LINE:
            raise DownloadCancelledError(
                f"A line between chunks passes the limit of {MAX_CHUNK_LINE} bytes."
            )
        if end < 0:
            self._held += line
            return None, len(data)
        if self._held:
            line = bytes(self._held) + line
            self._held.clear()
        return line, end + 1


def _parse_status(head: bytes) -> tuple[int, bool, int]:
    """The status, whether the version is 1.1 or later, and where the status line starts."""
    found = _START.match(head)
    start = found.end() - 4 if found else 0
    line = _STATUS_LINE.match(head[start : head.find(b"\n", start)].partition(b"\r")[0])
    if line is None:
        raise _not_http(head)
    major, minor, code = line.groups(b"0")
    return int(code or 0) or 200, (major, minor) >= (b"1", b"1"), start


def _parse_headers(lines: list[bytes]) -> tuple[Pairs, dict[bytes, bytes]]:
    """All headers as they were written, and those that frame the body, by lower-case name."""
    headers: Pairs = []
    for line in lines[1:]:
        name, colon, value = line.partition(b":")
        if colon and name and not name.strip(TOKEN):
            headers.append((name, value.strip(b" \t")))
        elif line:
            headers = _parse_untidy_headers(lines)
            break
    framing: dict[bytes, bytes] = {}
    for name, value in headers:
        if (name := name.lower()) in _FRAMING:
            framing[name] = framing[name] + b"," + value if name in framing else value
    return headers, framing


def _parse_untidy_headers(lines: list[bytes]) -> Pairs:
    """Join folded lines, allow space before the colon, and skip what is no header."""
    fields: list[tuple[bytes, list[bytes]]] = []
    parts: list[bytes] = []
    for line in filter(None, lines[1:]):
        if line[0] in b" \t":
            parts.append(line.strip(b" \t"))
            continue
        name, colon, value = line.partition(b":")
        name, parts = name.rstrip(b" \t"), [value.strip(b" \t")]
        if colon and name and not name.strip(TOKEN):
            fields.append((name, parts))
    return [(name, b" ".join(filter(None, parts))) for name, parts in fields]


def parse_length(value: bytes) -> int | None:
    if not value.isdigit():
        value, *others = set(_split(value))
        if others:
            raise DownloadFailedError("The reply has Content-Length headers that disagree.")
    return int(value) if value.isdigit() and len(value) < 99 and int(value) < 2**63 else None


def _split(value: bytes) -> list[bytes]:
    return [each for part in value.split(b",") if (each := part.strip(b" \t"))] or [b""]


def _not_http(data: bytes | bytearray) -> DownloadFailedError:
    return DownloadFailedError(f"The reply is not HTTP: it starts with {bytes(data[:40])!r}.")
