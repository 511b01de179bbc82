"""A queue for each host, and the choice of whose turn it is."""

from __future__ import annotations

from heapq import heapify, heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from minicrawl._components.loading import load_component
from minicrawl.core.scheduler.timetable import Timetable, not_before
from minicrawl.core.slots import Slot
from minicrawl.squeues import FifoMemoryQueue

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

T = TypeVar("T")
Rank = tuple[int, bool]  # Lower goes first: the negated priority, and whether a start request.
Ticket = tuple[int, int, int, str]  # The negated priority, requests lent, arrival, slot key.


class _HostQueue:
    __slots__ = ("lanes", "ranks", "ticket")

    def __init__(self) -> None:
        self.lanes: dict[Rank, Any] = {}
        self.ranks: list[Rank] = []
        self.ticket: Ticket | None = None


class Frontier(Generic[T]):
    """Of the hosts that are ready, the highest priority goes first, then the least busy.

    A host that is not ready has no ticket, and so costs nothing until its slot calls back.
    """

    def __init__(self, crawler: ICrawler) -> None:
        self._slots = crawler.slots
        self._clock = crawler.clock
        self._timetable = Timetable(crawler, self._release)
        setting = "SCHEDULER_MEMORY_QUEUE"
        self._make_lane = load_component(crawler.settings[setting], setting)
        self._hosts: dict[str, _HostQueue] = {}
        self._tickets: list[Ticket] = []  # A heap. A ticket that its host no longer holds is void.
        self._arrivals = count()
        self._size = 0
        self._slots.watchers.append(self._issue_ticket)

    def __len__(self) -> int:
        return self._size

    def push_request(self, entry: T, request: Request) -> None:
        meta = request.meta
        is_start = bool(meta.get("is_start_request"))
        key = self._slots.key_of(request)
        if "not_before" in meta:
            self.push_at(not_before(request), entry, key, request.priority, is_start)
        else:
            self.push(entry, key, request.priority, is_start)

    def push_at(self, time: float, entry: T, key: str, priority: int, is_start: bool) -> None:
        """Until that time it counts as waiting, but is in no host's queue."""
        if time > self._clock.seconds():
            self._timetable.hold(time, entry, key, priority, is_start)
            self._size += 1
        else:
            self.push(entry, key, priority, is_start)

    def _release(self, entry: T, key: str, priority: int, is_start: bool) -> None:
        self._size -= 1
        self.push(entry, key, priority, is_start)

    def push(self, entry: T, key: str, priority: int, is_start: bool) -> None:
        host = self._hosts.get(key)
        if host is None:
            host = self._hosts[key] = _HostQueue()
        rank = (-priority, is_start)
        lane = host.lanes.get(rank)
        if lane is None:
            lane = host.lanes[rank] = FifoMemoryQueue() if is_start else self._make_lane()
            heappush(host.ranks, rank)
            self._issue_ticket(key)
        lane.push(entry)
        self._size += 1

    def pop(self) -> tuple[T, Slot] | None:
        """The next entry and its slot, which the caller then claims."""
        while self._tickets:
            ticket = heappop(self._tickets)
            key = ticket[-1]
            host = self._hosts.get(key)
            if host is None or host.ticket is not ticket:
                continue
            host.ticket = None
            slot = self._slots.slot(key)
            if self._slots.admits(slot):
                return self._take(host, slot), slot
        return None

    def _take(self, host: _HostQueue, slot: Slot) -> T:
        lane = host.lanes[host.ranks[0]]
        entry: T = lane.pop()
        self._size -= 1
        if not lane:
            del host.lanes[heappop(host.ranks)]
        if host.ranks:
            self._issue_ticket(slot.key, about_to_lend=1)
        else:
            del self._hosts[slot.key]
        return entry

    def _issue_ticket(self, key: str, about_to_lend: int = 0) -> None:
        host = self._hosts.get(key)
        if host is None:
            return
        slot = self._slots.get(key)
        lent = about_to_lend + (slot.lent if slot else 0)
        host.ticket = (host.ranks[0][0], lent, next(self._arrivals), key)
        heappush(self._tickets, host.ticket)
        if len(self._tickets) > 2 * len(self._hosts) + 16:
            self._tickets = [each.ticket for each in self._hosts.values() if each.ticket]
            heapify(self._tickets)
