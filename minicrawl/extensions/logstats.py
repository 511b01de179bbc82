"""Logs the progress of a crawl every LOGSTATS_INTERVAL seconds."""

from __future__ import annotations

import logging
from collections.abc import Sized
from typing import TYPE_CHECKING

from twisted.internet.task import LoopingCall

from minicrawl import signals
from minicrawl.exceptions import NotConfigured

if TYPE_CHECKING:
    from minicrawl.core.slots import Slot
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider
    from minicrawl.statscollectors import StatsCollector

__all__ = ["LogStats"]

logger = logging.getLogger(__name__)


def queue_length(crawler: ICrawler) -> int | None:
    """None in a worker, and if the scheduler, being the user's own, does not tell."""
    if crawler.is_worker:
        return None
    scheduler = getattr(crawler.engine, "scheduler", None)
    return len(scheduler) if isinstance(scheduler, Sized) else None


def failure_count(crawler: ICrawler) -> int:
    counts = crawler.failures.counts
    return counts.total() - counts["drop"]


def sleeping_hosts(crawler: ICrawler) -> list[Slot]:
    now = crawler.clock.seconds()
    return [slot for slot in crawler.slots.values() if slot.ready_at > now]


class LogStats:
    run_once = True

    def __init__(self, stats: StatsCollector, interval: float = 60.0) -> None:
        self.stats = stats
        self.interval = interval
        self.multiplier = 60 / interval
        self.task = LoopingCall(self.log)
        self._crawler: ICrawler | None = None
        self.pagesprev = self.itemsprev = 0
        self._opened_at = 0.0

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> LogStats:
        interval = crawler.settings.getfloat("LOGSTATS_INTERVAL")
        if interval <= 0:
            raise NotConfigured
        extension = cls(crawler.stats, interval)
        extension._crawler, extension.task.clock = crawler, crawler.clock
        crawler.signals.connect(extension.spider_opened, signals.spider_opened)
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        return extension

    def spider_opened(self, spider: Spider) -> None:
        self._opened_at = self.task.clock.seconds()
        self.pagesprev, self.itemsprev = self._counts()
        self.task.a = (spider,)
        self.task.start(self.interval, now=False)

    def calculate_stats(self) -> None:
        """The totals, and their rates a minute since the last call."""
        self.pages, self.items = self._counts()
        self.prate = (self.pages - self.pagesprev) * self.multiplier
        self.irate = (self.items - self.itemsprev) * self.multiplier
        self.pagesprev, self.itemsprev = self.pages, self.items

    def log(self, spider: Spider) -> None:
        self.calculate_stats()
        state = self._state()
        logger.info(
            "%d pages (%d a minute), %d items (%d a minute)%s",
            *(self.pages, self.prate, self.items, self.irate),
            "".join(f", {count} {name}" for name, count in state.items() if count),
            extra={"progress": {"pages": self.pages, "items": self.items, **state}},
        )

    def _state(self) -> dict[str, int | None]:
        if (crawler := self._crawler) is None:
            return {}
        return {
            "queued": queue_length(crawler),
            "failed": failure_count(crawler),
            "asleep": len(sleeping_hosts(crawler)),
        }

    def spider_closed(self, spider: Spider, reason: str) -> None:
        if not self.task.running:
            return
        self.task.stop()
        for name, rate in zip(
            ("responses", "items"), self.calculate_final_stats(spider), strict=True
        ):
            self.stats.set_value(f"{name}_per_minute", rate)

    def calculate_final_stats(self, spider: Spider) -> tuple[float | None, ...]:
        """Pages and items a minute, over the whole crawl."""
        minutes = (self.task.clock.seconds() - self._opened_at) / 60
        return tuple(count / minutes if minutes else None for count in self._counts())

    def _counts(self) -> tuple[int, int]:
        value = self.stats.get_value
        return value("response_received_count", 0), value("item_scraped_count", 0)
