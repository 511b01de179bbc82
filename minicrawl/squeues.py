"""The order of waiting requests that have the same priority, for SCHEDULER_MEMORY_QUEUE."""

from __future__ import annotations

from collections import deque
from typing import Any

__all__ = ["FifoMemoryQueue", "LifoMemoryQueue"]


class LifoMemoryQueue(list[Any]):
    """Newest first, so that a crawl goes deep."""

    push = list.append


class FifoMemoryQueue(deque[Any]):
    """Oldest first, so that a crawl goes wide."""

    push = deque.append
    pop = deque.popleft
