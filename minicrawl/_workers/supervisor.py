"""In the parent: starts the workers, tells them what they share, and replaces those that die."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredList

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred
from minicrawl._log.failures import WorkerError
from minicrawl._workers.attributes import ParentAttributes
from minicrawl._workers.handle import WorkerHandle
from minicrawl._workers.overtime import Overtime
from minicrawl._workers.placement import place_components
from minicrawl._workers.relay import ParentRelay
from minicrawl._workers.replicas import ParentState
from minicrawl._workers.serialization import Serializer
from minicrawl._workers.worker import Orders
from minicrawl.core.events import fingerprints_lost
from minicrawl.core.lease import Ledger
from minicrawl.core.scheduler import Scheduler
from minicrawl.dupefilters import RFPDupeFilter
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.feedexport import FeedExporter
from minicrawl.pipelines import ItemPipelineManager

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel
    from minicrawl._workers.zygote import Zygote

logger = logging.getLogger("minicrawl.workers")

MAX_FALSE_STARTS = 3


class Supervisor:
    def __init__(self, pool: Any, zygote: Zygote, size: int) -> None:
        crawler = self.crawler = pool.engine.crawler
        self.pool = pool
        self.ready: list[WorkerHandle] = []
        self.serializer = Serializer(crawler, id(zygote))
        self.shared = ParentState(crawler, self.serializer, self.tell_all)
        self.attributes = ParentAttributes(crawler, self.serializer, self.tell_all)
        self.relay = ParentRelay(crawler, self.serializer, self.tell_all)
        self._zygote = zygote
        self._size = size
        self._overtime = Overtime(crawler, self.ready, zygote.alarms[0])
        self._lives: list[Deferred[None]] = []
        self._close_reason: str | None = None
        crawler.signals.connect(self._forget_known, fingerprints_lost)

    @returns_deferred
    async def start(self) -> None:
        self._prepare()
        workers = [await self._spawn() for _ in range(self._size)]
        self._lives = [self._keep_one_alive(worker) for worker in workers]
        for worker in workers:
            trouble = await worker.opened
            if trouble:
                raise ConfigurationError(f"A worker could not start. {trouble}")
        self._overtime.start()
        logger.info("%d workers: processes %s", self._size, ", ".join(str(w.pid) for w in workers))

    def _prepare(self) -> None:
        """The parent's own components are open by now."""
        crawler = self.crawler
        scheduler = crawler.engine.scheduler
        pipelines = getattr(crawler.engine.scraper.itemproc, "middlewares", ())
        self.serializer.refuse([*pipelines, *crawler.extensions.middlewares])
        self.shared.open()
        self.attributes.open()
        self._placement, self.pipelines = place_components(crawler)
        has_own_pipelines = len(pipelines) > len(self._placement.pipelines)
        self.keeps_items = has_own_pipelines or bool(crawler.settings["FEEDS"])
        # A filter or scheduler of the user's own may want a request twice.
        self._is_stock = type(scheduler) is Scheduler and type(scheduler.df) is RFPDupeFilter
        self._is_plain = self._is_stock and type(crawler.ledger) is Ledger and not crawler.listener
        in_workers = len(self._placement.pipelines)
        self.relay.only_here = [*pipelines[in_workers:], *self._extensions_only_here()]
        modules = (type(component).__module__ for component in self.relay.only_here)
        self.attributes.keeps_looking = not all(name.startswith("minicrawl.") for name in modules)
        self.feeds = crawler.get_extension(FeedExporter)
        self.relay.may_skip_items = (
            type(crawler.engine.scraper.itemproc) is ItemPipelineManager
            and not has_own_pipelines
            and type(crawler.ledger) is Ledger
            and crawler.engine.scraper.items.only_announces
        )

    def _extensions_only_here(self) -> list[Any]:
        manager = self.crawler.extensions
        pairs = zip(manager.places, manager.middlewares, strict=True)
        return [each for place, each in pairs if place not in self._placement.extensions]

    def pass_on(self) -> None:
        """Tell the workers what has changed in the parent."""
        self.attributes.pass_on()
        self.relay.pass_on()

    def can_stay_opaque(self) -> bool:
        return self._is_plain and not self.relay.own.has_receivers(signals.request_scheduled)

    def tell_all(self, name: str, *arguments: Any, but: Channel | None = None) -> None:
        for worker in self.ready:
            if worker.channel is not but:
                worker.channel.tell(name, *arguments)

    def _answer_at_once(self, deliver: Callable[[], None]) -> None:
        """Take a batch, lend what it made room for, and send that, all without a timer."""
        channels = [worker.channel for worker in self.ready]
        for channel in channels:
            channel.is_held = True
        try:
            self.crawler.engine.take_turn_after(deliver)
        finally:
            for channel in channels:
                channel.release()

    def _forget_known(self) -> None:
        for worker in self.ready:
            worker.known.clear()
        self.tell_all("known", None)

    def welcome(self, worker: WorkerHandle, attributes: list[str], twins: set[Hashable]) -> None:
        self.shared.catch_up(worker.channel)
        self.attributes.catch_up(worker.channel, attributes)
        self.relay.catch_up(worker.channel, twins)
        if self._close_reason is not None:
            worker.channel.tell("close", self._close_reason)
            return
        self.ready.append(worker)
        self.pool.workers_changed()

    def close(self, reason: str) -> None:
        """Each finishes the work in hand, closes its components, and goes."""
        if self._close_reason is None:
            self._close_reason = reason
            self.tell_all("close", reason)
            if reason.startswith("closespider_timeout"):
                self._overtime.time_is_up()

    def when_all_have_gone(self) -> Deferred[Any]:
        return DeferredList(self._lives).addCallback(lambda _: self._overtime.stop())

    @returns_deferred
    async def _spawn(self) -> WorkerHandle:
        worker = WorkerHandle(self, *await self._zygote.spawn())
        worker.channel.around_batch = self._answer_at_once
        self.shared.serve(worker.channel)
        self.attributes.serve(worker.channel)
        state = getattr(self.crawler.spider, "state", None)
        orders = Orders(
            crawl_number=id(self._zygote),
            log_level=logging.root.level,
            placement=self._placement,
            may_filter=self._is_stock,
            state=self.serializer.pack(state) if self.crawler.settings["JOBDIR"] else None,
            alarms=self._zygote.alarms[1],
        )
        worker.channel.tell("open", orders)
        return worker

    @returns_deferred
    async def _keep_one_alive(self, worker: WorkerHandle) -> None:
        false_starts = 0
        try:
            while True:
                await worker.channel.closed
                was_closing = self._close_reason is not None
                self._dismiss(worker)
                fate = worker.trouble or await self._zygote.bury(worker.pid)
                if not worker.opened.called:
                    worker.opened.callback(fate)
                if worker.is_stuck or (worker.said_goodbye and worker.is_ready):
                    return
                if was_closing:
                    if worker.is_ready:
                        raise WorkerError(f"It died before its components had closed ({fate}).")
                    return
                false_starts = 0 if worker.is_ready else false_starts + 1
                if false_starts == MAX_FALSE_STARTS:
                    raise WorkerError(f"No worker can be started in place of a dead one ({fate}).")
                if self._close_reason is not None:
                    return
                if self.crawler.engine.running:
                    logger.warning("Worker %d died (%s). Another takes over.", worker.pid, fate)
                    self.crawler.stats.inc_value("workers/died")
                worker = await self._spawn()
        except (OSError, WorkerError) as error:
            self.crawler.failures.record("code", error, where="a worker")
            self.crawler.engine.close_spider(reason="worker_error")

    def _dismiss(self, worker: WorkerHandle) -> None:
        worker.is_alive = False
        if worker in self.ready:
            self.ready.remove(worker)
        worker.admissions.vacate()
        self.pool.lend_again(list(worker.assignments.values()), is_death=not worker.is_stuck)
