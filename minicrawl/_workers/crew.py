"""In the parent: the workers, which it starts, replaces and closes."""

from __future__ import annotations

import logging
import socket
from itertools import count
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredList
from twisted.python.failure import Failure

from minicrawl._async.coroutines import returns_deferred
from minicrawl._log.failures import WorkerError
from minicrawl._workers.channel import Channel, Message
from minicrawl._workers.errand import Errand, Resident
from minicrawl._workers.gates import Gatekeeper, terms_of
from minicrawl._workers.parcels import unpack
from minicrawl._workers.sharing import Sharing
from minicrawl._workers.tally import add_tally
from minicrawl.dupefilters import FINGERPRINTS_LOST
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl._workers.courier import PackedItem, Page
    from minicrawl._workers.parent import ParentEngine
    from minicrawl._workers.zygote import Zygote

logger = logging.getLogger("minicrawl.workers")

MAX_FALSE_STARTS = 3


class Crew:
    def __init__(self, engine: ParentEngine, zygote: Zygote) -> None:
        self.engine, self.crawler = engine, engine.crawler
        self.ready: list[Worker] = []
        self.sharing = Sharing(self.crawler, id(zygote), self.tell_all)
        self._zygote = zygote
        self._lives: list[Deferred[None]] = []
        self._close_reason: str | None = None
        self.crawler.signals.connect(self._forget_known, FINGERPRINTS_LOST)

    @returns_deferred
    async def start(self, size: int) -> None:
        workers = [await self._spawn() for _ in range(size)]
        self._lives = [self._keep_one_alive(worker) for worker in workers]
        for worker in workers:
            if trouble := await worker.opened:
                raise ConfigurationError(f"A worker could not start. {trouble}")
        logger.info("%d workers: processes %s", size, ", ".join(str(w.pid) for w in workers))

    def tell_all(self, name: str, *arguments: Any) -> None:
        for worker in self.ready:
            worker.channel.tell(name, *arguments)

    def _forget_known(self) -> None:
        for worker in self.ready:
            worker.known.clear()
        self.tell_all("known", None)

    def welcome(self, worker: Worker) -> None:
        self.sharing.update(worker.channel)
        if self._close_reason is not None:
            worker.channel.tell("close", self._close_reason)
            return
        self.ready.append(worker)
        self.engine.crew_changed()

    def close(self, reason: str) -> Deferred[Any]:
        self._close_reason = reason
        self.tell_all("close", reason)
        return DeferredList(self._lives)

    @returns_deferred
    async def _spawn(self) -> Worker:
        return Worker(self, *await self._zygote.spawn())

    @returns_deferred
    async def _keep_one_alive(self, worker: Worker) -> None:
        false_starts = 0
        try:
            while True:
                await worker.channel.closed
                was_closing = self._close_reason is not None
                self._dismiss(worker)
                fate = worker.trouble or await self._zygote.bury(worker.pid)
                if not worker.opened.called:
                    worker.opened.callback(fate)
                if was_closing:
                    if worker.is_ready and not worker.said_goodbye:
                        raise WorkerError(f"It died before its pipelines had closed ({fate}).")
                    return
                false_starts = 0 if worker.is_ready else false_starts + 1
                if false_starts == MAX_FALSE_STARTS:
                    raise WorkerError(f"No worker can be started in place of a dead one ({fate}).")
                if self.engine.running and (worker.is_ready or self._close_reason is None):
                    logger.warning("Worker %d died (%s). Another takes over.", worker.pid, fate)
                    self.crawler.stats.inc_value("workers/died")
                if self._close_reason is not None:
                    return
                worker = await self._spawn()
        except (OSError, WorkerError) as error:
            self.crawler.failures.record("code", error, where="a worker")
            if self._close_reason is None:
                self.engine.abandon()

    def _dismiss(self, worker: Worker) -> None:
        worker.is_alive = False
        if worker in self.ready:
            self.ready.remove(worker)
        worker.gates.vacate()
        self.engine.lend_again(list(worker.errands.values()))


class Worker:
    """The parent's handle on one worker. Its ``on_`` methods are what the worker can say."""

    def __init__(self, crew: Crew, pid: int, line: socket.socket) -> None:
        self._crew, self._engine, self._crawler = crew, crew.engine, crew.crawler
        self.pid = pid
        self.channel = Channel(line, self._failed)
        self.errands: dict[int, Errand] = {}
        self.gates = Gatekeeper(self._crawler.slots, self.channel, self.errands)
        self.opened: Deferred[str | None] = Deferred()  # with why it could not start, if so
        self.trouble: str | None = None
        self.is_alive = True
        self.is_ready = self.said_goodbye = self.listens_for_idle = False
        self.is_full = self.has_suspect = False
        self.fetching: set[int] = set()
        self.parked = self.downloads = 0
        self.known: list[bytes] = []  # Other workers' fingerprints. They go with the next batch.
        self.channel.preface = self._take_known
        self._numbers = count()
        self.channel.handle(*(getattr(self, name) for name in dir(self) if name.startswith("on_")))
        crew.sharing.brief(self.channel)

    def lend(self, errand: Errand) -> None:
        slots, parcel = self._crawler.slots, errand.parcel
        slot = slots.slot(slots.key_of(errand.request))
        self.errands[number := next(self._numbers)] = errand
        self.fetching.add(number)
        errand.begin_run()
        if isinstance(parcel, Resident):
            parcel.worker = None  # The run uses the request up.
        content = parcel.number if isinstance(parcel, Resident) else parcel
        gate = (str(slot.key), terms_of(slot), self.gates.give_pass(slot))
        self.channel.tell("lend", number, content, *gate, errand.runs > 1 or errand.is_void)

    def on_ready(self, listens_for_idle: bool) -> None:
        self.is_ready, self.listens_for_idle = True, listens_for_idle
        self._crew.welcome(self)
        self.opened.callback(None)

    def on_cannot_open(self, trouble: str) -> None:
        self.trouble = trouble

    def on_goodbye(self) -> None:
        self.said_goodbye = True

    def on_downloaded(self, number: int) -> None:
        self.fetching.discard(number)
        self._crawler.slots.release(self.errands[number].request)

    def on_request(
        self, number: int | None, parcel: bytes, replaces: bool, resident: int | None, known: Any
    ) -> None:
        errand = None if number is None else self.errands[number]
        if record := self._crawler.record:
            record.source = errand.request.url if errand else None
        self._engine.take_request(self, errand, parcel, replaces, resident)
        if record:
            record.source = None
        for other in self._crew.ready if known and not (errand and errand.is_void) else ():
            if other is not self:
                other.known.append(known)

    def on_events(self, events: list[Any]) -> None:
        if self._crawler.record:
            self._crawler.record.add_events(events)

    def on_items(self, number: int, page: Page | None, items: list[PackedItem]) -> Deferred[bool]:
        return self.errands[number].take_items(page, items)

    def on_done(
        self, number: int, page: Page | None, items: list[PackedItem], cause: str | None
    ) -> None:
        if (errand := self._strike_out(number)) is not None:
            errand.settle(page, items, cause)

    def on_given_back(self, number: int) -> None:
        if (errand := self._strike_out(number)) is not None:
            errand.give_back()

    def on_tally(self, parcel: bytes) -> None:
        add_tally(self._crawler, unpack(parcel))

    def on_load(self, is_full: bool, parked: int, downloads: int) -> None:
        self.is_full, self.parked, self.downloads = is_full, parked, downloads
        self._engine.crew_changed()

    def on_log(self, fields: dict[str, Any]) -> None:
        record = logging.makeLogRecord({**fields, "spider": self._crawler.spider})
        # The parent has the same components, and has said the same things of them.
        is_echo = not self.is_ready and record.name.startswith("minicrawl.")
        if record.levelno >= logging.ERROR or not is_echo:
            logging.root.handle(record)

    def on_close_spider(self, reason: str) -> None:
        self._engine.close_spider(reason=reason)

    def on_pause(self, paused: bool) -> None:
        self._engine.pause() if paused else self._engine.unpause()

    def _take_known(self) -> list[Message]:
        known, self.known = self.known, []
        return [("known", (known,))] if known else []

    def _strike_out(self, number: int) -> Errand | None:
        """The errand, unless it goes on in another run."""
        errand = self.errands.pop(number)
        self.fetching.discard(number)
        self.has_suspect = False
        return errand if self._engine.run_ended(self, errand) else None

    def _failed(self, failure: Failure) -> None:
        self._crawler.failures.record("code", failure, where="a message from a worker")
