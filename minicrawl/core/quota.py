"""Keeps CLOSESPIDER_ITEMCOUNT exact, though pipelines may be slow and may drop items."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from twisted.internet.defer import Deferred, fail, succeed

from minicrawl.core.lease import Unfinished


class OverQuota(Unfinished):
    """Enough items have been scraped, so this one does not enter the pipelines."""


class ItemQuota:
    """Lets no more items into the pipelines than could still be wanted."""

    def __init__(self, limit: int, when_met: Callable[[], object]) -> None:
        self._wanted = limit
        self._when_met = when_met
        self._inside = 0
        self._waiting: deque[Deferred[None]] = deque()

    @property
    def is_met(self) -> bool:
        return not self._wanted

    def enter(self) -> Deferred[None]:
        if self.is_met:
            return fail(OverQuota())
        if self._inside < self._wanted:
            self._inside += 1
            return succeed(None)
        self._waiting.append(Deferred())
        return self._waiting[-1]

    def leave(self, was_scraped: bool) -> None:
        self._inside -= 1
        self._wanted -= was_scraped
        if self.is_met:
            self._when_met()
        while self._waiting and (self.is_met or self._inside < self._wanted):
            self.enter().chainDeferred(self._waiting.popleft())
