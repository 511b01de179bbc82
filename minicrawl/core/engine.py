"""The engine: moves requests, responses and items between the other components."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, fail, succeed
from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure
from zope.interface import implementer

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred, to_awaitable, to_deferred
from minicrawl._components.hooks import bind_spider
from minicrawl._components.loading import build_from_crawler, load_component
from minicrawl.core.scheduler import Lender
from minicrawl.core.scraper import Harvest, Scraper
from minicrawl.core.slots import Recalled
from minicrawl.core.start import StartFeeder
from minicrawl.exceptions import (
    CloseSpider,
    ConfigurationError,
    DontCloseSpider,
    IgnoreRequest,
    JobFinished,
)
from minicrawl.http import Request, Response
from minicrawl.interfaces import IDownloader, IEngine, IScheduler, verify
from minicrawl.logformatter import EventLog
from minicrawl.signalmanager import first_raised

if TYPE_CHECKING:
    from minicrawl._jobs.loans import Loan
    from minicrawl.interfaces import ICrawler

__all__ = ["ExecutionEngine"]

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5  # How often an idle crawl that is kept open looks for work.
REQUESTS_PER_TURN = 256  # A cache answers at once, and would never let the reactor run.


class State(Enum):
    """The engine only ever moves down this list."""

    NEW = auto()
    OPEN = auto()  # Requests can be scheduled; none is sent yet.
    RUNNING = auto()
    DRAINING = auto()  # Nothing more is sent; the work in hand is being finished.
    CLOSING = auto()  # The components are being closed.
    CLOSED = auto()


@implementer(IEngine)
class ExecutionEngine:
    _harvest_class: Callable[..., Harvest] = Harvest

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.spider = crawler.spider
        self.signals = crawler.signals
        self.state = State.NEW
        self.paused = False
        self._log = EventLog(crawler, logger)
        self.downloader = self._build("DOWNLOADER", lambda cls: cls(crawler))
        verify(IDownloader, self.downloader, "fetch")
        self._fetch = bind_spider(self.downloader.fetch, crawler, 1)
        self.scraper = Scraper(crawler, self._schedule)
        self.scheduler = self._build_scheduler()
        verify(IScheduler, self.scheduler)
        self._lender = Lender(self.scheduler, crawler.settings)
        self._start = StartFeeder(crawler, self.scraper, self._wake)
        self._lent = 0
        self._downloads = 0
        self._reason: str | None = None
        self._next_turn: IDelayedCall | None = None
        self._heartbeat: IDelayedCall | None = None
        self._close_waiters: list[Deferred[None]] = []
        crawler.slots.watchers.append(self._wake)

    def _build(self, setting: str, construct: Callable[[Any], Any]) -> Any:
        return construct(load_component(self.crawler.settings[setting], setting))

    def _build_scheduler(self) -> Any:
        return self._build("SCHEDULER", lambda cls: build_from_crawler(cls, self.crawler))

    # The life cycle

    @property
    def running(self) -> bool:
        return self.state in (State.RUNNING, State.DRAINING, State.CLOSING)

    @property
    def is_closing(self) -> bool:
        return self._reason is not None

    @returns_deferred
    async def open_spider(self) -> None:
        try:
            await to_deferred(self._lender.open(self.spider))
            self.state = State.OPEN
            bind_spider(self.crawler.stats.open_spider, self.crawler)()
            await self.scraper.open_spider()
            expected = (ConfigurationError, CloseSpider)
            results = await self.signals.send_catch_log_deferred(
                signals.spider_opened, spider=self.spider, dont_log=expected
            )
            if error := first_raised(results, expected):
                raise error
        except CloseSpider as request:
            self._reason = request.reason
        except Exception as cause:
            await self._close("startup_failed")
            if isinstance(cause, JobFinished):
                self.crawler.failures.close_reason = None  # A machine that came late did no wrong.
            raise

    @returns_deferred
    async def start(self) -> None:
        logger.info("Spider %s opened", self.spider.name)
        await self.signals.send_catch_log_deferred(signals.engine_started)
        self.state = State.RUNNING
        if self._reason is None:
            self._lender.lend_start(self._start.start, self._start.stop)
            self._beat()
        else:
            self.close_spider()
        await self._when_closed()

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Deferred[None]:
        self._reason = self._reason or reason
        if self.state is State.RUNNING:
            logger.info("Closing spider %s (%s)", self.spider.name, self._reason)
            self.state = State.DRAINING
            self._start.stop()
            self.crawler.slots.recall()
            self._wake()
        # While the crawl opens, the caller may be a receiver that the opening waits for.
        return succeed(None) if self.state in (State.NEW, State.OPEN) else self._when_closed()

    def close_spider_async(self, *, reason: str = "cancelled") -> Awaitable[None]:
        return to_awaitable(self.close_spider(reason=reason))

    def stop(self) -> Deferred[None]:
        return self.close_spider(reason="shutdown")

    def stop_async(self) -> Awaitable[None]:
        return to_awaitable(self.stop())

    def pause(self) -> None:
        self.paused = True

    def unpause(self) -> None:
        self.paused = False
        self._wake()

    def _when_closed(self) -> Deferred[None]:
        if self.state is State.CLOSED:
            return succeed(None)
        self._close_waiters.append(Deferred())
        return self._close_waiters[-1]

    @returns_deferred
    async def _close(self, reason: str) -> None:
        self.state = State.CLOSING
        self.crawler.failures.close_reason = reason
        for timer in (self._next_turn, self._heartbeat):
            if timer is not None and timer.active():
                timer.cancel()
        send, stats = self.signals.send_catch_log_deferred, self.crawler.stats
        steps: dict[str, Callable[[], Any]] = {
            "the pipelines": self.scraper.close_spider,
            "the downloader": self.downloader.close,
            "the slots": self.crawler.slots.close,
            "the scheduler": lambda: self._lender.close(reason),
            "the spider": lambda: send(signals.spider_closed, spider=self.spider, reason=reason),
            "the stats": lambda: bind_spider(stats.close_spider, self.crawler)(reason=reason),
            "the engine": lambda: send(signals.engine_stopped),
        }
        for name, step in steps.items():
            try:
                await to_deferred(step())
            except Exception as error:
                self.crawler.failures.record("code", error, where=f"closing {name}")
        self.state = State.CLOSED
        for waiter in self._close_waiters:
            waiter.callback(None)

    # Taking turns

    def needs_backout(self) -> bool:
        return (
            self.state is not State.RUNNING
            or self.downloader.needs_backout()
            or self.scraper.needs_backout()
        )

    def spider_is_idle(self) -> bool:
        busy = self._lent or self._downloads or not self._start.finished
        return not (
            busy or self.scheduler.has_pending_requests() or self._lender.is_busy_elsewhere()
        )

    def _wake(self, *_: object) -> None:
        if self._next_turn is None and self.state in (State.RUNNING, State.DRAINING):
            self._next_turn = self.crawler.clock.callLater(0, self._take_turn)

    def _beat(self) -> None:
        self._heartbeat = self.crawler.clock.callLater(HEARTBEAT_SECONDS, self._beat)
        self._wake()

    def _take_turn(self) -> None:
        self._next_turn = None
        if self.state is State.DRAINING:
            if not self._lent and self._start.finished:
                self._close(self._reason or "finished")
        elif not self.paused:
            try:
                self._send_requests()
            except Exception as error:
                self.crawler.failures.record("code", error, where="the scheduler")
                self.close_spider(reason="scheduler_error")

    def _send_requests(self) -> None:
        for _ in range(REQUESTS_PER_TURN):
            if self.paused or self.needs_backout():
                # Other machines may have room, and have taken all the start requests so far.
                is_shared = not self.paused and self._lender.is_busy_elsewhere()
                is_empty = is_shared and not self.scheduler.has_pending_requests()
                self._start.top_up(downloader_has_room=False, scheduler_is_empty=is_empty)
                return
            if (request := self.scheduler.next_request()) is None:
                self._ran_dry()
                return
            self._start.note_lent(request)
            self._send(request)
        self._wake()

    def _ran_dry(self) -> None:
        is_empty = not self.scheduler.has_pending_requests()
        if is_empty:
            self.signals.send_catch_log(signals.scheduler_empty)
        self._start.top_up(downloader_has_room=True, scheduler_is_empty=is_empty)
        if self.spider_is_idle():
            self._went_idle()

    def _went_idle(self) -> None:
        results = self.signals.send_catch_log(
            signals.spider_idle, spider=self.spider, dont_log=(DontCloseSpider, CloseSpider)
        )
        if not first_raised(results, DontCloseSpider) and self.spider_is_idle():
            wish = first_raised(results, CloseSpider)
            self.close_spider(reason=wish.reason if wish else "finished")

    # The way of one request

    def crawl(self, request: Request, spider: Any = None) -> None:
        if self.state in (State.NEW, State.CLOSED):
            raise RuntimeError(f"Cannot crawl {request}: the spider is not open.")
        self._schedule(request, None)

    def _schedule(self, request: Request, origin: Loan | None, replaces: bool = False) -> None:
        if self.signals.has_receivers(signals.request_scheduled):
            results = self.signals.send_catch_log(
                signals.request_scheduled, IgnoreRequest, request=request, spider=self.spider
            )
            if refusal := first_raised(results, IgnoreRequest):
                if self.crawler.observer is not None:
                    self.crawler.observer.refused(request, refusal)
                return
        self._enqueue(request, origin, replaces)

    def _enqueue(self, request: Request, origin: Loan | None, replaces: bool) -> bool:
        try:
            enqueue = self.scheduler.enqueue_request
            accepted = origin.offer(request, enqueue, replaces) if origin else enqueue(request)
        except Exception as error:
            self.crawler.failures.record("code", error, request.url, "the scheduler")
            return False
        if accepted:
            if replaces:
                self._start.note_replacement(request)
            self._wake()
        elif self.signals.has_receivers(signals.request_dropped):
            self.signals.send_catch_log(
                signals.request_dropped, request=request, spider=self.spider
            )
        return bool(accepted)

    def _send(self, request: Request) -> None:
        self._lent += 1
        chain = self._download_once(request)
        chain.addBoth(self._downloaded, request)
        chain.addErrback(self._lost, request)
        chain.addBoth(self._returned)

    def _download_once(self, request: Request) -> Deferred[Any]:
        try:
            return to_deferred(self._fetch(request)).addCallback(self._received, request)
        except Exception:
            return fail()

    def _received(self, result: Response | Request, request: Request) -> Response | Request:
        if isinstance(result, Response):
            if result.request is None:
                result.request = request
            if self._log.wants("crawled"):
                self._log.write("crawled", result.request, result, self.spider)
            self.signals.send_catch_log(
                signals.response_received,
                response=result,
                request=result.request,
                spider=self.spider,
            )
        return result

    def _downloaded(self, result: Response | Request | Failure, request: Request) -> Any:
        self.crawler.slots.release(request)
        self._wake()
        if isinstance(result, Request):
            self._schedule(result, self._lender.loan_of(request), replaces=True)
            return self._done(None, request)
        if isinstance(result, Failure) and isinstance(result.value, Recalled):
            return None
        harvest = self._harvest_class(self.scraper, request, result, self._lender.loan_of(request))
        return self.scraper.scrape(harvest).addCallback(self._done, request)

    def _done(self, harvest: Harvest | None, request: Request) -> None:
        self._lender.request_done(request, harvest.failure if harvest else None)

    def _lost(self, failure: Failure, request: Request) -> None:
        self.crawler.failures.record("code", failure, request.url, "the engine")

    def _returned(self, _: object) -> None:
        self._lent -= 1
        self._wake()

    # Downloads that go past the scheduler and the spider

    @returns_deferred
    async def download(self, request: Request, spider: Any = None) -> Response:
        self._downloads += 1
        try:
            result = await self._download_once(request)
            while isinstance(result, Request):
                result = await self._download_once(result)
        finally:
            self._downloads -= 1
            self._wake()
        response: Response = result
        return response

    def download_async(self, request: Request) -> Awaitable[Response]:
        return to_awaitable(self.download(request))
