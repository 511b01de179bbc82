"""The middlewares that see each exchange, in whichever process makes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

from minicrawl._archive.messages import LOCAL, WEB, Exchange
from minicrawl._archive.output import Output, is_compressed
from minicrawl._async import blocking
from minicrawl._async.coroutines import returns_deferred
from minicrawl.core.events import SIGNS_IN

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler

SMALL_BYTES = 32 * 1024  # These are compressed in less time than a thread takes to answer.
_RECORDS_FROM_A_WORKER = "archive/records"  # a signal


class Capture:
    """Stands next to the network. Records reach the output before the response goes on, and so
    before a job can take its request for done.
    """

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._compress = is_compressed(crawler.settings["ARCHIVE_FILE"])
        self._keeps_secrets = crawler.settings.getbool("ARCHIVE_KEEP_SECRETS")
        # The status of each response that a cache may yet put a stored page in the place of.
        self.replaceable: WeakKeyDictionary[Request, int] = WeakKeyDictionary()
        self._deliver: Callable[[bytes], None] = self._send_to_the_parent
        if not crawler.is_worker:
            self._deliver = Output(crawler).add
            crawler.signals.connect(self._deliver, _RECORDS_FROM_A_WORKER)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Any:
        if response.status == 304 or response.status >= 400:
            self.replaceable[request] = response.status
        return self.capture(request, response)

    def capture(self, request: Request, response: Response) -> Any:
        is_web = request.url.startswith(WEB)
        if not is_web and (request.url.startswith(LOCAL) or response.status != 200):
            return response
        exchange = Exchange.of(request, response, self._time_of(request, response))
        if SIGNS_IN in request.meta and not self._keeps_secrets:
            exchange = exchange._replace(request_body=b"")  # Its fields may have any names.
        is_small = len(response.body) + len(request.body) <= SMALL_BYTES
        if not is_small:
            return self._capture_in_thread(exchange, response)
        try:
            self._deliver(self._encode(exchange))
        except Exception as error:
            self._crawler.failures.record("export", error, request.url, "the archive")
        return response

    @returns_deferred
    async def _capture_in_thread(self, exchange: Exchange, response: Response) -> Response:
        try:
            self._deliver(await blocking.in_thread(blocking.LOCAL, self._encode, exchange))
        except Exception as error:
            self._crawler.failures.record("export", error, response.url, "the archive")
        return response

    def _time_of(self, request: Request, response: Response) -> float:
        """When the server gave it."""
        now = self._crawler.clock.seconds()
        if "cached" in response.flags:
            return float(request.meta.get("cache_timestamp", now))
        if "replayed" in response.flags:
            return float(request.meta.get("archive_timestamp", now))
        return now

    def _encode(self, exchange: Exchange) -> bytes:
        return (exchange if self._keeps_secrets else exchange.redacted()).encode(self._compress)

    def _send_to_the_parent(self, records: bytes) -> None:
        self._crawler.signals.send_catch_log(_RECORDS_FROM_A_WORKER, records=records)


class StandInCapture:
    """Also keeps the stored page that has answered for a 304 or an error, which a replay needs."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._capture: Capture | None = None  # It is built later.

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Any:
        capture = self._capture or self._crawler.get_downloader_middleware(Capture)
        assert capture is not None
        self._capture = capture
        status = capture.replaceable.pop(request, None) if capture.replaceable else None
        is_stand_in = status not in (None, response.status) and "cached" in response.flags
        return capture.capture(request, response) if is_stand_in else response
