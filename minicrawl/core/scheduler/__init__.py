"""The scheduler: refuses duplicates, keeps the rest in a store, and lends them to the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, TypeVar

from zope.interface import implementer

from minicrawl.core.scheduler.memory import MemoryStore
from minicrawl.interfaces import ILendingScheduler
from minicrawl.loading import build_from_crawler, load_component

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.crawler import Crawler
    from minicrawl.dupefilters import BaseDupeFilter
    from minicrawl.http import Request
    from minicrawl.spiders import Spider

__all__ = ["BaseScheduler", "Scheduler"]

SchedulerT = TypeVar("SchedulerT", bound="Scheduler")


class BaseScheduler(ABC):
    """An optional base for a scheduler of your own. ``IScheduler`` describes the methods."""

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


@implementer(ILendingScheduler)
class Scheduler(BaseScheduler):
    def __init__(self, dupefilter: BaseDupeFilter, *, crawler: Crawler) -> None:
        self.df = dupefilter
        self.crawler = crawler
        self.stats = crawler.stats
        self.store = MemoryStore(crawler)
        self._enqueued = f"scheduler/enqueued/{self.store.name}"
        self._dequeued = f"scheduler/dequeued/{self.store.name}"

    @classmethod
    def from_crawler(cls: type[SchedulerT], crawler: Crawler) -> SchedulerT:
        dupefilter = load_component(crawler.settings["DUPEFILTER_CLASS"], "DUPEFILTER_CLASS")
        return cls(build_from_crawler(dupefilter, crawler), crawler=crawler)

    def open(self, spider: Spider) -> Any:
        self.spider = spider
        return self.df.open()

    def close(self, reason: str) -> Any:
        return self.df.close(reason)

    def __len__(self) -> int:
        return len(self.store)

    def has_pending_requests(self) -> bool:
        return len(self) > 0

    def enqueue_request(self, request: Request) -> bool:
        if not request.dont_filter and self.df.request_seen(request):
            self.df.log(request, self.spider)
            return False
        self.store.add(request)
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
