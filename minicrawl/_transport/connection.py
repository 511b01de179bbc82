"""One HTTP/1.1 connection, which carries one transfer at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from twisted.internet.error import ConnectionDone
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure

from minicrawl._transport.link import Link, describe_loss
from minicrawl._transport.parser import ReplyParser
from minicrawl._transport.pool import Pool
from minicrawl._transport.routes import Route
from minicrawl._transport.transfer import Transfer, is_redirect
from minicrawl.exceptions import DownloadError, DownloadFailedError

IDEMPOTENT = frozenset(["GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"])
LARGE_REQUEST = 64 * 1024

# A transfer, the bytes of its request, and whether the request lets the connection stay open.
Job = tuple[Transfer, bytes, bool]


class Connection(Protocol):
    transport: Any
    _parser: ReplyParser

    def __init__(self, link: Link, route: Route, pool: Pool, resend: Callable[[Job], None]) -> None:
        self.route = self.pool_key = route
        self._link = link
        self._pool = pool
        self._resend = resend
        self._job: Job | None = None
        self._kept = False
        self._answered = False
        self._may_have_backlog = False
        self._write_at_once = link.transport is link.tcp

    def send(self, job: Job) -> None:
        transfer, data, _ = self._job = job
        transfer.abort = self.abort
        transfer.ip_address = self._link.ip_address
        transfer.certificate = self._link.certificate
        self._parser = ReplyParser(transfer.method != "HEAD")
        self._answered = False
        self._may_have_backlog = len(data) > LARGE_REQUEST
        if self._write_at_once:
            # write() would wait for the reactor to find the socket writable, which it nearly
            # always is. Once anything has been buffered, all later bytes must queue behind it.
            sent = self.transport.writeSomeData(data)
            if sent == len(data):
                return
            self._write_at_once = False
            data = data[sent:] if isinstance(sent, int) else data
        self.transport.write(data)

    def dataReceived(self, data: bytes) -> None:
        if self._job is None:
            self.abort()  # Nothing was asked, so the end of the last reply is in doubt.
            return
        transfer, _, keep_open = self._job
        parser = self._parser
        self._answered = True
        try:
            body = parser.feed(data)
        except DownloadError as error:
            self._give_up(transfer, error)
            return
        if parser.status and not transfer.status:
            if parser.status == 408 and self._kept and transfer.method in IDEMPOTENT:
                self._answered = False  # The server's farewell to an idle connection.
                self._link.tcp.abortConnection()
                return
            transfer.head_received(parser.status, parser.protocol, parser.headers, parser.length)
        if body:
            transfer.data_received(body)
        if parser.done and not transfer.over:
            self._job = transfer.abort = None
            if parser.reusable and keep_open:
                self._kept = True
                self._pool.keep(self)
            else:
                self.close()
            transfer.complete()

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        job, self._job = self._job, None
        if job is not None:
            job[0].abort = None
        self._pool.lost(self)
        if job is None:
            return
        if self._kept and not self._answered and job[0].method in IDEMPOTENT:
            self._resend(job)
        else:
            self._finish_at_close(job[0], reason)

    def close(self) -> None:
        if self._may_have_backlog:
            self.abort()  # A polite close waits for a peer that may never read the rest.
        else:
            self.transport.loseConnection()
            self._link.tcp.loseConnection()  # Without waiting for the peer's half of TLS's goodbye.

    def abort(self) -> None:
        self._job = None
        self._pool.withdraw(self)
        self._link.tcp.abortConnection()

    def _give_up(self, transfer: Transfer, error: DownloadError) -> None:
        parser = self._parser
        if not (parser.status and is_redirect(parser.status, parser.headers)):
            transfer.fail(error)
            return
        if not transfer.status:
            transfer.head_received(parser.status, parser.protocol, parser.headers, parser.length)
        if not transfer.over:
            transfer.cut_short()

    def _finish_at_close(self, transfer: Transfer, reason: Failure) -> None:
        parser = self._parser
        try:
            parser.feed_eof()
        except DownloadError as error:
            transfer.fail(error)
            return
        if not transfer.status:
            if not parser.done:
                why = describe_loss(reason)
                transfer.fail(DownloadFailedError(f"No reply from {self.route}: {why}."))
                return
            transfer.head_received(parser.status, parser.protocol, parser.headers, parser.length)
        # Many servers end TLS without its goodbye, and that cannot be told from a reset.
        was_reset = self.transport is self._link.tcp and not reason.check(ConnectionDone)
        if not parser.done or (parser.ends_at_close and was_reset):
            transfer.cut_short()
        else:
            transfer.complete("partial" if parser.ends_at_close else None)
