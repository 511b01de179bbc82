"""One request and its reply, as HTTP/2's header fields and data (RFC 9113, section 8)."""

from __future__ import annotations

from minicrawl._transport.http2.framing import Field
from minicrawl._transport.parser import (
    MAX_HEAD_SIZE,
    MAX_HEADER_LINES,
    TOKEN,
    Pairs,
    parse_length,
)
from minicrawl._transport.transfer import Transfer
from minicrawl.exceptions import DownloadCancelledError, DownloadError, DownloadFailedError

PROTOCOL = "h2"

_LEFT_OUT = frozenset(
    [
        # These describe an HTTP/1.1 connection, and make an HTTP/2 request malformed.
        *b"connection keep-alive proxy-connection transfer-encoding upgrade http2-settings".split(),
        # These are written anew, or are only for a proxy.
        *b"host content-length te proxy-authorization".split(),
    ]
)
_FIELD_OVERHEAD = 32  # What each field counts for in the size of a header list, beside its text.


class Stream:
    """It outlives a connection that leaves it unanswered, and is then opened on another."""

    refusals = 0
    losses = 0

    # Set by the connection that opens it.
    id = 0
    send_window = 0
    unsent: memoryview
    reads_before = 0  # How often the connection had heard from the server by then.
    unacknowledged = 0  # Bytes received since the last WINDOW_UPDATE.

    _head_size = 0
    _missing: int | None = None  # Bytes of the body that were announced and have not come.
    _has_body = True

    def __init__(self, transfer: Transfer, headers: Pairs, body: bytes) -> None:
        self.transfer = transfer
        self.headers = headers
        self.body = body

    def request_fields(self) -> list[Field]:
        transfer = self.transfer
        host = None
        has_length = bool(self.body) or transfer.method in ("POST", "PUT", "PATCH")
        fields = []
        for name, value in self.headers:
            name = name.lower()
            value = value.strip(b" \t")
            if name not in _LEFT_OUT:
                fields.append((name, value, name == b"authorization"))
            elif name == b"host":
                host = host or value
            elif name == b"content-length":
                has_length = True
            elif name == b"te" and b"trailers" in value.lower():
                fields.append((name, b"trailers", False))
        if has_length:
            fields.append((b"content-length", b"%d" % len(self.body), False))
        return [
            (b":method", transfer.method.encode(), False),
            (b":authority", host or transfer.route.authority, False),
            (b":scheme", b"https", False),
            (b":path", transfer.path, False),
            *fields,
        ]

    def fields_received(self, fields: Pairs) -> None:
        """Interim replies and trailers are skipped, but count towards the limit on headers."""
        try:
            text = b"".join(map(b"".join, fields))
            self._check_size(len(text), len(fields))
            if not self.transfer.status:
                self._read_head(fields, text)
        except DownloadError as error:
            self.transfer.fail(error)

    def data_received(self, data: bytes) -> None:
        if not self.transfer.status:
            self.transfer.fail(DownloadFailedError("The reply has a body before its headers."))
        elif data and self._has_body:
            if self._missing is not None:
                self._missing -= len(data)
            self.transfer.data_received(data)

    def end(self) -> None:
        """The server says that the reply is whole."""
        if self._missing is None and self.transfer.status:
            self.transfer.complete()
        else:
            self.break_off("the stream ended without a status")

    def break_off(self, why: str) -> None:
        """No more will come. The reply is whole only if its length says so."""
        transfer = self.transfer
        if not transfer.status:
            transfer.fail(DownloadFailedError(f"No reply from {transfer.route}: {why}."))
        elif self._missing is None or self._missing > 0:
            transfer.cut_short()
        else:
            transfer.complete()

    def _check_size(self, size: int, count: int) -> None:
        self._head_size += size + _FIELD_OVERHEAD * (count or 1)
        if self._head_size > MAX_HEAD_SIZE:
            raise DownloadCancelledError(f"The headers pass the limit of {MAX_HEAD_SIZE} bytes.")
        if count > MAX_HEADER_LINES + 1:
            raise DownloadCancelledError(f"The headers pass the limit of {MAX_HEADER_LINES} lines.")

    def _read_head(self, fields: Pairs, text: bytes) -> None:
        if 0 in text or 10 in text or 13 in text:
            raise DownloadFailedError("The reply has a NUL byte or a line break in its headers.")
        code = b""
        lengths = []
        headers = []
        for name, value in fields:
            if name == b":status":
                code = value
            elif name and not name.strip(TOKEN):
                # HTTP/2 has no case. This is how Scrapy shows the names.
                name = name.title()
                headers.append((name, value.strip(b" \t")))
                if name == b"Content-Length":
                    lengths.append(value)
        if len(code) != 3 or not code.isdigit() or code < b"100":
            raise DownloadFailedError(f"The reply has {code[:40]!r} in place of a status.")
        status = int(code)
        if status < 200:
            return
        if self.transfer.method == "HEAD" or status in (204, 205, 304):
            self._has_body = False
            self._missing = 0
        elif lengths:
            self._missing = parse_length(b",".join(lengths))
        self.transfer.head_received(status, PROTOCOL, headers, self._missing)
