"""The store that keeps waiting requests in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minicrawl.core.scheduler.frontier import Frontier

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler


class MemoryStore:
    name = "memory"

    def __init__(self, crawler: ICrawler) -> None:
        self._slots = crawler.slots
        self.frontier: Frontier[Request] = Frontier(crawler)

    def __len__(self) -> int:
        return len(self.frontier)

    def open(self) -> None:
        """There is nothing to load."""

    def close(self, reason: str) -> None:
        """There is nothing to save."""

    def add(self, request: Request) -> bool:
        self.frontier.push_request(request, request)
        return True

    def lend(self) -> Request | None:
        turn = self.frontier.pop()
        if turn is None:
            return None
        self._slots.claim(*turn)
        return turn[0]

    def done(self, request: Request, failure: Failure | None) -> None:
        """Nothing outlives the process, so there is nothing to strike out."""
