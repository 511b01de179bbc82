"""Where a feed attaches that takes rows while the crawl runs, and not a finished file."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from twisted.internet.defer import Deferred

from minicrawl.extensions.feedexport.working import WorkingSlot

Refuse = Callable[[Any, BaseException, str | None], None]  # an item, why, and its page
Fail = Callable[[Exception], None]


class RowSlot(WorkingSlot, ABC):
    """Its working file is a queue. A row may be refused long after it was exported."""

    url: str | None = None  # The page of the item that is being exported.

    @abstractmethod
    async def connect(self, refuse: Refuse, fail: Fail) -> None:
        """Called after ``open``. Raises ConfigurationError for what will not work."""

    @property
    @abstractmethod
    def is_cut_short(self) -> bool:
        """Whether the crawl has ended too early for these rows to replace any."""

    @abstractmethod
    def wait_for_room(self) -> Deferred[None] | None:
        """A Deferred, if the crawl is too far ahead."""

    @abstractmethod
    def checkpoint_taken(self) -> None:
        """A job is about to store all that has been flushed."""

    @abstractmethod
    def checkpoint_committed(self) -> None:
        """The job has stored it, so those rows will never be scraped again."""

    @abstractmethod
    def delivery(self) -> Callable[[], None] | None:
        """What blocks until the flushed rows have arrived, for a job that keeps no feeds."""
