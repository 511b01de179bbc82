"""In a worker: what stands in the place of the scheduler and the ledger, which are the parent's."""

from __future__ import annotations

from contextlib import suppress
from copy import copy
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from minicrawl._components.refusals import leaves_out
from minicrawl._log.failures import describe
from minicrawl._workers.additions import AddedItems
from minicrawl._workers.admission import Terms, WorkerSlots
from minicrawl._workers.assignment import PackedItem, Page
from minicrawl._workers.relay import WorkerRelay
from minicrawl._workers.serialization import Serializer, unpack
from minicrawl.core.lease import Announce, Lease, Ledger, Unfinished
from minicrawl.core.scheduler.timetable import not_before
from minicrawl.core.slots import Recalled
from minicrawl.dupefilters import RFPDupeFilter
from minicrawl.exceptions import NotSupported
from minicrawl.exporters._lines import LineEncoder
from minicrawl.extensions._tuning import Tuning
from minicrawl.http import Request, Response

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel, Message
    from minicrawl.interfaces import ICrawler

MAX_KNOWN = 200_000
ITEMS_PER_BATCH = 100
MAX_HOLD_SECONDS = 1
_IN_THE_PARENT = (
    "With workers, the queue and the duplicate filter are in the parent process. "
    "Ask in a pipeline or an extension, which run there, or crawl without workers."
)


class _Run:
    """A lease's account in a worker."""

    has_sent_page = False

    def __init__(self, number: int, may_filter: bool) -> None:
        self.number = number
        self.may_filter = may_filter
        self.twins: dict[bytes, int] = {}


@leaves_out("df mqs dqs", _IN_THE_PARENT)
class SchedulerProxy(Ledger):
    """Items go with the end of their lease, unless they are many or it is slow."""

    def __init__(
        self, crawler: ICrawler, channel: Channel, serializer: Serializer, may_filter: bool
    ) -> None:
        self._crawler = crawler
        self._channel = channel
        self._serializer = serializer
        self._slots: WorkerSlots = crawler.slots
        self.relay = WorkerRelay(crawler, serializer, channel, self._number_of)
        self.added = AddedItems(channel, self.relay)
        self.leases: dict[Request | None, Lease] = {}
        self._pinned: dict[int, Request] = {}
        self._pin_numbers = count(1)
        self._may_filter = may_filter
        self._dupefilter = RFPDupeFilter.from_crawler(crawler)
        self._fingerprint = crawler.request_fingerprinter.fingerprint
        self._known: set[bytes] = set()  # What the parent has had, from any worker.
        self._timer: IDelayedCall | None = None
        self._encoder: LineEncoder | None = None
        self._downloaded: set[int] = set()  # of which the parent has not heard
        self._most_leases = 0  # when the last was lent
        self._unreported = 0  # leases whose end waits in the channel
        channel.handle(self.on_lend, self.on_known, self.on_forget)
        Tuning(crawler)

    # What the parent says

    def on_lend(
        self,
        number: int,
        data: bytes | tuple[int, bytes | None],
        key: str,
        terms: Terms,
        has_pass: bool,
        may_filter: bool,
    ) -> None:
        """It goes to the engine at once, without waiting for a turn, as a pass does not keep."""
        engine = self._crawler.engine
        slots = self._slots
        slot = slots.agree(key, terms)
        slots.pass_for = slot if has_pass else None
        lease = Lease(None, self)
        lease.account = _Run(number, may_filter)
        try:
            request = unpack(data) if isinstance(data, bytes) else self._take_pinned(*data)
        except Exception as error:
            self._crawler.failures.record("code", error, where="a request sent to a worker")
            lease.fail(Failure())
        if lease.failure is None and engine.is_closing:
            lease.give_back(Failure(Recalled()))
        if lease.failure is not None:
            self._send_end(lease, None, 0)
        else:
            lease.request = request
            self.leases[request] = lease
            self._most_leases = len(self.leases)
            slots.numbers[request] = number
            slots.claim(request, slot)
            engine.dispatch(lease)
        slots.return_pass()

    def _take_pinned(self, number: int, edits: bytes | None) -> Request:
        # A copy, since leases are found by their request, and one object may be yielded twice.
        request = copy(self._pinned.pop(number))
        if edits is not None:
            meta, headers = unpack(edits)
            request.meta.update({key: meta[key] for key in meta.keys() - request.meta.keys()})
            request.headers.update(headers)
        return request

    def on_known(self, fingerprints: list[bytes] | None) -> None:
        """None says that the job may have forgotten some."""
        if fingerprints is None or len(self._known) > MAX_KNOWN:
            self._known.clear()
        self._known.update(fingerprints or ())
        for lease in self.leases.values() if fingerprints is None else ():
            lease.account.may_filter = False  # It may be void, and its requests refused.

    def on_forget(self, number: int) -> None:
        self._pinned.pop(number, None)

    # The scheduler

    def enqueue_request(self, request: Request) -> bool:
        if request._meta and "not_before" in request._meta:
            not_before(request)  # A wrong value is refused before any filter remembers the page.
        run: _Run | None = self.origin.account if self.origin else None
        fingerprint = self._fingerprint(request)
        is_filtered = (
            self._may_filter
            and not (request.dont_filter or self.is_replacing or self.relay.wishes.every_request)
            and (run is None or run.may_filter)
        )
        if is_filtered:
            if fingerprint in self._known:
                self._dupefilter.log(request, self._crawler.spider)
                return False
            self.on_known([fingerprint])
        offer = self._offer(request, fingerprint, run, is_filtered)
        if run is not None and self.is_replacing:
            self._channel.tell_later("successor", run.number, offer)
        else:
            self._channel.tell_later("request", run.number if run else None, offer, is_filtered)
        return True

    def _offer(
        self, request: Request, fingerprint: bytes, run: _Run | None, is_filtered: bool
    ) -> tuple[Any, ...]:
        """The fields of an ``Offer``. A plain tuple crosses at a fraction of the cost."""
        twin = 0
        if run is not None:
            twin = run.twins[fingerprint] = run.twins.get(fingerprint, -1) + 1
        data = self._serializer.pack(request)
        if data is None:
            home = next(self._pin_numbers)
            self._pinned[home] = request
            return self._serializer.pack_stand_in(request), home, fingerprint, twin, None
        summary = None
        if is_filtered and "not_before" not in request.meta:  # The parent must unpack that one.
            is_start = bool(request.meta.get("is_start_request"))
            summary = (request.url, self._slots.key_of(request), request.priority, is_start)
        return data, None, fingerprint, twin, summary

    def __len__(self) -> int:
        raise NotSupported(_IN_THE_PARENT)

    def __bool__(self) -> bool:
        return True

    def next_request(self) -> None:
        """The parent lends without being asked."""

    def has_pending_requests(self) -> bool:
        """Only the parent knows when the crawl is idle."""
        return True

    # The ledger

    def lease_for(self, request: Request) -> Lease:
        """Asked only for added output, since the parent's requests come with their leases."""
        return self.added.lease_for(request)

    def downloaded(self, lease: Lease) -> None:
        """Mostly its end goes in the same batch, and says as much."""
        assert lease.request is not None
        self._downloaded.add(self._slots.numbers.pop(lease.request))
        self._channel.flush_later()

    def item_passed(
        self, lease: Lease, number: int, item: Any, announce: Announce
    ) -> Deferred[Any] | None:
        """It counts as scraped in the parent, once it has passed the pipelines there too."""
        try:
            lease.held.append((number, *self._pack(item)))
        except Exception as error:
            self._crawler.failures.record("export", error, lease.url, "an item from a worker")
            if rejects := self._crawler.engine.scraper.items.rejects:
                rejects.item_damaged(lease, number, item, error)
            lease.fail(Failure())
        if len(lease.held) >= ITEMS_PER_BATCH:
            return self._send_items(lease)
        if self._timer is None:
            self._timer = self._crawler.clock.callLater(MAX_HOLD_SECONDS, self._send_all_items)
        return None

    def rejected(self, lease: Lease, mark: bytes, reject: Any, keep: Any) -> None:
        self._channel.tell_later("rejected", lease.account.number, mark, reject)

    def _pack(self, item: Any) -> tuple[bytes, list[str] | None]:
        line_format = self.relay.wishes.line_format
        # The parent must see each item that tells whether a field is ever filled.
        if line_format is not None and not self._crawler.figures.is_news(item):
            self._encoder = self._encoder or LineEncoder(**line_format)
            with suppress(Exception):  # The parent's feed will say what is wrong with it.
                return self._encoder.encode(item), None
        return self._serializer.pack_item(item)

    def ended(self, lease: Lease) -> None:
        page = self._page_of(lease) if lease.held else None
        size = len(lease.result.body) if isinstance(lease.result, Response) else 0
        del self.leases[lease.request]
        # The parent takes it for done, so a pipeline here must have written its items by then.
        self._crawler.checkpoints.after_next(partial(self._send_end, lease, page, size))

    def _send_end(self, lease: Lease, page: Page, size: int) -> None:
        ending: tuple[Any, ...] = (page, size, lease.held, lease.outcome, lease.landing)
        if lease.failure is not None:
            is_unfinished = lease.failure.check(Unfinished) is not None
            ending += (lease.was_run, describe(lease.failure.value), is_unfinished)
        self._downloaded.discard(lease.account.number)
        self._channel.tell_later("ended", lease.account.number, *ending)
        self._unreported += 1
        # At once, even in a long turn: the parent must lend more before the rest are done too.
        if not self.leases or 2 * self._unreported >= self._most_leases:
            self._channel.flush()

    def _send_all_items(self) -> None:
        self._timer = None
        for lease in list(self.leases.values()):
            if lease.held:
                self._send_items(lease)

    def _send_items(self, lease: Lease) -> Deferred[None]:
        def note(wants_more: bool | None) -> None:
            if not wants_more:
                self._crawler.engine.scraper.items.wants_more = False

        items: list[PackedItem] = lease.held
        taken = self._channel.ask("items", lease.account.number, self._page_of(lease), items)
        lease.held = []
        return taken.addCallback(note)

    def _page_of(self, lease: Lease) -> Page:
        response = lease.result
        if not isinstance(response, Response) or lease.account.has_sent_page:
            return None
        if all(left_out is None for _, _, left_out in lease.held):
            return None
        lease.account.has_sent_page = True
        if self.relay.wishes.whole_responses:
            page: Page = self.relay.pack("response", response)
            return page
        return response.url, response.status

    def take_news(self) -> list[Message]:
        """What goes first in a batch."""
        news = self._slots.take_news()
        if self._downloaded:
            news.append(("downloaded", tuple(self._downloaded)))
            self._downloaded.clear()
        self._unreported = 0
        return news

    def _number_of(self, request: Request) -> int | None:
        lease = self.leases.get(request)
        return None if lease is None else int(lease.account.number)
