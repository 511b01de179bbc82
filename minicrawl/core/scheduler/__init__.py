"""The scheduler: refuses duplicates, keeps the rest in a store, and lends them to the engine."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from zope.interface import implementer

from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._components.loading import (
    build_from_crawler,
    load_component,
    load_object,
    qualified_name,
)
from minicrawl._components.refusals import Refused, refuse_given
from minicrawl.core.lease import Ledger
from minicrawl.core.scheduler.memory import MemoryStore
from minicrawl.core.scheduler.timetable import not_before
from minicrawl.dupefilters import BaseDupeFilter, RFPDupeFilter
from minicrawl.exceptions import ConfigurationError
from minicrawl.interfaces import ILendingScheduler

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["BaseScheduler", "Scheduler"]

logger = logging.getLogger(__name__)

# By the setting that chooses each. Paths, since the stores are built on the core.
JOB_STORES = {
    "JOB_STORE_URL": "minicrawl._jobs.redis.store.RedisStore",
    "JOBDIR": "minicrawl._jobs.sqlite.SqliteStore",
}

SchedulerT = TypeVar("SchedulerT", bound="Scheduler")


class BaseScheduler(ABC):
    """An optional base for a scheduler of your own. ``IScheduler`` describes the methods."""

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        """A subclass may have Scrapy's older ``from_settings`` in place of its own."""
        from_settings = getattr(cls, "from_settings", None)
        return from_settings(crawler.settings) if from_settings else cls()

    def open(self, spider: Spider) -> Any:
        return None

    def close(self, reason: str) -> Any:
        return None

    @abstractmethod
    def enqueue_request(self, request: Request) -> bool: ...

    @abstractmethod
    def next_request(self) -> Request | None: ...

    @abstractmethod
    def has_pending_requests(self) -> bool: ...


class Store(Protocol):
    """Where the waiting requests are. ``open`` and ``close`` may return a Deferred."""

    name: str

    def open(self) -> Any: ...
    def close(self, reason: str) -> Any: ...
    def __len__(self) -> int: ...
    def add(self, request: Request) -> bool: ...
    def lend(self) -> Request | None: ...
    def done(self, request: Request, failure: Failure | None) -> None: ...


def _build_store(crawler: ICrawler, dupefilter: BaseDupeFilter) -> Store:
    for setting, path in JOB_STORES.items():
        if crawler.settings[setting]:
            store: Store = load_object(path)(crawler, dupefilter)
            return store
    return MemoryStore(crawler)


class JobCheck:
    """Refuses a job that nothing would keep: its scheduler neither uses ours nor keeps one."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._unread = {setting for setting in JOB_STORES if crawler.settings[setting]}

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._crawler.settings._watch_reads() as read:
            yield
        self._unread -= read

    def verify(self, scheduler: object) -> None:
        if self._unread and type(self._crawler.ledger) is Ledger:
            setting = min(self._unread)
            raise ConfigurationError(
                f"{qualified_name(type(scheduler))}, the class of SCHEDULER, does not read "
                f"{setting}, so this crawl could not be resumed. Have it subclass Scheduler or "
                f"pass its requests on to one, or unset {setting}."
            )


@implementer(ILendingScheduler)
class Scheduler(BaseScheduler):
    def __init__(
        self,
        dupefilter: BaseDupeFilter,
        jobdir: Refused = None,
        dqclass: Refused = None,
        mqclass: Refused = None,
        logunser: bool = False,
        stats: Any = None,
        pqclass: Refused = None,
        crawler: Any = None,
    ) -> None:
        """A request that a job cannot store is reported, whatever ``logunser`` says."""
        advice = "Leave it out: JOBDIR and SCHEDULER_MEMORY_QUEUE choose the queues."
        refuse_given(advice, jobdir=jobdir, dqclass=dqclass, mqclass=mqclass, pqclass=pqclass)
        if crawler is None:
            raise TypeError("Scheduler needs crawler=. Build it with from_crawler().")
        self.df = dupefilter
        self.crawler: ICrawler = crawler
        self.stats = crawler.stats if stats is None else stats
        self.store = _build_store(crawler, dupefilter)
        self._enqueued = f"scheduler/enqueued/{self.store.name}"
        self._dequeued = f"scheduler/dequeued/{self.store.name}"

    @classmethod
    def from_crawler(cls: type[SchedulerT], crawler: ICrawler) -> SchedulerT:
        dupefilter = load_component(crawler.settings["DUPEFILTER_CLASS"], "DUPEFILTER_CLASS")
        return cls(build_from_crawler(dupefilter, crawler), crawler=crawler)

    @returns_deferred
    async def open(self, spider: Spider) -> None:
        self.spider = spider
        await to_deferred(self.store.open())
        await to_deferred(self.df.open())

    @returns_deferred
    async def close(self, reason: str) -> None:
        await to_deferred(self.store.close(reason))
        await to_deferred(self.df.close(reason))

    def __len__(self) -> int:
        return len(self.store)

    @cached_property
    def mqs(self) -> Sized:
        """With ``dqs``, Scrapy's queues in memory and on disk. They serve to count what waits."""
        return self.store if isinstance(self.store, MemoryStore) else ()

    @cached_property
    def dqs(self) -> Sized | None:
        return None if isinstance(self.store, MemoryStore) else self.store

    def has_pending_requests(self) -> bool:
        return len(self) > 0

    def enqueue_request(self, request: Request) -> bool:
        if request._meta and "not_before" in request._meta:
            not_before(request)  # A wrong value is refused before the filter remembers the page.
        if not request.dont_filter and self.df.request_seen(request):
            self.df.log(request, self.spider)
            return False
        if not self.store.add(request):
            return False
        self.stats.inc_value("scheduler/enqueued")
        self.stats.inc_value(self._enqueued)
        return True

    def enqueue_opaque(self, request: Any, fingerprint: bytes) -> bool:
        """For a worker's request that is still packed. A duplicate is for ``enqueue_request``."""
        assert isinstance(self.df, RFPDupeFilter) and isinstance(self.store, MemoryStore)
        seen = self.df.fingerprints
        size = len(seen)
        seen.add(fingerprint.hex())
        if len(seen) == size:
            return False
        self.store.frontier.push(request, request.slot, request.priority, request.is_start)
        self.stats.inc_value("scheduler/enqueued")
        self.stats.inc_value(self._enqueued)
        return True

    def next_request(self) -> Request | None:
        request = self.store.lend()
        if request is not None:
            self.stats.inc_value("scheduler/dequeued")
            self.stats.inc_value(self._dequeued)
        return request

    def request_done(self, request: Request, failure: Failure | None) -> None:
        self.store.done(request, failure)
