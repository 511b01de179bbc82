"""A worker: a whole crawler but for the scheduler, which runs what the parent lends it."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.buffers import flush_files
from minicrawl._async.reactor import renew_reactor
from minicrawl._log import exc_info_of
from minicrawl._workers.admission import WorkerSlots
from minicrawl._workers.attributes import WorkerAttributes
from minicrawl._workers.channel import Channel, Message
from minicrawl._workers.deltas import LogForwarder, WorkerStats
from minicrawl._workers.overtime import raise_alarm, show_life
from minicrawl._workers.placement import Placement, trim_settings
from minicrawl._workers.proxy import SchedulerProxy
from minicrawl._workers.replicas import WorkerState
from minicrawl._workers.serialization import Serializer, unpack
from minicrawl.core.engine import ExecutionEngine
from minicrawl.core.executor import LocalExecutor
from minicrawl.core.states import State
from minicrawl.exceptions import CloseSpider, ConfigurationError, DontCloseSpider
from minicrawl.signalmanager import first_raised

logger = logging.getLogger("minicrawl.workers")

STATS_SECONDS = 0.1
IDLE_POLL_SECONDS = 0.02


class Orders(NamedTuple):
    """What a new worker is told first."""

    crawl_number: int
    log_level: int
    placement: Placement
    may_filter: bool  # whether it may drop what it knows for duplicates
    state: bytes | None  # a job's spider.state
    alarms: int  # an inherited pipe to the parent


def work(crawler: Any, run: Callable[..., Deferred[None]], line: socket.socket) -> None:
    """The life of a worker's process."""
    reactor = renew_reactor(crawler.settings["ASYNCIO_EVENT_LOOP"])
    reactor.suggestThreadPoolSize(crawler.settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
    crawler.signals.leave_dispatched_to_the_parent()
    crawler.stats = WorkerStats.build(crawler)
    channel = Channel(line, lambda error: crawler.failures.record("code", error, where="a worker"))
    logging.root.handlers = [LogForwarder(channel, reactor)]

    def on_open(orders: Orders) -> None:
        logging.root.setLevel(orders.log_level)
        settle = partial(trim_settings, crawler.settings, orders.placement)
        ended = run(partial(_build_engine, crawler, channel, orders), settle)
        ended.addErrback(cannot_open).addCallback(leave)

    def cannot_open(failure: Failure) -> None:
        if not failure.check(ConfigurationError):
            logger.error("A worker could not start", exc_info=exc_info_of(failure))
        channel.tell("cannot_open", f"{type(failure.value).__name__}: {failure.value}")

    def leave(_: object) -> None:
        flush_files()
        channel.tell("goodbye")
        channel.close()

    channel.handle(on_open)
    channel.closed.addCallback(lambda _: reactor.crash())
    reactor.run(installSignalHandlers=False)


def _build_engine(crawler: Any, channel: Channel, orders: Orders) -> ExecutionEngine:
    serializer = Serializer(crawler, orders.crawl_number)
    if orders.state is not None:
        crawler.spider.state = unpack(orders.state)
    crawler.slots = WorkerSlots(crawler, channel)
    crawler.ledger = Worker(crawler, channel, serializer, orders.may_filter)
    WorkerState(crawler, serializer, channel)

    def executor(engine: ExecutionEngine, local: LocalExecutor) -> LocalExecutor:
        local.watchdog.report_blocking = partial(raise_alarm, orders.alarms)
        local.watchdog.report_progress = partial(show_life, orders.alarms)
        return local

    return ExecutionEngine(crawler, scheduler=crawler.ledger, executor=executor)


class Worker(SchedulerProxy):
    """The proxy, with the rest of what a worker and its parent say: when to begin and to end."""

    def __init__(
        self, crawler: Any, channel: Channel, serializer: Serializer, may_filter: bool
    ) -> None:
        super().__init__(crawler, channel, serializer, may_filter)
        self._attributes = WorkerAttributes(crawler, serializer, channel)
        self._is_ready = False
        self._load = (False, 0)
        self._verdict = (0, 0, False)
        self._may_send_stats = True
        channel.preface = self._news
        channel.handle(self.on_idle, self.on_close, self.on_silent_for)
        crawler.slots.watchers.append(self._check_load)

    def lend_start(self, start: object = None, stop: object = None) -> None:
        """The start is the parent's."""
        if not self._is_ready:
            self._is_ready = True
            self._crawler.stats.skip_start_up()
            self._crawler.checkpoints.find_users()
            self._crawler.checkpoints.keep_flushing()
            self._channel.tell("ready", self._attributes.open(), self.relay.twins())

    def paused(self, is_paused: bool) -> None:
        self._channel.tell("pause", is_paused)

    def closing(self, reason: str) -> None:
        self.lend_start()
        self._channel.tell("close_spider", reason)

    def flush(self) -> Deferred[None] | None:
        if not self._is_ready:
            return None
        self._attributes.close()
        flushed: Deferred[None] = self._crawler.checkpoints.flush_for_the_last_time()
        return flushed

    def on_close(self, reason: str) -> None:
        self._crawler.engine.close_spider(reason=reason)

    def on_silent_for(self, seconds: float) -> Any:
        return self._crawler.engine.executor.watchdog.silent_for(seconds)

    def on_idle(self) -> Any:
        """Whether a receiver wants the crawl to stay open, and any reason that one has to close."""
        crawler = self._crawler
        if crawler.engine.executor.downloads or self.added.open_leases:
            return deferLater(crawler.clock, IDLE_POLL_SECONDS, self.on_idle)
        results = crawler.signals.send_catch_log(
            signals.spider_idle, spider=crawler.spider, dont_log=(DontCloseSpider, CloseSpider)
        )
        wish = first_raised(results, CloseSpider)
        stays_open = first_raised(results, DontCloseSpider) or self.added.open_leases
        return bool(stays_open), wish and crawler.failures.heed(wish)

    def _check_load(self, key: str) -> None:
        if self._slots.parked != self._load[1]:
            self._channel.flush_soon()

    def _news(self) -> list[Message]:
        """What goes first in each batch."""
        news = self._attributes.take_news() + self.take_news()
        engine = self._crawler.engine
        if not self._is_ready:
            return news
        delta = self._crawler.stats.take_delta() if self._are_stats_due() else None
        if delta is not None:
            if self._may_send_stats:
                self._may_send_stats = False
                self._crawler.clock.callLater(STATS_SECONDS, self._allow_stats)
            sound = [call for call in delta.calls if self._serializer.pack(call)]
            news.append(("stats", (self._serializer.pack(delta._replace(calls=sound)),)))
        load = (bool(self.leases) and engine.executor.needs_backout(), self._slots.parked)
        if load != self._load:
            self._load = load
            news.append(("load", load))
        return news

    def _are_stats_due(self) -> bool:
        """What decides the exit status goes at once. Other counts would be a tenth of the work."""
        failures = self._crawler.failures
        counts = failures.counts
        verdict = (
            counts["code"],
            counts["export"] + counts["run"] + counts["check"],
            bool(failures.successes),
        )
        is_busy = self.leases and self._crawler.engine.state is State.RUNNING
        is_due = self._may_send_stats or not is_busy or verdict != self._verdict
        self._verdict = verdict
        return is_due

    def _allow_stats(self) -> None:
        self._may_send_stats = True
        self._channel.flush_soon()
