"""Takes a spider's start requests a few at a time, as the crawl has room for them."""

from __future__ import annotations

from asyncio import CancelledError as TaskCancelledError
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from minicrawl._async.coroutines import consume, to_deferred
from minicrawl._components.hooks import can_call
from minicrawl.core.scraper import Scraper
from minicrawl.core.slots import Recalled
from minicrawl.http import Request
from minicrawl.spiders import Spider
from minicrawl.spiders._output import as_stream

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.interfaces import ICrawler

FIRST_LOOKAHEAD = 32
MAX_LOOKAHEAD = 10_000
STALL_SECONDS = 0.25


class StartFeeder:
    """Keeps up to ``lookahead`` start requests in the scheduler.

    When those all wait for busy hosts and the downloader has room, later ones may be for hosts
    that are ready, so the lookahead doubles. Retries count too: they wait behind all start
    requests, and would pile up for as long as the start runs.
    """

    def __init__(
        self, crawler: ICrawler, scraper: Scraper, wake_engine: Callable[[], None]
    ) -> None:
        self._crawler = crawler
        self._scraper = scraper
        self._wake_engine = wake_engine
        self.finished = True  # It is not running: not yet, or no more.
        self._lookahead = FIRST_LOOKAHEAD
        self._queued = 0
        self._room: Deferred[None] | None = None
        self._stall: IDelayedCall | None = None
        self._reading: Deferred[Any] | None = None
        self._stopped = False

    def start(self, lease: Lease) -> None:
        self.finished = self._stopped = False
        self._room = None
        self._lease = lease
        self._take_output = self._scraper.taker(lease)
        reading = self._reading = succeed(self._crawler.spider)
        reading.addCallback(lambda spider: to_deferred(self._call_start(spider)))
        reading.addCallback(as_stream)
        reading.addCallback(self._scraper.spidermw.process_start)
        reading.addCallback(consume, self._take)
        reading.addErrback(self._failed)
        reading.addCallback(self._read_all)
        reading.addCallback(self._finish)

    def _call_start(self, spider: Spider) -> Any:
        start_from = self._crawler.start_from
        return _own_start(spider) if start_from is None else start_from()

    def stop(self) -> None:
        self._stopped = True
        self._end_stall()
        if self._reading is not None and not self.finished:
            # Later, since the spider's own start() may be the one that asks to stop.
            self._crawler.clock.callLater(0, self._cancel)

    def read_far_ahead(self) -> None:
        """For when each return to the start costs much."""
        self._lookahead = MAX_LOOKAHEAD

    def note_replacement(self, request: Request) -> None:
        if not self.finished and _is_counted(request):
            self._queued += 1

    def note_lent(self, request: Request) -> None:
        if self._queued and isinstance(request, Request) and _is_counted(request):
            self._queued -= 1

    def top_up(self, downloader_has_room: bool, scheduler_is_empty: bool) -> None:
        if scheduler_is_empty:
            self._queued = 0
        if self._room is None:
            return
        if not downloader_has_room:
            self._end_stall()
        elif self._stall is None and self._lookahead < MAX_LOOKAHEAD:
            self._stall = self._crawler.clock.callLater(STALL_SECONDS, self._look_further)
        if self._queued <= self._lookahead // 2:
            self._make_room()

    def _take(self, output: Any) -> Deferred[None] | None:
        if self._stopped:
            return Deferred()
        if isinstance(output, Request):
            output.meta.setdefault("is_start_request", True)
            self._queued += 1
        wait = self._take_output(output)
        if wait is None and self._queued >= self._lookahead:
            wait = self._room = Deferred()
            self._wake_engine()
        return wait

    def _look_further(self) -> None:
        self._stall = None
        self._lookahead = min(2 * self._lookahead, MAX_LOOKAHEAD)
        self._make_room()

    def _make_room(self) -> None:
        room = self._room
        if room is not None:
            self._room = None
            room.callback(None)

    def _end_stall(self) -> None:
        if self._stall is not None:
            self._stall.cancel()
            self._stall = None

    def _cancel(self) -> None:
        if self._reading is not None:
            self._reading.cancel()

    def _failed(self, failure: Failure) -> None:
        if not (self._stopped and failure.check(CancelledError, TaskCancelledError)):
            self._scraper.spider_failed(failure, self._lease)

    def _read_all(self, _: object) -> Deferred[None] | None:
        self._reading = None  # Its items are not to be cancelled.
        return self._lease.when_items_have_left()

    def _finish(self, _: object) -> None:
        if self._stopped:
            self._lease.fail(Failure(Recalled()))
        self._lease.end()
        self.finished = True
        self._end_stall()
        self._wake_engine()


def _is_counted(request: Request) -> bool:
    return request.meta.get("is_start_request") or "retry_times" in request.meta


def _own_start(spider: Spider) -> Any:
    """Use the spider's own ``start()``, unless that name is an argument or a callback of its."""
    start = getattr(spider, "start", None)
    if getattr(start, "__func__", None) is not Spider.start and can_call(start):
        return spider.start()
    return spider.start_requests()
