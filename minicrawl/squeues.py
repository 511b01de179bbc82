"""The order of waiting requests that have the same priority, for SCHEDULER_MEMORY_QUEUE."""

from __future__ import annotations

from collections import deque
from typing import Any, Self

__all__ = ["FifoMemoryQueue", "LifoMemoryQueue"]


class _Queue:
    @classmethod
    def from_crawler(cls, crawler: Any, *args: Any, **kwargs: Any) -> Self:
        return cls()


class LifoMemoryQueue(list[Any], _Queue):
    """Newest first, so that a crawl goes deep."""

    push = list.append

    def peek(self) -> Any:
        return self[-1] if self else None


class FifoMemoryQueue(deque[Any], _Queue):
    """Oldest first, so that a crawl goes wide."""

    push = deque.append
    pop = deque.popleft  # type: ignore[assignment]

    def peek(self) -> Any:
        return self[0] if self else None
