"""The store that keeps waiting requests in memory."""

from __future__ import annotations

from collections.abc import Callable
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
        self._frontier: Frontier[Request] = Frontier(crawler)

    def __len__(self) -> int:
        return len(self._frontier)

    def open(self) -> None:
        """There is nothing to load."""

    def close(self, reason: str) -> None:
        """There is nothing to save."""

    def add(self, request: Request) -> bool:
        self._frontier.push_request(request, request)
        return True

    def loan_of(self, request: Request) -> None:
        """No request runs twice, so none needs books."""

    def lend_start(self, start: Callable[[None], None], stop: Callable[[], None]) -> None:
        start(None)

    def is_busy_elsewhere(self) -> bool:
        return False

    def lend(self) -> Request | None:
        if (turn := self._frontier.pop()) is None:
            return None
        self._slots.claim(*turn)
        return turn[0]

    def done(self, request: Request, failure: Failure | None) -> None:
        """Nothing outlives the process, so there is no loan to strike out."""
