"""In a worker: what stands in the scheduler's place, and takes all output to the parent."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from itertools import count
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from minicrawl._log.failures import describe
from minicrawl.core.quota import OverQuota
from minicrawl.core.scraper import Harvest
from minicrawl.dupefilters import RFPDupeFilter
from minicrawl.http import Request, Response
from minicrawl.settings import default_settings

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel
    from minicrawl._workers.parcels import Packer
    from minicrawl.interfaces import ICrawler

MAX_KNOWN = 200_000
ITEMS_PER_BATCH = 100
MAX_HOLD_SECONDS = 1

PackedItem = tuple[int, bytes, list[str]]  # its number, its parcel, the fields left out
Page = tuple[str, int, int]  # URL, status, size


class Courier:
    def __init__(self, crawler: ICrawler, channel: Channel, packer: Packer) -> None:
        self.crawler, self.channel, self.packer = crawler, channel, packer
        self.receipts: dict[Request, Receipt] = {}
        self.origin: Receipt | None = None  # whose output is being scheduled
        self.residents: dict[int, Request] = {}  # Those that cannot cross wait here for their turn.
        self._resident_numbers = count(1)
        settings = crawler.settings
        # A filter or scheduler of the user's own may want a request twice.
        self._filters = all(
            settings[name] == getattr(default_settings, name)
            for name in ("SCHEDULER", "DUPEFILTER_CLASS")
        )
        self._dupefilter = RFPDupeFilter.from_crawler(crawler)
        self._fingerprint = crawler.request_fingerprinter.fingerprint
        self._known: set[bytes] = set()  # What the parent has had, from any worker.
        channel.handle(self.on_known)

    def enqueue_request(self, request: Request) -> bool:
        origin = self.origin
        number, replaces = (origin.number, origin.is_being_replaced) if origin else (None, False)
        may_filter = self._filters and not (replaces or (origin and origin.is_rerun))
        fingerprint = None
        if may_filter and not request.dont_filter:
            if (fingerprint := self._fingerprint(request)) in self._known:
                self._dupefilter.log(request, self.crawler.spider)
                return False
            self.on_known([fingerprint])
        resident = None
        if (parcel := self.packer.pack(request)) is None:
            self.residents[resident := next(self._resident_numbers)] = request
            parcel = self.packer.pack(self._stand_in(request))
        self.channel.tell("request", number, parcel, replaces, resident, fingerprint)
        return True

    def next_request(self) -> None:
        """The parent lends without being asked."""

    def has_pending_requests(self) -> bool:
        return False

    def loan_of(self, request: Request) -> Receipt:
        return self.receipts[request]

    def request_done(self, request: Request, failure: Failure | None) -> None:
        self.receipts[request].finish(failure)

    def take_resident(self, number: int) -> Request:
        # A copy, since loans are found by their request, and one object may be yielded twice.
        return copy(self.residents.pop(number))

    def on_known(self, fingerprints: list[bytes] | None) -> None:
        """None says that the job may have forgotten some."""
        if fingerprints is None or len(self._known) > MAX_KNOWN:
            self._known.clear()
        self._known.update(fingerprints or ())
        if fingerprints is None:
            for receipt in self.receipts.values():
                receipt.is_rerun = True  # Its loan is lost, and the parent refuses its requests.

    def _stand_in(self, request: Request) -> Request:
        """As much of a request as the scheduler needs."""
        meta = {key: value for key, value in request.meta.items() if self.packer.pack((key, value))}
        kept = ("method", "headers", "body", "encoding", "priority", "dont_filter")
        return Request(request.url, meta=meta, **{name: getattr(request, name) for name in kept})


class Receipt:
    """A worker's side of one loan. Items go with its end, unless they are many or it is slow."""

    def __init__(self, courier: Courier, number: int, is_rerun: bool) -> None:
        self._courier = courier
        self.number = number
        self.is_rerun = is_rerun
        self.is_being_replaced = False
        self.is_finished = False
        self.wants_items = True
        self.page: Page | None = None
        self._held: list[PackedItem] = []
        self._timer: IDelayedCall | None = None

    def offer(
        self, request: Request, enqueue: Callable[[Request], bool], replaces: bool = False
    ) -> bool:
        self._courier.origin, self.is_being_replaced = self, replaces
        try:
            return enqueue(request)
        finally:
            self._courier.origin = None

    def has_item(self, number: int) -> bool:
        if not self.wants_items:
            raise OverQuota
        return False

    def keep_item(self, number: int, item: Any) -> Deferred[None] | None:
        if item is not None:
            self._held.append((number, *self._courier.packer.pack_item(item)))
        return self._send_items() if len(self._held) >= ITEMS_PER_BATCH else None

    def watch(self) -> None:
        """For a callback that did not end at once: its items must not wait for ever."""
        if not self.is_finished:
            self._timer = self._courier.crawler.clock.callLater(MAX_HOLD_SECONDS, self._look)

    def finish(self, failure: Failure | None) -> None:
        cause = None if failure is None else describe(failure.value)
        self._end("done", self.page, self._held, cause)

    def give_back(self) -> None:
        """The request was not run, so a job keeps it."""
        self._end("given_back")

    def _end(self, message: str, *arguments: Any) -> None:
        self.is_finished = True
        if self._timer is not None:
            self._timer.cancel()
        self._courier.channel.tell(message, self.number, *arguments)

    def _look(self) -> None:
        if self._held:
            self._send_items()
        self.watch()

    def _send_items(self) -> Deferred[None]:
        held, self._held = self._held, []
        taken = self._courier.channel.ask("items", self.number, self.page, held)
        return taken.addCallback(lambda wants_more: setattr(self, "wants_items", wants_more))


class WorkerHarvest(Harvest):
    """An item counts as scraped in the parent, once it has passed the pipelines there too."""

    def __init__(self, scraper: Any, request: Request, result: Any, loan: Any) -> None:
        super().__init__(scraper, request, result, loan)
        if isinstance(result, Response):
            loan.page = (result.url, result.status, len(result.body))

    def _item_scraped(self, item: Any, number: int) -> Any:
        receipt: Any = self.loan
        try:
            return receipt.keep_item(number, item)
        except Exception:
            return self._item_failed(Failure(), item, number)
