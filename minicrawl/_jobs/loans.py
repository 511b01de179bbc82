"""The books of one lent request, which let it run twice and still give its output once.

Its items are held back until it is done, so a crash before that leaves none in the feed. Where
output has to be kept earlier, a *mark* is stored for it, and a second run skips what is marked:
for the requests that it leads to, and for items when they are many, or the rest are not wanted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from twisted.python.failure import Failure

from minicrawl._jobs.digests import DigestBag, digest
from minicrawl.core.quota import OverQuota

if TYPE_CHECKING:
    from minicrawl._jobs.store import JobStore
    from minicrawl.http import Request

START = 0  # The account of the spider's start, which is no stored request.
MAX_HELD_ITEMS = 1000
MAX_HOLD_SECONDS = 60


class Loan:
    """A request that cannot be stored has a loan too, on the account of the one that led to it."""

    def __init__(
        self, store: JobStore, request: Request | None, account: int, earlier: DigestBag | None
    ) -> None:
        self._store = store
        self.request = request
        self.account = account
        self.earlier = earlier  # the marks that former runs left
        self.failure: Failure | None = None
        self.is_being_replaced = False
        self.parent: Loan | None = None
        self._path = b""  # tells the loans of one account apart
        self._unsaved_fingerprints: list[bytes] = []
        self._open = 1  # itself, and its children that are kept in memory
        self._twins: Counter[bytes] | None = None
        self._held: list[tuple[int, Any]] = []
        self._hold_until = 0.0

    # What the engine and the scraper call

    @property
    def is_lost(self) -> bool:
        return self._store.has_lost(self)

    def offer(
        self, request: Request, enqueue: Callable[[Request], bool], replaces: bool = False
    ) -> bool:
        """Schedule a request that this one led to, or that takes its place as a retry does."""
        if self.is_lost:
            return False  # Or the filter would take the next run's requests for duplicates.
        if self.earlier and not replaces and self.earlier.take(self._mark_of(request)):
            return False
        self._store.origin, self.is_being_replaced = self, replaces
        try:
            return enqueue(request)
        finally:
            self._store.origin = None

    def has_item(self, number: int) -> bool:
        return self.earlier is not None and self.earlier.take(self._mark(b"item %d" % number))

    def keep_item(self, number: int, item: Any) -> None:
        """An item has left the pipelines. None stands for one that they dropped."""
        now = self._store.clock.seconds()
        if not self._held:
            self._hold_until = now + MAX_HOLD_SECONDS
        if self._store.keeps_items:
            with suppress(Exception):
                item = deepcopy(item)  # Spiders refill an item that they have yielded.
        self._held.append((number, item))
        self._store.held_items += item is not None
        if self.request is None or len(self._held) >= MAX_HELD_ITEMS or now > self._hold_until:
            self._release_items()

    def finish(self, failure: Failure | None) -> None:
        self._release_items()
        self._close_one(failure)

    # What the store calls

    def note_child(self, request: Request) -> None:
        self._store.mark(self.account, self._mark_of(request))

    def adopt(self, request: Request, fingerprints: list[bytes]) -> Loan | None:
        """Stay open until a request that lives in memory is done. None if it already was."""
        path = self._path
        if not self.is_being_replaced:
            mark, self._twins = self._mark_of(request), self._twins or Counter()
            path = digest(mark + b"%d" % self._twins[mark])
            self._twins[mark] += 1
            if self.earlier and self.earlier.take(path):
                return None
        child = Loan(self._store, request, self.account, self.earlier)
        child.parent, child._path, child._unsaved_fingerprints = self, path, fingerprints
        self._open += 1
        return child

    def _mark(self, what: bytes) -> bytes:
        return digest(self._path + what)

    def _mark_of(self, request: Request) -> bytes:
        return self._mark(self._store.fingerprint(request))

    def _release_items(self) -> None:
        held, self._held = self._held, []
        for number, item in held:
            self._store.mark(self.account, self._mark(b"item %d" % number))
            if item is not None:
                self._store.held_items -= 1
                self._store.write_item(self, item)

    def _close_one(self, failure: Failure | None) -> None:
        loan = self
        while True:  # Not by recursion, since the chain of parents may be thousands of pages long.
            if failure is not None and (loan.failure is None or failure.check(OverQuota)):
                loan.failure = failure
            loan._open -= 1
            if loan._open:
                return
            if loan.parent is None:
                self._store.settle(loan)
                return
            if loan.failure is None:
                self._store.batch.seen += loan._unsaved_fingerprints
                if loan._path:
                    self._store.mark(loan.account, loan._path)
            loan, failure = loan.parent, loan.failure
