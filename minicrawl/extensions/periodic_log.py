"""Logs the stats as JSON every LOGSTATS_INTERVAL seconds. Add it to EXTENSIONS to use it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from twisted.internet.task import LoopingCall

from minicrawl import signals
from minicrawl.exceptions import NotConfigured
from minicrawl.exporters.values import ScrapyJSONEncoder

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders import Spider

__all__ = ["PeriodicLog"]

logger = logging.getLogger(__name__)


class PeriodicLog:
    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        self.stats, settings = crawler.stats, crawler.settings
        self.interval = settings.getfloat("LOGSTATS_INTERVAL")
        self._in_stats = _selection(settings, "PERIODIC_LOG_STATS")
        self._in_delta = _selection(settings, "PERIODIC_LOG_DELTA")
        self._with_time = settings.getbool("PERIODIC_LOG_TIMING_ENABLED")
        if self.interval <= 0 or not (self._in_stats or self._in_delta or self._with_time):
            raise NotConfigured
        self.task = LoopingCall(self.log)
        self.task.clock = crawler.clock
        self._before: dict[str, float] = {}
        crawler.signals.connect(self.spider_opened, signals.spider_opened)
        crawler.signals.connect(self.spider_closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> PeriodicLog:
        return cls(crawler)

    def spider_opened(self, spider: Spider) -> None:
        self._opened_at = self._logged_at = self._now()
        self.task.start(self.interval)

    def spider_closed(self, spider: Spider, reason: str) -> None:
        if self.task.running:
            self.task.stop()
            self.log()

    def log(self) -> None:
        stats, report = self.stats.get_stats(), dict[str, Any]()
        if self._in_stats:
            report["stats"] = {key: stats[key] for key in filter(self._in_stats, stats)}
        if self._in_delta:
            counts = {k: v for k, v in stats.items() if isinstance(v, int | float)}
            report["delta"] = {
                key: counts[key] - self._before.get(key, 0)
                for key in filter(self._in_delta, counts)
            }
            self._before = counts
        if self._with_time:
            report["time"] = self._timing()
        logger.info("%s", ScrapyJSONEncoder(indent=4, sort_keys=True).encode(report))

    def _timing(self) -> dict[str, Any]:
        last, self._logged_at = self._logged_at, self._now()
        return {
            "start_time": self._opened_at.isoformat(),
            "utcnow": self._logged_at.isoformat(),
            "elapsed": (self._logged_at - self._opened_at).total_seconds(),
            "log_interval": self.interval,
            "log_interval_real": (self._logged_at - last).total_seconds(),
        }

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self.task.clock.seconds(), UTC)


def _selection(settings: BaseSettings, name: str) -> Callable[[str], bool] | None:
    """A test of stat names, from True or a dict of parts to "include" and to "exclude"."""
    rules: dict[str, Any] | None
    try:
        rules = {} if settings.getbool(name) else None
    except ValueError:
        rules = settings.getdict(name) or None
    if rules is None:
        return None
    wanted, unwanted = rules.get("include") or [""], rules.get("exclude") or []
    return lambda key: any(p in key for p in wanted) and not any(p in key for p in unwanted)
