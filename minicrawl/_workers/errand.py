"""In the parent: one lent request, which gives its output once however many workers die on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from minicrawl._async.coroutines import consume, is_pending, to_deferred
from minicrawl._log.failures import DescribedError, WorkerError
from minicrawl._workers.parcels import unpack
from minicrawl.core.scraper import MIN_RESPONSE_SIZE, Harvest, Scraper
from minicrawl.http import Request, Response

if TYPE_CHECKING:
    from minicrawl._jobs.loans import Loan
    from minicrawl._workers.courier import PackedItem, Page
    from minicrawl._workers.crew import Worker


class Resident:
    """The callback of a stand-in for a request that cannot leave its worker.

    If that worker dies, the request is made anew by running ``origin`` again: the errand that led
    to it, or the packed request that it replaced.
    """

    def __init__(self, worker: Worker, number: int, origin: Errand | bytes | None) -> None:
        self.worker: Worker | None = worker
        self.number = number
        self.origin = origin
        self.waiting: Errand | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise WorkerError("This request runs only in the worker that made it.")

    @property
    def is_at_home(self) -> bool:
        return self.worker is not None and self.worker.is_alive


class Errand(Harvest):
    request: Request

    def __init__(
        self,
        scraper: Scraper,
        request: Request,
        loan: Loan | None,
        parcel: bytes | Resident,
        pipelines: Callable[[Any], Any] | None,
    ) -> None:
        super().__init__(scraper, request, None, loan)
        self.parcel = parcel
        self.successor: tuple[bytes, int | None] | None = None  # its retry or redirect
        self.runs = self.deaths = 0
        self.is_out = False  # with a worker, or waiting for one
        self.is_settled = False
        self.residents: dict[int, Resident] = {}  # by their place in `_requests`
        self.ended: Deferred[Errand | None] = Deferred()  # None if the request was not run
        self._pipelines = pipelines
        self._requests: list[Request] = []
        self._unmatched: dict[bytes, list[int]] = {}
        self._item_numbers: set[int] = set()
        self._taking: Deferred[Any] = succeed(None)

    @property
    def has_given_output(self) -> bool:
        return bool(self._requests or self._item_numbers)

    @property
    def is_void(self) -> bool:
        """Its requests are refused, so no worker may count them as known."""
        return self.loan is not None and self.loan.is_lost

    def begin_run(self) -> None:
        self.runs += 1
        self._unmatched = {}
        for place, request in enumerate(self._requests):
            self._unmatched.setdefault(self._fingerprint(request), []).append(place)

    def place_of(self, request: Request) -> tuple[int, bool]:
        """Where a request stands in the output, and whether an earlier run gave it too."""
        if self._unmatched and (places := self._unmatched.get(self._fingerprint(request))):
            return places.pop(0), True
        self._requests.append(request)
        return len(self._requests) - 1, False

    def take_items(self, page: Page | None, items: list[PackedItem]) -> Deferred[bool]:
        """Fires once they have entered the pipelines, with whether more are wanted."""
        if page is not None and self.result is None:
            self.result = Response(page[0], page[1], request=self.request)
        taken: Deferred[bool] = Deferred()
        if not self.is_settled:
            self._taking.addCallback(lambda _: consume(items, self._take_packed))
            self._taking.addErrback(self.spider_failed)
        quota = self._scraper.quota
        self._taking.addCallback(lambda _: taken.callback(not (quota and quota.is_met)))
        return taken

    def settle(self, page: Page | None, items: list[PackedItem], cause: str | None) -> None:
        if self.is_settled:
            return
        if items:
            self.take_items(page, items)
        self.is_settled = True
        size = max(MIN_RESPONSE_SIZE, page[2] if page else 0)
        self._scraper.active_size += size
        self._taking.addCallback(self.finish).addCallback(self._end, size, cause)

    def give_back(self) -> None:
        if not self.is_settled:
            self.is_settled = True
            self._taking.addCallback(self.finish).addCallback(lambda _: self.ended.callback(None))

    def _end(self, _: object, size: int, cause: str | None) -> None:
        self._scraper.active_size -= size
        if cause is not None and self.failure is None:
            self.failure = Failure(DescribedError(cause))
        self.ended.callback(self)

    def _take_packed(self, packed: PackedItem) -> Deferred[Any] | None:
        number, parcel, left_out = packed
        if number in self._item_numbers:
            return None
        self._item_numbers.add(number)
        try:
            item = unpack(parcel)
        except Exception as error:
            self._crawler.failures.record("export", error, self._url, "an item from a worker")
            return None
        if left_out and (self._pipelines or self._crawler.settings["FEEDS"]):
            lack = WorkerError(
                f"The item lacks {', '.join(left_out)}, which cannot leave the worker. "
                "Give fields plain values, as a selector's get() does."
            )
            self._crawler.failures.record("export", lack, self._url, "an item from a worker")
        return self._admit(item, number)

    def _process_item(self, _: None, item: Any) -> Any:
        result = item if self._pipelines is None else self._pipelines(item)
        return to_deferred(result) if is_pending(result) else result

    def _fingerprint(self, request: Request) -> bytes:
        fingerprint: bytes = self._crawler.request_fingerprinter.fingerprint(request)
        return fingerprint
