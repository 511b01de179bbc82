"""The parent's engine: it lends to workers where the plain engine would download."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, gatherResults

from minicrawl._async.coroutines import returns_deferred
from minicrawl._components.loading import load_object
from minicrawl._log.failures import WorkerError
from minicrawl._workers.crew import Crew, Worker
from minicrawl._workers.errand import Errand, Resident
from minicrawl._workers.parcels import unpack
from minicrawl.core.engine import ExecutionEngine, State
from minicrawl.downloadermiddlewares.gates import EXEMPT, Gates
from minicrawl.http import Request
from minicrawl.settings import default_settings

if TYPE_CHECKING:
    from minicrawl._workers.zygote import Zygote
    from minicrawl.interfaces import ICrawler

SUSPECT_AFTER_DEATHS = 2  # From then on a request runs alone, so that the next death is its own.


def preload() -> None:
    """Import the built-in components before the fork, once and not in each process."""
    for setting in ("EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES"):
        for path in getattr(default_settings, f"{setting}_BASE"):
            load_object(path)
    load_object(default_settings.DOWNLOAD_HANDLERS_BASE["http"])


class ParentEngine(ExecutionEngine):
    def __init__(self, crawler: ICrawler, zygote: Zygote, size: int) -> None:
        super().__init__(crawler)
        self._zygote, self._size = zygote, size
        self._crew: Crew | None = None
        self._workers: list[Worker] = []
        self._backlog: list[Errand] = []  # Lent, but waiting for a worker. They go first.
        self._is_abandoned = False
        self._is_polling = False

    # The life cycle

    @returns_deferred
    async def open_spider(self) -> None:
        await super().open_spider()
        try:
            self._crew = Crew(self, self._zygote)
            self._workers, self._sharing = self._crew.ready, self._crew.sharing
            await self._crew.start(self._size)
        except Exception:
            await self._close("startup_failed")
            raise

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Deferred[None]:
        if self._crew is not None and self.state is State.RUNNING:
            self._crew.tell_all("drain")
        return super().close_spider(spider, reason)

    def abandon(self) -> None:
        """Workers cannot be had, so end without waiting for one. A job keeps what was lent."""
        self._is_abandoned = True
        self.close_spider(reason="worker_error")
        self.crew_changed()

    @returns_deferred
    async def _close(self, reason: str) -> None:
        self.state = State.CLOSING
        if self._crew is not None:
            await self._crew.close(reason)
        await super()._close(reason)

    def needs_backout(self) -> bool:
        slots = self.crawler.slots
        fetching = sum(len(worker.fetching) - worker.parked for worker in self._workers)
        return (
            fetching + len(self.downloader.active) - slots.parked >= slots.total_concurrency
            or bool(self._backlog)
            or self._least_busy() is None
            or super().needs_backout()
        )

    def spider_is_idle(self) -> bool:
        return super().spider_is_idle() and not any(each.downloads for each in self._workers)

    def _went_idle(self) -> None:
        listeners = [worker for worker in self._workers if worker.listens_for_idle]
        if not listeners:
            super()._went_idle()
        elif not self._is_polling:
            self._is_polling = True
            gatherResults([each.channel.ask("idle") for each in listeners]).addCallback(
                self._polled
            )

    def _polled(self, answers: list[tuple[bool, str | None] | None]) -> None:
        self._is_polling = False
        if self.spider_is_idle() and all(answer and not answer[0] for answer in answers):
            for reason in filter(None, (answer and answer[1] for answer in answers)):
                self.close_spider(reason=reason)
            super()._went_idle()

    # Lending

    def _send(self, request: Request) -> None:
        self._sharing.pass_on_attributes()
        callback = request.callback
        parcel = callback if isinstance(callback, Resident) else self._sharing.packer.pack(request)
        if parcel is None:
            super()._send(request)  # It was made here, and cannot cross.
            return
        self._lent += 1
        loan = self._lender.loan_of(request)
        errand = Errand(self.scraper, request, loan, parcel, self._sharing.own_pipelines)
        errand.ended.addCallback(self._ended, request).addErrback(self._lost, request)
        errand.ended.addCallback(self._returned)
        self._place(errand)

    def _ended(self, errand: Errand | None, request: Request) -> None:
        self.crawler.slots.release(request)
        if errand is not None:
            self._done(errand, request)

    def _least_busy(self) -> Worker | None:
        free = (each for each in self._workers if not (each.is_full or each.has_suspect))
        return min(free, key=lambda worker: len(worker.errands), default=None)

    def _place(self, errand: Errand) -> None:
        errand.is_out, parcel = True, errand.parcel
        if self._is_abandoned:
            self._give_up(errand, None)
            return
        if isinstance(parcel, Resident) and not parcel.is_at_home:
            self._make_anew(errand, parcel)
            return
        worker = parcel.worker if isinstance(parcel, Resident) else self._least_busy()
        is_suspect = errand.deaths >= SUSPECT_AFTER_DEATHS
        if worker is None or worker.has_suspect or (is_suspect and worker.errands):
            self._backlog.append(errand)
        else:
            worker.has_suspect = is_suspect
            worker.lend(errand)

    def crew_changed(self) -> None:
        if self._backlog:
            backlog, self._backlog = self._backlog, []
            for errand in backlog:
                self._place(errand)
        self._wake()

    # What comes back

    def take_request(
        self, worker: Worker, errand: Errand | None, parcel: bytes, replaces: bool, home: int | None
    ) -> None:
        """``home`` is the number under which the worker keeps a request that cannot cross."""
        if errand is not None and replaces:
            # Kept for the end of the run: a death between the two would leave both to be crawled.
            errand.successor = (parcel, home)
            return
        request = unpack(parcel)
        place, is_repeat = errand.place_of(request) if errand else (-1, False)
        if errand is not None and (is_repeat or errand.is_settled):
            resident = errand.residents.get(place)
            if home is not None and resident is not None and not resident.is_at_home:
                self._rehouse(resident, worker, home)
            elif home is not None:
                worker.channel.tell("forget", home)
            return
        if home is not None:
            request.callback = resident = Resident(worker, home, errand)
            if errand is not None:
                errand.residents[place] = resident
        if not self._enqueue(request, errand.loan if errand else None, False) and home is not None:
            worker.channel.tell("forget", home)

    def run_ended(self, worker: Worker, errand: Errand) -> bool:
        """Whether that is the end of the errand."""
        successor, errand.successor = errand.successor, None
        if successor is not None and errand.has_given_output:
            # A retry or redirect in a second run must remember what the first run gave.
            parcel, home = successor
            errand.parcel = parcel if home is None else _moved(errand, worker, home)
            self._place(errand)
            return False
        if successor is not None:
            self._replace(worker, errand, *successor)
        errand.is_out = False
        self._fail_waiting_residents(errand)
        self.crew_changed()
        return True

    def _replace(self, worker: Worker, errand: Errand, parcel: bytes, home: int | None) -> None:
        try:
            request = unpack(parcel)
        except Exception as error:
            self.crawler.failures.record("code", error, errand.request.url, "a worker's retry")
            return
        if home is not None:
            request.callback = _moved(errand, worker, home)
        if passed := request.meta.get("redirect_urls"):
            gates = Gates.of(self.crawler)
            gates.learn(passed, request.url)
            if request.url in gates.urls and not request.dont_filter:  # Its worker did not know.
                request.dont_filter = request.meta[EXEMPT] = True
        if not self._enqueue(request, errand.loan, True) and home is not None:
            worker.channel.tell("forget", home)

    # When a worker has died

    def lend_again(self, errands: list[Errand]) -> None:
        for errand in errands:
            self.crawler.slots.release(errand.request)
            errand.deaths, errand.successor = errand.deaths + 1, None
            if errand.deaths > SUSPECT_AFTER_DEATHS and len(errands) == 1:
                self.crawler.stats.inc_value("workers/set_aside")
                cause = f"This request killed its worker {errand.deaths} times, and is set aside."
                self._give_up(errand, f"{cause} Run without workers to see how.")
            else:
                self._backlog.append(errand)
        self.crew_changed()

    def _make_anew(self, errand: Errand, resident: Resident) -> None:
        """Run the page that led to a lost request again, for nothing but that request."""
        if (origin := resident.origin) is None:
            self._give_up(errand, _LOST)
            return
        if isinstance(origin, bytes):
            errand.parcel = origin
            self._place(errand)
            return
        resident.waiting = errand
        if not origin.is_out:
            origin.is_out = True
            self._backlog.append(origin)  # Not at once: its origin may be lost too, and so on.
            self.crawler.clock.callLater(0, self.crew_changed)

    def _rehouse(self, resident: Resident, worker: Worker, number: int) -> None:
        resident.worker, resident.number = worker, number
        if (errand := resident.waiting) is not None:
            resident.waiting = None
            self._place(errand)

    def _fail_waiting_residents(self, errand: Errand) -> None:
        for resident in errand.residents.values():
            if (waiting := resident.waiting) is not None:
                resident.waiting = None
                cause = _LOST if self.state is State.RUNNING else None
                self.crawler.clock.callLater(0, self._give_up, waiting, cause)

    def _give_up(self, errand: Errand, cause: str | None) -> None:
        """Without a cause the request is not done, and a job keeps it."""
        errand.is_out = False
        self._fail_waiting_residents(errand)
        if cause is None:
            errand.give_back()
        elif not errand.is_settled:
            self.crawler.failures.record("code", WorkerError(cause), errand.request.url)
            errand.settle(None, [], cause)


_LOST = (
    "This request could not leave its worker, which died, and could not be made again. "
    "Make its callback a method of the spider, and keep only plain values in meta."
)


def _moved(errand: Errand, worker: Worker, number: int) -> Resident:
    """A retry or redirect is made anew in the same way as the request that it replaces."""
    if isinstance(errand.parcel, bytes):
        return Resident(worker, number, errand.parcel)
    errand.parcel.worker, errand.parcel.number = worker, number
    return errand.parcel
