"""What the stores of jobs share: the ledger of their leases, and the batch that it fills.

A store is the scheduler's queue and the crawl's ledger in one. A subclass supplies the abstract
methods, and makes the batch durable. ``sqlite.py`` says what a commit has to keep to.
"""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._jobs.accounts import NOWHERE, START, Account, number_of
from minicrawl._jobs.batch import Batch, Row, quote_slot
from minicrawl._jobs.codec import Codec, Unstorable, is_flat
from minicrawl._jobs.seen import Seen
from minicrawl._log.failures import describe
from minicrawl.core.checkpoint import Checkpoints, HeldItem
from minicrawl.core.lease import Announce, Lease, Ledger, Unfinished
from minicrawl.core.scheduler.timetable import not_before
from minicrawl.core.slots import Slot, Slots

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

MAX_HELD_ITEMS = 1000
MAX_HOLD_SECONDS = 60


class JobStore(Ledger, ABC):
    def __init__(self, crawler: ICrawler, dupefilter: Any) -> None:
        self.crawler = crawler
        self.clock = crawler.clock
        self.slots: Slots = crawler.slots
        self.checkpoints: Checkpoints = crawler.checkpoints
        self.codec = Codec(crawler.spider)
        self.seen = Seen(crawler, dupefilter)
        self.batch = Batch()
        self.lent: dict[Request, Lease] = {}
        self.held_items = 0
        self._fingerprint = crawler.request_fingerprinter.fingerprint
        self._holding: dict[Lease, float] = {}  # until when
        self._unclaimed: dict[Request, Lease] = {}  # lent, but not yet out of the scheduler
        self._elsewhere: dict[Request, Lease] = {}  # in a queue of the scheduler's own
        self._was_added = False
        self._reported: set[str] = set()
        crawler.ledger = self

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def queue(self, request: Request, key: str, row: Row, fingerprints: list[bytes]) -> None:
        """Add a request to the batch. ``origin`` and ``is_replacing`` say where it is from."""

    @abstractmethod
    def queue_pinned(self, lease: Lease) -> None:
        """Keep a lease in memory, with any marks that its account has in the job."""

    @abstractmethod
    def lend(self) -> Request | None:
        """The next request, through ``lend_out``."""

    # The scheduler's side

    def add(self, request: Request) -> bool:
        kept = self._elsewhere.pop(request, None) if self._elsewhere else None
        if kept is None:
            is_added = self._add(request)
            self._was_added = is_added and self.origin is not None
            return is_added
        outer = (self.origin, self.is_replacing)
        self.origin = kept
        self.is_replacing = True
        try:
            return self._add(request)
        finally:
            self.origin, self.is_replacing = outer
            kept.end()

    def _add(self, request: Request) -> bool:
        origin = self.origin
        fingerprints = self.seen.take_new(request)
        if fingerprints is None:
            return False
        if origin is not None and self.is_replacing and origin.account.is_pinned:
            return self._pin(request, fingerprints)
        flat = is_flat(request)
        try:
            text = self.codec.dumps_flat(request) if flat else self.codec.dumps(request)
        except Unstorable as cause:
            self.crawler.stats.inc_value("scheduler/unserializable")
            self._report_once(
                f"{cause} Until then such requests are crawled from memory, and a crash repeats "
                "the page that led to them.",
                f"The job cannot store {request}.",
            )
            return self._pin(request, fingerprints)
        key = self.slots.key_of(request)
        is_start = bool(request.meta.get("is_start_request"))
        self.queue(
            request, key, Row(quote_slot(key), request.priority, is_start, text, flat), fingerprints
        )
        if origin is not None and not self.is_replacing:
            self._mark(origin.account, self._fingerprint(request))
        return True

    def _pin(self, request: Request, fingerprints: list[bytes]) -> bool:
        # A copy, since leases are found by their request, and one object may be yielded twice.
        lease = self._pinned_lease(copy(request), fingerprints)
        if lease is not None:
            self.queue_pinned(lease)
        return lease is not None

    def _pinned_lease(self, request: Request, fingerprints: list[bytes]) -> Lease | None:
        origin = self.origin
        account: Account | None
        if origin is None:
            account = Account(NOWHERE)
        elif self.is_replacing:
            account = origin.account.same()
        else:
            account = origin.account.below(self._fingerprint(request))
        if account is None:
            return None
        if fingerprints:
            account = account.moved_to(number_of(fingerprints[0]))
        account.is_pinned = True
        account.fingerprints = fingerprints
        lease = self.new_lease(request, account)
        if origin is not None:
            origin.wait_for(lease)
        return lease

    def new_lease(self, request: Request | None, account: Account) -> Lease:
        lease = Lease(request, self)
        lease.account = account
        lease.is_rerun = account.has_marks
        return lease

    def read_lease(self, text: str, account: Account) -> Lease | None:
        """None if the spider's code has changed too much; the request then counts as failed."""
        try:
            return self.new_lease(self.codec.loads(text), account)
        except Exception as error:
            self.crawler.failures.record("code", error, where="a stored request")
            self.batch.failed[account.number] = describe(error)
            return None

    def read_time(self, text: str) -> float:
        """A stored request's ``not_before``. ``read_lease`` reports one that cannot be read."""
        try:
            return not_before(self.codec.loads(text))
        except Exception:
            return 0.0

    def lend_out(self, lease: Lease, slot: Slot) -> Request:
        assert lease.request is not None
        lease.is_rerun = lease.is_void or lease.account.has_marks
        self._unclaimed[lease.request] = lease
        self.slots.claim(lease.request, slot)
        return lease.request

    def done(self, request: Request, failure: Failure | None) -> None:
        lease = self.lent.get(request) or self._unclaimed.pop(request, None)
        if lease is not None:
            lease.failure = failure
            lease.end()

    # The ledger

    def lease_for(self, request: Request) -> Lease:
        lease = self._unclaimed.pop(request, None) or self._elsewhere.pop(request, None)
        if lease is None:  # A scheduler of the user's has made it, perhaps as a copy of ours.
            original = next((each for each in self._unclaimed if each.url == request.url), None)
            lease = self._unclaimed.pop(original) if original else self._pinned_lease(request, [])
            assert lease is not None
            lease.request = request
        self.lent[request] = lease
        return lease

    def accepted(self, request: Request) -> None:
        """A request that the scheduler keeps to itself is as good as pinned."""
        if self._was_added or self.origin is None:
            self._was_added = False
        elif request not in self._elsewhere:
            lease = self._pinned_lease(request, [])
            if lease is not None:
                lease.account.fingerprints = self.seen.take_new(request) or ()
                self._elsewhere[request] = lease

    def is_busy_elsewhere(self) -> bool:
        if not self.lent and (self._elsewhere or self._unclaimed):
            self._end_what_the_scheduler_dropped()
        return False

    def _end_what_the_scheduler_dropped(self) -> None:
        if not self.crawler.engine.scheduler.has_pending_requests():
            for leases in (self._elsewhere, self._unclaimed):
                while leases:
                    leases.popitem()[1].end()

    def repeats_request(self, lease: Lease, request: Request, replaces: bool) -> bool:
        if lease.is_void:
            return True  # Or the filter would take the next run's requests for duplicates.
        return not replaces and lease.account.take(self._fingerprint(request))

    def repeats_item(self, lease: Lease, number: int) -> bool:
        return bool(lease.account.take(b"item %d" % number))

    def item_passed(
        self, lease: Lease, number: int, item: Any, announce: Announce
    ) -> Deferred[Any] | None:
        held = HeldItem(b"item %d" % number)
        self.held_items += 1
        token = HeldItem.current.set(held)
        try:
            self.keep_item(lease, item)
            pending = announce(lease, item)
        finally:
            HeldItem.current.reset(token)
        if pending is None:
            self._hold(None, lease, held)
            return None
        return pending.addBoth(self._hold, lease, held)

    def keep_item(self, lease: Lease, item: Any) -> None:
        """For a store that keeps items itself, with ``hold_back``."""

    def item_dropped(self, lease: Lease, number: int) -> None:
        self._hold(None, lease, HeldItem(b"item %d" % number, has_passed=False))

    def rejected(self, lease: Lease, mark: bytes, reject: Any, keep: Callable[[Any], None]) -> None:
        if not lease.account.take(mark):
            held = HeldItem(mark, has_passed=False)
            held.writes.append((keep, reject, ()))
            self._hold(None, lease, held)

    def item_failed(self, lease: Lease, number: int) -> None:
        if self.checkpoints.stateful:
            self._mark(lease.account, b"failed %d" % number)

    def had_failed(self, lease: Lease, number: int) -> bool:
        return bool(lease.account.take(b"failed %d" % number))

    def _hold(self, _: object, lease: Lease, held: HeldItem) -> None:
        held.is_open = False
        lease.held.append(held)
        now = self.clock.seconds()
        is_overdue = now > self._holding.setdefault(lease, now + MAX_HOLD_SECONDS)
        if lease.request is None or len(lease.held) >= MAX_HELD_ITEMS or is_overdue:
            self.release(lease)

    def release(self, lease: Lease) -> None:
        """Write a lease's items so far, and add their marks to the same batch."""
        if self._holding.pop(lease, None) is not None:
            items = lease.held
            lease.held = []
            self.write_items(lease, items)

    def release_all(self) -> None:
        for lease in list(self._holding):
            self.release(lease)

    def write_items(self, lease: Lease, items: list[HeldItem]) -> None:
        for held in items:
            self._mark(lease.account, held.mark)
            self.held_items -= held.has_passed
            held.release()

    def ended(self, lease: Lease) -> None:
        self.lent.pop(lease.request, None)  # type: ignore[arg-type]
        self.release(lease)

    def settled(self, lease: Lease) -> None:
        account: Account = lease.account
        failure = lease.failure
        if account.is_pinned:
            if failure is None:
                self._settle_pinned(lease)
        elif account.number == START:
            self.settle_start(failure)
        elif failure is None:
            self.batch.forget_marks(account.number)
            self.batch.done.append(account.number)
        elif not failure.check(Unfinished):
            self.batch.failed[account.number] = describe(failure.value)

    def _settle_pinned(self, lease: Lease) -> None:
        account: Account = lease.account
        self.batch.seen += account.fingerprints
        if account.path and account.number != NOWHERE:
            self.batch.marks.setdefault(account.number, []).append(account.path)
        elif account.fingerprints and account.number == number_of(account.fingerprints[0]):
            self.batch.forget_marks(account.number)
            self.batch.closed.append(account.number)

    @abstractmethod
    def settle_start(self, failure: Failure | None) -> None: ...

    def _mark(self, account: Account, output: bytes) -> None:
        if account.number != NOWHERE:
            self.batch.outputs.setdefault(account.number, []).append(account.path + output)

    # Shared state

    def keep_fact(self, topic: str, key: str, value: Any) -> None:
        text = self.written(value, f"a {topic}")
        if text is not None:
            self.batch.facts[f"{topic} {key}"] = text

    def hear_fact(self, name: str, text: str) -> None:
        topic, _, key = name.partition(" ")
        self.crawler.shared.receive(topic, key, self.codec.loads(text), source=self.keep_fact)

    def written(self, value: Any, name: str) -> str | None:
        try:
            return self.codec.dumps(value)
        except Unstorable as cause:
            self._report_once(str(cause), f"The job cannot store {name}.")
            return None

    def _report_once(self, cause: str, example: str) -> None:
        if cause not in self._reported:
            self._reported.add(cause)
            logger.warning("%s %s", example, cause)
