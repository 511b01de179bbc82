"""Counts responses and items, and times the crawl."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from minicrawl import signals

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider
    from minicrawl.statscollectors import StatsCollector

__all__ = ["CoreStats"]


class CoreStats:
    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats
        self.start_time = datetime.now(UTC)

    @property
    def run_in_workers(self) -> bool:
        """To count where things happen. A subclass may do more than count."""
        return type(self) is CoreStats

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> CoreStats:
        extension = cls(crawler.stats)
        for name in (
            "spider_opened",
            "spider_closed",
            "item_scraped",
            "item_dropped",
            "response_received",
        ):
            crawler.signals.connect(getattr(extension, name), getattr(signals, name))
        return extension

    def spider_opened(self, spider: Spider) -> None:
        self.start_time = datetime.now(UTC)
        self.stats.set_value("start_time", self.start_time)

    def spider_closed(self, spider: Spider, reason: str) -> None:
        now = datetime.now(UTC)
        self.stats.set_value("elapsed_time_seconds", (now - self.start_time).total_seconds())
        self.stats.set_value("finish_time", now)
        self.stats.set_value("finish_reason", reason)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        self.stats.inc_value("item_scraped_count")

    def item_dropped(self, item: Any, spider: Spider, exception: Exception) -> None:
        self.stats.inc_value("item_dropped_count")
        self.stats.inc_value(f"item_dropped_reasons_count/{type(exception).__name__}")

    def response_received(self, spider: Spider) -> None:
        self.stats.inc_value("response_received_count")
