"""The lease: all that a crawl knows of one request, from when it is lent until it is settled.

Theory of operation
-------------------
The scheduler lends a request, and the engine gets a lease for it from the crawl's *ledger*. An
executor runs it. The spider's start has a lease too, with no request.

    lent --> downloaded --> ended --> settled

A lease *ends* when its callback has returned and its items have left the pipelines. It is
*settled* when the pinned requests that it led to are settled too. A *pinned* request is one that
lives only in memory, so after a crash nothing but another run of its origin can bring it back.

What always holds:

- A lease ends once and is settled once, however many times its request was run.
- A request may be run again, after a kill or in place of a dead worker. Each output is known by a
  *mark*: a request by its fingerprint, an item by its position. No mark is let through twice.
- What cannot be taken back, such as a line in a feed, is *held* until its mark can be stored too.
- A lease that ends with ``Unfinished`` was not done and has not failed. A job lends it again.

What may go wrong: a page that gives its items in another order on the second run. That matters
only if some were let through before the first run broke off, so they are held as long as can be.

In a plain crawl nothing runs twice, and the ledger is the one below, which keeps nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from twisted.internet.defer import Deferred

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.http import Request, Response


class Unfinished(Exception):
    """The request was not run to its end, through no fault of its own."""


class Lease:
    # Defaults on the class, since a lease is made for each request.
    result: Response | Failure | None = None
    failure: Failure | None = None  # why the callback did not run, or did not end well
    origin: Lease | None = None  # of a pinned request: the lease that waits for this one
    account: Any = None  # where the ledger keeps it
    is_rerun = False  # An earlier run left marks, so the ledger is asked about each output.
    is_void = False  # It has gone back to the queue, though it still runs here.
    outcome: str | None = None  # as ``figures`` counts it
    landing: tuple[str, str] | None = None  # of a redirect: where it ended, and where it began
    was_run = True
    has_ended = False
    has_stand_in = False  # Its errback has sent a request in its place.
    is_for_errback = False
    is_handled = False  # The errback has taken its failure, and nothing has failed since.
    requests = 0
    items = 0
    invalid_outputs = 0
    open_items = 0  # in the pipelines
    _unsettled = 1  # itself, and the pinned requests that it led to
    _marks: set[Hashable] | None = None
    _waiter: Deferred[None] | None = None

    def __init__(self, request: Request | None, ledger: Ledger) -> None:
        self.request = request
        self.ledger = ledger
        self.held: list[Any] = []

    @property
    def url(self) -> str | None:
        return None if self.request is None else self.request.url

    @property
    def has_given_output(self) -> bool:
        return self._marks is not None

    def gives_first(self, mark: Hashable) -> bool:
        """For an executor that may run it twice: whether no run has given this output yet."""
        if self._marks is None:
            self._marks = set()
        elif mark in self._marks:
            return False
        self._marks.add(mark)
        return True

    def fail(self, failure: Failure) -> None:
        self.is_handled = False
        if self.failure is None or not self.failure.check(Unfinished):
            self.failure = failure
        if self.outcome != "ok" and failure.check(Unfinished):
            self.outcome = None

    def note_errback_request(self, new: Request) -> None:
        """It stands in for the one that failed, unless it is its duplicate or a page beside it."""
        old = self.request
        assert old is not None
        if new.url == old.url:
            self.has_stand_in |= new.dont_filter or new.body != old.body
        else:
            self.has_stand_in |= _without_numbers(new.url) != _without_numbers(old.url)

    def give_back(self, failure: Failure) -> None:
        self.was_run = False
        self.fail(failure)

    def wait_for(self, pinned: Lease) -> None:
        pinned.origin = self
        self._unsettled += 1

    # Items in the pipelines

    def when_an_item_leaves(self) -> Deferred[None]:
        self._waiter = Deferred()
        return self._waiter

    def when_items_have_left(self, _: object = None) -> Deferred[None] | None:
        if not self.open_items:
            return None
        return self.when_an_item_leaves().addCallback(self.when_items_have_left)

    def item_left(self) -> None:
        self.open_items -= 1
        waiter = self._waiter
        if waiter is not None:
            self._waiter = None
            waiter.callback(None)

    # The end

    def end(self) -> None:
        if self.has_ended:
            return
        self.has_ended = True
        if self.is_handled and self.has_stand_in:
            self.failure = None
            self.outcome = None
        self.ledger.ended(self)
        self.result = None  # A lease may be kept for as long as its pinned requests wait.
        lease: Lease | None = self
        while lease is not None:  # Not by recursion: the chain may be thousands of pages long.
            lease._unsettled -= 1
            if lease._unsettled:
                return
            lease.ledger.settled(lease)
            if lease.origin is not None and lease.failure is not None:
                lease.origin.fail(lease.failure)
            lease = lease.origin


def _without_numbers(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.netloc, re.sub(r"\d+", "", f"{parts.path}?{parts.query}")


# Tells the crawl that an item is scraped. Returns a Deferred if a receiver is still at work.
Announce = Callable[[Lease, Any], "Deferred[Any] | None"]


class Ledger:
    """Whoever answers for the lent requests: nobody, a job, or a worker's parent.

    It is ``crawler.ledger``, and not a part of the scheduler, so that a scheduler of the user's
    has nothing to pass on but its documented methods.
    """

    # While the engine is in ``enqueue_request``: whose output the request is, and whether it
    # takes the place of that lease's request, as a retry or a redirect does.
    origin: Lease | None = None
    is_replacing = False

    def begin(self) -> Any:
        """Every component is open. May return a Deferred."""

    def flush(self) -> Any:
        """No lease is out, and the pipelines are about to close. May return a Deferred."""

    def lend_start(self, start: Callable[[Lease], None], stop: Callable[[], None]) -> None:
        """Call ``start`` now, or whenever the spider's start falls to this process."""
        start(Lease(None, self))

    def lease_for(self, request: Request) -> Lease:
        return Lease(request, self)

    def is_busy_elsewhere(self) -> bool:
        """Whether other processes have work, which may lead to more."""
        return False

    def paused(self, is_paused: bool) -> None:
        """The engine was told to pause, or to carry on."""

    def closing(self, reason: str) -> None:
        """The engine was told to close."""

    # The way of one lease

    def downloaded(self, lease: Lease) -> None:
        """Its place at the host is free, and its callback comes next."""

    def repeats_request(self, lease: Lease, request: Request, replaces: bool) -> bool:
        return False

    def repeats_item(self, lease: Lease, number: int) -> bool:
        return False

    def accepted(self, request: Request) -> None:
        """The scheduler has taken a request, which came of ``origin``."""

    def item_passed(
        self, lease: Lease, number: int, item: Any, announce: Announce
    ) -> Deferred[Any] | None:
        return announce(lease, item)

    def item_dropped(self, lease: Lease, number: int) -> None:
        """A pipeline has dropped it, which is as final as passing it."""

    def rejected(self, lease: Lease, mark: bytes, reject: Any, keep: Callable[[Any], None]) -> None:
        """For ``--rejects``: call ``keep`` with it, unless another run has given that mark."""
        keep(reject)

    def item_failed(self, lease: Lease, number: int) -> None:
        """A pipeline has raised, so another run may give the item again."""

    def had_failed(self, lease: Lease, number: int) -> bool:
        return False

    def ended(self, lease: Lease) -> None:
        """It will give no more output."""

    def settled(self, lease: Lease) -> None:
        """Its ``failure`` is final."""
