"""In the parent: a lease on its way through the workers, and its items on their way in."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from twisted.python.failure import Failure

from minicrawl._log.failures import WorkerError
from minicrawl._workers.relay import LentRequest
from minicrawl._workers.serialization import unpack
from minicrawl.core.quota import OverQuota
from minicrawl.http import Request

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease

Page = tuple[Any, Any] | None  # the URL and the status, or the whole response, packed
# Its number, its data, and the fields left out; or None for those, if the data is its feed's line.
PackedItem = tuple[int, bytes, list[str] | None]


class Offer(NamedTuple):
    """A request, as a worker gives it to the parent."""

    data: bytes  # of a stand-in, if it is pinned
    home: int | None  # the number under which the worker keeps a pinned request
    fingerprint: bytes
    twin: int  # how many with that fingerprint the same run gave before it
    # All that the built-in scheduler reads, if that is enough for it.
    summary: tuple[str, str, int, bool] | None


class Ending(NamedTuple):
    """How a run has ended."""

    page: Page = None
    size: int = 0
    items: list[PackedItem] = []  # those that it has not sent yet
    outcome: str | None = None
    landing: tuple[str, str] | None = None
    was_run: bool = True
    cause: str | None = None  # of a failure
    is_unfinished: bool = False


class OpaqueRequest:
    """What a parent queues when nothing in it would look inside."""

    __slots__ = ("data", "is_start", "priority", "slot", "url")

    def __init__(self, data: bytes, url: str, slot: str, priority: int, is_start: bool) -> None:
        self.data = data
        self.url = url
        self.slot = slot
        self.priority = priority
        self.is_start = is_start


class Pin:
    """The callback of a stand-in for a request that cannot leave its worker.

    If that worker dies, the request is made anew by running ``origin`` again: the assignment that
    led to it, or the packed request that it replaced.
    """

    def __init__(self, worker: Any, number: int, origin: Assignment | bytes | None) -> None:
        self.worker = worker
        self.number = number
        self.origin = origin
        self.waiting: Assignment | None = None
        self.first_url = ""  # before any redirect
        self.is_remade = False  # The worker has it as it was at first.

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise WorkerError("This request runs only in the worker that made it.")

    @property
    def is_at_home(self) -> bool:
        return self.worker is not None and self.worker.is_alive


class Assignment:
    deaths = 0
    runs = 0
    is_out = False  # with a worker, or waiting for one
    is_over = False  # Its lease has ended, or will once its items are in.
    is_catching_up = False  # It was made anew, and has yet to be redirected to where it was.
    is_fetching = False
    successor: Offer | None = None  # its retry or redirect
    _view: Request | None = None
    _arrivals: deque[tuple[Iterator[PackedItem], Callable[[], None]]] | None = None

    def __init__(self, lease: Lease, payload: bytes | Pin, slot: str) -> None:
        self.lease = lease
        self.payload = payload
        self.slot = slot
        self.pins: dict[Hashable, Pin] = {}  # by their marks

    def view(self, latest: LentRequest | None = None) -> Request:
        """Its request, as one object for all the parent's receivers, who may use it as a key."""
        if self._view is None:
            request: Any = self.lease.request
            self._view = unpack(request.data) if type(request) is OpaqueRequest else request
        if latest is not None:
            copy = unpack(latest.data)
            self._view.meta.update(copy.meta)
            self._view.headers.update(copy.headers)
        return self._view

    def take_items(
        self, items: list[PackedItem], take: Callable[..., Any], then: Callable[[], None]
    ) -> None:
        """Hand them to ``take`` in order, after any that came earlier, and then call ``then``."""
        if self._arrivals is None:
            self._arrivals = deque()
        self._arrivals.append((iter(items), then))
        if len(self._arrivals) == 1:
            self._take_arrivals(None, take)

    def _take_arrivals(self, _: None, take: Callable[..., Any]) -> None:
        while self._arrivals:
            items, then = self._arrivals[0]
            try:
                for packed in items:
                    wait = take(self.lease, *packed)
                    if wait is not None:
                        wait.addCallback(self._take_arrivals, take)
                        return
            except OverQuota:
                self.lease.fail(Failure())
            self._arrivals.popleft()
            then()
