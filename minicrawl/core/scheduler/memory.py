"""The store that keeps waiting requests in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minicrawl.core.scheduler.frontier import Frontier
from minicrawl.loading import load_component

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.crawler import Crawler
    from minicrawl.http import Request


class MemoryStore:
    name = "memory"

    def __init__(self, crawler: Crawler) -> None:
        lane = load_component(crawler.settings["SCHEDULER_MEMORY_QUEUE"], "SCHEDULER_MEMORY_QUEUE")
        self._slots = crawler.slots
        self._frontier: Frontier[Request] = Frontier(self._slots, lane)

    def __len__(self) -> int:
        return len(self._frontier)

    def add(self, request: Request) -> None:
        is_start = bool(request.meta.get("is_start_request"))
        self._frontier.push(request, self._slots.key_of(request), request.priority, is_start)

    def lend(self) -> Request | None:
        if (turn := self._frontier.pop()) is None:
            return None
        self._slots.claim(*turn)
        return turn[0]

    def done(self, request: Request, failure: Failure | None) -> None:
        """Nothing outlives the process, so there is no loan to strike out."""
