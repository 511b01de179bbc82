"""Keeps connections for reuse, and the number of open ones under a cap."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Protocol
from weakref import WeakSet

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime

# Routers forget a silent connection without telling either end.
IDLE_SECONDS = 120
# There the reactor can watch only 512 sockets. The rest are for its own, Redis and the user's.
MOST_ON_WINDOWS = 400

_windows_pools: WeakSet[Pool] = WeakSet()


class Poolable(Protocol):
    @property
    def pool_key(self) -> Hashable:
        """Connections with equal keys can stand in for one another."""

    def close(self) -> None: ...


class Pool:
    """A place is held from before a connection is dialled until its socket has closed.

    On Windows, the pools of all the crawls in a process also share one cap.
    """

    def __init__(self, capacity: int, clock: IReactorTime) -> None:
        self._capacity = capacity
        self._seconds = clock.seconds
        self._held = 0
        self._idle_since: OrderedDict[Poolable, float] = OrderedDict()
        self._idle: dict[Hashable, list[Poolable]] = {}
        self._waiting: OrderedDict[Deferred[None], None] = OrderedDict()
        self._closing: list[Deferred[None]] = []
        self._granting = False
        self._shares_cap = sys.platform == "win32"
        if self._shares_cap:
            _windows_pools.add(self)

    def take(self, key: Hashable) -> Any:
        """The connection with this key that was used last, if one is idle."""
        while idle := self._idle.get(key):
            connection = idle.pop()
            if not idle:
                del self._idle[key]
            if self._seconds() - self._idle_since.pop(connection) < IDLE_SECONDS:
                return connection
            connection.close()
        return None

    def keep(self, connection: Poolable) -> None:
        if self._waiting or (self._shares_cap and _is_shared_place_wanted()):
            connection.close()
        else:
            self._idle_since[connection] = self._seconds()
            self._idle.setdefault(connection.pool_key, []).append(connection)

    def withdraw(self, connection: Poolable) -> None:
        if self._idle_since.pop(connection, None) is not None:
            idle = self._idle[connection.pool_key]
            idle.remove(connection)
            if not idle:
                del self._idle[connection.pool_key]

    def is_crowded(self) -> bool:
        """Whether a place is wanted that only a busy connection can give up."""
        is_wanted = bool(self._waiting) or (self._shares_cap and _is_shared_place_wanted())
        return is_wanted and not self._idle_since

    def reserve(self) -> Deferred[None]:
        """Wait for a place. At the cap, the connection that has been idle longest makes way."""
        if not self._waiting and self._has_room():
            self._held += 1
            return succeed(None)
        place: Deferred[None] = Deferred(self._waiting.pop)
        self._waiting[place] = None
        if self._idle_since:
            self._close_oldest()
        elif self._shares_cap and self._held < self._capacity:
            idlest = max(_windows_pools, key=lambda pool: len(pool._idle_since))
            if idlest._idle_since:
                idlest._close_oldest()
        return place

    def release(self) -> None:
        self._held -= 1
        if self._shares_cap:
            # The crawl with the fewest goes first, so that a busy one starves no other.
            for pool in sorted(_windows_pools, key=lambda pool: pool._held):
                pool._grant_places()
        else:
            self._grant_places()

    def _has_room(self) -> bool:
        if self._shares_cap and sum(pool._held for pool in _windows_pools) >= MOST_ON_WINDOWS:
            return False
        return self._held < self._capacity

    def _grant_places(self) -> None:
        if self._granting:
            return  # A dial that fails at once comes back here; the loop below goes on for it.
        self._granting = True
        while self._waiting and self._has_room():
            self._held += 1
            self._waiting.popitem(last=False)[0].callback(None)
        self._granting = False
        while self._closing and not self._held:
            self._closing.pop().callback(None)

    def lost(self, connection: Poolable) -> None:
        self.withdraw(connection)
        self.release()

    def close(self) -> Deferred[None]:
        """Close the idle connections. Fires when no socket is left."""
        while self._idle_since:
            self._close_oldest()
        if not self._held:
            return succeed(None)
        self._closing.append(Deferred())
        return self._closing[-1]

    def _close_oldest(self) -> None:
        connection = next(iter(self._idle_since))
        self.withdraw(connection)
        connection.close()


def _is_shared_place_wanted() -> bool:
    return any(pool._waiting and pool._held < pool._capacity for pool in _windows_pools)
