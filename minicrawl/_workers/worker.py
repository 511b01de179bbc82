"""A worker: a whole crawler but for the scheduler, which runs what the parent lends it."""

from __future__ import annotations

import logging
import socket
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, maybeDeferred, succeed
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred
from minicrawl._async.disk import flush_files
from minicrawl._async.reactor import renew_reactor
from minicrawl._workers.channel import Channel, Message
from minicrawl._workers.courier import Courier, Receipt, WorkerHarvest
from minicrawl._workers.gates import RemoteSlots, Terms
from minicrawl._workers.parcels import Packer, unpack
from minicrawl._workers.sharing import Following, Orders, trim_settings
from minicrawl._workers.tally import LogForwarder, WorkerStats
from minicrawl.core.engine import ExecutionEngine, State
from minicrawl.exceptions import CloseSpider, ConfigurationError, DontCloseSpider
from minicrawl.http import Request, Response
from minicrawl.signalmanager import first_raised

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.workers")

TALLY_SECONDS = 0.1

Load = tuple[bool, int, int]  # whether it is full, requests parked, downloads outside of loans


def work(crawler: ICrawler, args: Any, kwargs: Any, line: socket.socket) -> None:
    """The life of a worker's process."""
    reactor = renew_reactor(crawler.settings["ASYNCIO_EVENT_LOOP"])
    reactor.suggestThreadPoolSize(crawler.settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
    crawler.stats = WorkerStats(crawler)
    channel = Channel(line, lambda error: crawler.failures.record("code", error, where="a worker"))
    logging.root.handlers = [LogForwarder(channel, reactor)]

    def on_open(orders: Orders) -> None:
        logging.root.setLevel(orders.log_level)
        ended = crawler._run(
            lambda: WorkerEngine(crawler, channel, orders),
            lambda: trim_settings(crawler.settings, orders),
            args,
            kwargs,
        )
        ended.addErrback(cannot_open).addCallback(leave)

    def cannot_open(failure: Failure) -> None:
        if not failure.check(ConfigurationError):
            logger.error("A worker could not start", exc_info=failure.value)
        channel.tell("cannot_open", f"{type(failure.value).__name__}: {failure.value}")

    def leave(_: object) -> None:
        flush_files()
        channel.tell("goodbye")
        channel.close()

    channel.handle(on_open)
    channel.closed.addCallback(lambda _: reactor.crash())
    reactor.run(installSignalHandlers=False)


class WorkerEngine(ExecutionEngine):
    """It takes no turns, since each request arrives as a message. It closes when it is told to."""

    _harvest_class = WorkerHarvest

    def __init__(self, crawler: ICrawler, channel: Channel, orders: Orders) -> None:
        self._channel = channel
        self._packer = Packer(crawler, orders.crawl_number)
        self._slots = crawler.slots = RemoteSlots(crawler, channel)
        self._courier = Courier(crawler, channel, self._packer)
        super().__init__(crawler)
        self._load: Load = (False, 0, 0)
        self._verdict, self._may_tally = (0, 0, False), True
        self._orders = orders
        channel.preface = self._news
        channel.handle(self.on_lend, self.on_forget, self.on_idle, self.on_drain, self.on_close)

    def _build_scheduler(self) -> Courier:
        return self._courier

    def open_spider(self) -> Deferred[None]:
        Following(self.crawler, self._channel, self._packer, self._orders)
        return super().open_spider()

    @returns_deferred
    async def start(self) -> None:
        await self.signals.send_catch_log_deferred(signals.engine_started)
        self.state = State.RUNNING
        self._channel.tell("ready", self.signals.has_receivers(signals.spider_idle))
        if self._reason is not None:
            self.close_spider()
        await self._when_closed()

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Deferred[None]:
        self._reason = self._reason or reason
        self._channel.tell("close_spider", self._reason)
        return succeed(None) if self.state in (State.NEW, State.OPEN) else self._when_closed()

    def pause(self) -> None:
        self.paused = True
        self._channel.tell("pause", True)

    def unpause(self) -> None:
        self.paused = False
        self._channel.tell("pause", False)

    # What the parent says

    def on_lend(
        self, number: int, parcel: bytes | int, key: str, terms: Terms, has_pass: bool, again: bool
    ) -> None:
        slots, courier = self._slots, self._courier
        slot, receipt = slots.agree(key, terms), Receipt(courier, number, again)
        slots.pass_for = slot if has_pass else None
        try:
            request = courier.take_resident(parcel) if isinstance(parcel, int) else unpack(parcel)
        except Exception as error:
            self.crawler.failures.record("code", error, where="a request sent to a worker")
            receipt.finish(Failure())
        else:
            courier.receipts[request], slots.numbers[request] = receipt, number
            slots.claim(request, slot)
            self._send(request)
        slots.return_pass()

    def on_forget(self, resident: int) -> None:
        self._courier.residents.pop(resident, None)

    def on_idle(self) -> tuple[bool, str | None]:
        """Whether a receiver wants the crawl to stay open, and any reason that one has to close."""
        results = self.signals.send_catch_log(
            signals.spider_idle, spider=self.spider, dont_log=(DontCloseSpider, CloseSpider)
        )
        wish = first_raised(results, CloseSpider)
        return bool(first_raised(results, DontCloseSpider)), wish and wish.reason

    def on_drain(self) -> None:
        self._slots.recall()

    def on_close(self, reason: str) -> None:
        self._close(reason)

    # What the parent is told

    def _wake(self, *_: object) -> None:
        self._channel.flush_soon()

    def _news(self) -> list[Message]:
        news: list[Message] = []
        stats: Any = self.crawler.stats
        if self._is_tally_due() and (tally := stats.take_tally()):
            if self._may_tally:
                self._may_tally = False
                self.crawler.clock.callLater(TALLY_SECONDS, self._allow_tally)
            sound = [call for call in tally.calls if self._packer.pack(call)]
            news.append(("tally", (self._packer.pack(tally._replace(calls=sound)),)))
        if self.crawler.record and (events := self.crawler.record.take_events()):
            news.append(("events", (events,)))
        load = (self.scraper.needs_backout(), self._slots.parked, self._downloads)
        if load != self._load:
            self._load = load
            news.append(("load", load))
        return news

    def _is_tally_due(self) -> bool:
        """What decides the exit status goes at once. Other counts would be a tenth of the work."""
        failures = self.crawler.failures
        verdict = (failures.counts["code"], failures.counts["export"], bool(failures.successes))
        is_busy = self._courier.receipts and self.state is State.RUNNING
        is_due = self._may_tally or not is_busy or verdict != self._verdict
        self._verdict = verdict
        return is_due

    def _allow_tally(self) -> None:
        self._may_tally = True
        self._wake()

    def _downloaded(self, result: Response | Request | Failure, request: Request) -> Any:
        receipt = self._courier.receipts[request]
        self._channel.tell("downloaded", self._slots.numbers.pop(request))
        outcome = maybeDeferred(super()._downloaded, result, request)
        receipt.watch()
        return outcome.addBoth(self._strike_out, request)

    def _strike_out(self, outcome: Any, request: Request) -> Any:
        receipt = self._courier.receipts.pop(request)
        if not receipt.is_finished:
            receipt.give_back()
        return outcome
