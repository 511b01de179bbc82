"""The counters of a crawl."""

from __future__ import annotations

import inspect
import logging
from datetime import date, timedelta
from pprint import pformat
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["DummyStatsCollector", "MemoryStatsCollector", "StatsCollector"]

logger = logging.getLogger(__name__)


def _for_json(value: Any) -> Any:
    """The log would give these as Python prints them."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value


class StatsCollector:
    """Named values. A crawler has one spider, so the ``spider`` arguments change nothing."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._stats: dict[str, Any] = {}

    def get_value(self, key: str, default: Any = None, spider: Any = None) -> Any:
        return self._stats.get(key, default)

    def get_stats(self, spider: Any = None) -> dict[str, Any]:
        return self._stats

    def set_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._stats[key] = value

    def set_stats(self, stats: dict[str, Any], spider: Any = None) -> None:
        self._stats = stats

    def inc_value(self, key: str, count: Any = 1, start: Any = 0, spider: Any = None) -> None:
        self._stats[key] = self._stats.get(key, start) + count

    def max_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._stats[key] = max(self._stats.get(key, value), value)

    def min_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._stats[key] = min(self._stats.get(key, value), value)

    def clear_stats(self, spider: Any = None) -> None:
        self._stats.clear()

    def open_spider(self, spider: Any = None) -> None:
        """Called when the crawl starts."""

    def close_spider(self, spider: Any = None, reason: str | None = None) -> None:
        if self._crawler.settings.getbool("STATS_DUMP"):
            stats = self.get_stats()
            values = {name: _for_json(value) for name, value in stats.items()}
            extra = {"spider": spider or self._crawler.spider, "stats": values}
            logger.info("Stats:\n%s", pformat(stats), extra=extra)
        if persist := getattr(self, "_persist_stats", None):
            # A subclass's hook, in either dialect: (stats, spider), or nothing.
            wanted = len(inspect.signature(persist).parameters)
            persist(*(self._stats, spider or self._crawler.spider)[:wanted])


class MemoryStatsCollector(StatsCollector):
    """Also keeps the final values in ``spider_stats``, under the spider's name."""

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__(crawler)
        self.spider_stats: dict[str, dict[str, Any]] = {}

    def close_spider(self, spider: Any = None, reason: str | None = None) -> None:
        super().close_spider(spider, reason)
        if spider := spider or self._crawler.spider:
            self.spider_stats[spider.name] = self._stats


class DummyStatsCollector(StatsCollector):
    """Keeps nothing."""

    def _discard(self, *args: Any, **kwargs: Any) -> None:
        pass

    set_value = set_stats = inc_value = max_value = min_value = _discard
