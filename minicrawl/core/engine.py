"""The engine: moves requests, responses and items between the other components."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IDelayedCall
from zope.interface import implementer

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._components.hooks import bind_spider
from minicrawl._components.loading import build_from_crawler, load_component
from minicrawl._log.omissions import request_filtered
from minicrawl.core.events import Listener, replacement_dropped
from minicrawl.core.executor import Executor, LocalExecutor
from minicrawl.core.facade import EngineFacade
from minicrawl.core.lease import Lease, Ledger
from minicrawl.core.scheduler import JobCheck
from minicrawl.core.scraper import Scraper
from minicrawl.core.start import StartFeeder
from minicrawl.core.states import State
from minicrawl.exceptions import (
    CloseSpider,
    ConfigurationError,
    DontCloseSpider,
    IgnoreRequest,
    JobFinished,
)
from minicrawl.http import Request, Response
from minicrawl.interfaces import IDownloader, IEngine, IScheduler, verify
from minicrawl.signalmanager import SignalManager, first_raised

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["ExecutionEngine"]

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5  # How often an idle crawl that is kept open looks for work.
REQUESTS_PER_TURN = 256  # A cache answers at once, and would never let the reactor run.


@implementer(IEngine)
class ExecutionEngine(EngineFacade):
    def __init__(
        self,
        crawler: ICrawler,
        spider_closed_callback: Callable[[Any], Any] = lambda spider: None,
        *,
        scheduler: Any = None,
        executor: Callable[[ExecutionEngine, LocalExecutor], Executor] | None = None,
    ) -> None:
        """A worker gives its own ``scheduler``, and its parent a way to build an ``executor``."""
        self.crawler = crawler
        self.spider = crawler.spider
        self.signals = crawler.signals
        self.state = State.NEW
        self.paused = False
        self._listener: Listener | None = crawler.listener
        self._ledger: Ledger = crawler.ledger
        self.downloader = self._load("DOWNLOADER")(crawler)
        verify(IDownloader, self.downloader, "fetch")
        self.scraper = Scraper(crawler, self.schedule)
        self._job_check = JobCheck(crawler)
        with self._job_check.watching():
            if scheduler is None:
                scheduler = build_from_crawler(self._load("SCHEDULER"), crawler)
        verify(IScheduler, scheduler)
        self.scheduler = scheduler
        self._request_done = getattr(scheduler, "request_done", None)
        self.start_feeder = StartFeeder(crawler, self.scraper, self.wake)
        self._local = LocalExecutor(crawler, self)
        self.executor: Executor = self._local if executor is None else executor(self, self._local)
        self._spider_closed_callback = spider_closed_callback
        self._lent = 0
        self._reason: str | None = None
        self._turn_is_due = False
        self._next_turn: IDelayedCall | None = None
        self._heartbeat: IDelayedCall | None = None
        self._close_waiters: list[Deferred[None]] = []
        crawler.slots.watchers.append(self.wake)

    def _load(self, setting: str) -> Any:
        return load_component(self.crawler.settings[setting], setting)

    # The life cycle

    @property
    def is_closing(self) -> bool:
        return self._reason is not None

    @returns_deferred
    async def open_spider(
        self, spider: Any = None, start_requests: Any = None, close_if_idle: bool = True
    ) -> None:
        self._take_opening_arguments(spider, start_requests, close_if_idle)
        try:
            await self._open_components()
            await to_deferred(self.executor.open())
            await to_deferred(self._ledger.begin())
        except Exception as cause:
            await self._close("startup_failed")
            if isinstance(cause, JobFinished):
                self.crawler.failures.close_reason = None  # A machine that came late did no wrong.
            raise

    @returns_deferred
    async def _open_components(self) -> None:
        with self._job_check.watching():
            await to_deferred(self._call_scheduler("open", self.spider))
        self._job_check.verify(self.scheduler)
        self._ledger = self.crawler.ledger  # A job's store has put itself there by now.
        self.state = State.OPEN
        bind_spider(self.crawler.stats.open_spider, self.crawler)()
        expected = (ConfigurationError, CloseSpider)
        try:
            with self.crawler.slots.following_new_terms():
                await self.scraper.open_spider()
                results = await self.signals.send_catch_log_deferred(
                    signals.spider_opened, spider=self.spider, dont_log=expected
                )
            error = first_raised(results, expected)
            if error:
                raise error
        except CloseSpider as request:
            self._reason = self.crawler.failures.heed(request)

    def _call_scheduler(self, optional_method: str, argument: Any) -> Any:
        method = getattr(self.scheduler, optional_method, None)
        return None if method is None else method(argument)

    @returns_deferred
    async def start(self) -> None:
        logger.info("Spider %s opened", self.spider.name)
        self.start_time = self.crawler.clock.seconds()
        await self.signals.send_catch_log_deferred(signals.engine_started)
        self.state = State.RUNNING
        if self._reason is None:
            self._ledger.lend_start(self.start_feeder.start, self.start_feeder.stop)
            self._beat()
        else:
            self.close_spider()
        await self._when_closed()

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Deferred[None]:
        self._reason = self._reason or reason
        if self.state is State.RUNNING:
            if not self.crawler.is_worker:
                logger.info("Closing spider %s (%s)", self.spider.name, self._reason)
            self.state = State.DRAINING
            self.start_feeder.stop()
            self._ledger.closing(self._reason)
            self.executor.drain(self._reason)
            self.wake()
        # While the crawl opens, the caller may be a receiver that the opening waits for.
        return succeed(None) if self.state in (State.NEW, State.OPEN) else self._when_closed()

    def pause(self) -> None:
        self.paused = True
        self._ledger.paused(True)

    def unpause(self) -> None:
        self.paused = False
        self._ledger.paused(False)
        self.wake()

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
        send = self.signals.send_catch_log_deferred
        stats = self.crawler.stats
        steps: dict[str, Callable[[], Any]] = {
            "the workers": lambda: self.executor.close(reason),
            "the job": self._ledger.flush,
            "the pipelines": self.scraper.close_spider,
            "the downloader": self.downloader.close,
            "the slots": self.crawler.slots.close,
            "the last output": lambda: self.crawler.checkpoints.conclude(reason),
            "the scheduler": lambda: self._call_scheduler("close", reason),
            "the spider": lambda: send(signals.spider_closed, spider=self.spider, reason=reason),
            "what waits for the feeds": self.crawler.checkpoints.settle,
            "the stats": lambda: bind_spider(stats.close_spider, self.crawler)(reason=reason),
            "the engine": lambda: send(signals.engine_stopped),
            "the engine's owner": lambda: self._spider_closed_callback(self.spider),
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
            or self.executor.needs_backout()
            or (self._listener is not None and self._listener.is_behind)
        )

    def spider_is_idle(self) -> bool:
        busy = self._lent or self._local.downloads or not self.start_feeder.finished
        return not (
            busy or self.scheduler.has_pending_requests() or self._ledger.is_busy_elsewhere()
        )

    def wake(self, *_: object) -> None:
        """Take a turn soon, since there may be a request to send."""
        if not self._turn_is_due and self.state in (State.RUNNING, State.DRAINING):
            self._turn_is_due = True
            self._next_turn = self.crawler.clock.callLater(0, self._take_turn)

    def _beat(self) -> None:
        self._heartbeat = self.crawler.clock.callLater(HEARTBEAT_SECONDS, self._beat)
        self.wake()

    def take_turn_after(self, reports: Callable[[], None]) -> None:
        """For an executor that has many at once, and would rather not wait for the reactor."""
        if self._turn_is_due or self.state is not State.RUNNING:
            reports()
            return
        self._turn_is_due = True
        try:
            reports()
        finally:
            self._take_turn()

    def _take_turn(self) -> None:
        self._turn_is_due = False
        if self.state is State.DRAINING:
            if not self._lent and self.start_feeder.finished:
                self._close(self._reason or "finished")
        elif self.state is State.RUNNING and not self.paused:
            try:
                self._send_requests()
            except Exception as error:
                self.crawler.failures.record("code", error, where="the scheduler")
                self.close_spider(reason="scheduler_error")

    def _send_requests(self) -> None:
        for _ in range(REQUESTS_PER_TURN):
            if self.paused or self.needs_backout():
                # Other machines may have room, and have taken all the start requests so far.
                is_shared = not self.paused and self._ledger.is_busy_elsewhere()
                is_empty = is_shared and not self.scheduler.has_pending_requests()
                self.start_feeder.top_up(downloader_has_room=False, scheduler_is_empty=is_empty)
                return
            request = self.scheduler.next_request()
            if request is None:
                self._ran_dry()
                return
            self.start_feeder.note_lent(request)
            self.dispatch(self._ledger.lease_for(request))
        self.wake()

    def _ran_dry(self) -> None:
        is_empty = not self.scheduler.has_pending_requests()
        if is_empty:
            self.signals.send_catch_log(signals.scheduler_empty)
        self.start_feeder.top_up(downloader_has_room=True, scheduler_is_empty=is_empty)
        if self.spider_is_idle() and self.close_if_idle:
            self.executor.confirm_idle(self._went_idle)

    def _went_idle(self) -> None:
        results = self.signals.send_catch_log(
            signals.spider_idle, spider=self.spider, dont_log=(DontCloseSpider, CloseSpider)
        )
        if not first_raised(results, DontCloseSpider) and self.spider_is_idle():
            wish = first_raised(results, CloseSpider)
            self.close_spider(reason=self.crawler.failures.heed(wish) if wish else "finished")

    # The way of one request

    def crawl(self, request: Request, spider: Any = None) -> None:
        if not self.is_open:
            raise RuntimeError(f"Cannot crawl {request}: the spider is not open.")
        self.schedule(request, None)

    def schedule(self, request: Request, origin: Lease | None, replaces: bool = False) -> bool:
        """``replaces`` says that it takes the place of its origin's request, as a retry does."""
        if self.signals.has_receivers(signals.request_scheduled) and self.is_refused(
            self.signals, request, origin
        ):
            return False
        return self.enqueue(request, origin, replaces)

    def is_refused(self, receivers: SignalManager, request: Request, origin: Lease | None) -> bool:
        results = receivers.send_catch_log(
            signals.request_scheduled, IgnoreRequest, request=request, spider=self.spider
        )
        refusal = first_raised(results, IgnoreRequest)
        if refusal and self._listener is not None:
            self._listener.refused(request, origin, refusal)
        if refusal and request._meta and "redirect_urls" in request._meta:
            self.signals.send_catch_log(request_filtered, request=request)
        return refusal is not None

    def enqueue(self, request: Request, origin: Lease | None, replaces: bool) -> bool:
        ledger = self._ledger
        if origin and origin.is_rerun and ledger.repeats_request(origin, request, replaces):
            if origin.is_for_errback:
                origin.note_errback_request(request)
            return False
        ledger.origin = origin
        ledger.is_replacing = replaces
        try:
            accepted: bool = self.scheduler.enqueue_request(request)
            if accepted:
                self._accepted(request, origin, replaces)
        except Exception as error:
            self.crawler.failures.record("code", error, request.url, "the scheduler")
            return False
        finally:
            ledger.origin = None
        listener = self._listener
        if listener is not None and (
            accepted or listener.known_duplicates.get(request._url, listener) != request.callback
        ):
            listener.scheduled(request, None if replaces else origin, accepted)
        if not accepted and (replaces or self.signals.has_receivers(signals.request_dropped)):
            self.dropped(request, replaces)
        return accepted

    def _accepted(self, request: Request, origin: Lease | None, replaces: bool) -> None:
        self._ledger.accepted(request)
        if origin is not None and origin.is_for_errback:
            origin.note_errback_request(request)
        if replaces:
            self.start_feeder.note_replacement(request)
        self.wake()

    def dropped(self, request: Request, replaces: bool) -> None:
        self.signals.send_catch_log(signals.request_dropped, request=request, spider=self.spider)
        if replaces:
            self.signals.send_catch_log(replacement_dropped, request=request)

    def dispatch(self, lease: Lease) -> None:
        self._lent += 1
        self.executor.execute(lease)

    def lease_unscheduled(self, stand_in: Request) -> Lease:
        """For output that a component adds itself. The crawl waits for the lease's ``finish``."""
        if not self.is_open:
            raise RuntimeError("Cannot add an item: the spider is not open.")
        lease = self._ledger.lease_for(stand_in)
        lease.was_run = False
        self._lent += 1
        return lease

    # What an executor reports, besides the output

    def downloaded(self, lease: Lease) -> None:
        self.crawler.slots.release(lease.request)
        lease.ledger.downloaded(lease)
        self.wake()

    def finish(self, lease: Lease) -> None:
        try:
            if self._request_done is not None and lease.was_run:
                self._request_done(lease.request, lease.failure)
        except Exception as error:
            self.crawler.failures.record("code", error, lease.url, "the scheduler")
        try:
            lease.end()
        except Exception as error:
            self.crawler.failures.record("code", error, lease.url, "the engine")
        if lease.outcome is not None:
            self.crawler.figures.count_request(lease)
        self._lent -= 1
        self.wake()

    # Downloads that go past the scheduler and the spider

    def download(self, request: Request, spider: Any = None) -> Deferred[Response]:
        download = self._local.download
        if self._listener is not None:
            download = self._listener.wrap_download(download)
        return download(request)
