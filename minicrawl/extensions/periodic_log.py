"""Logs the stats as JSON every LOGSTATS_INTERVAL seconds. Add it to EXTENSIONS to use it."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from twisted.internet.task import LoopingCall

from minicrawl import signals
from minicrawl._components.refusals import other_arguments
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

    @other_arguments("Give it the crawler, whose PERIODIC_LOG_* settings it reads.")
    def __init__(self, crawler: ICrawler) -> None:
        self.stats, settings = crawler.stats, crawler.settings
        self.interval = settings.getfloat("LOGSTATS_INTERVAL")
        self._in_stats = _selection(settings, "PERIODIC_LOG_STATS")
        self._in_delta = _selection(settings, "PERIODIC_LOG_DELTA")
        self._with_time = settings.getbool("PERIODIC_LOG_TIMING_ENABLED")
        logs_nothing = self._in_stats is None and self._in_delta is None and not self._with_time
        if self.interval <= 0 or logs_nothing:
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

    @property
    def multiplier(self) -> float:
        return 60 / self.interval

    def log(self) -> None:
        report = {**self.log_timing(), **self.log_delta(), **self.log_crawler_stats()}
        logger.info("%s", ScrapyJSONEncoder(indent=4, sort_keys=True).encode(report))

    def log_crawler_stats(self) -> dict[str, Any]:
        return {} if self._in_stats is None else {"stats": self._selected(self._in_stats)}

    def log_delta(self) -> dict[str, Any]:
        if self._in_delta is None:
            return {}
        stats, before = self._selected(self._in_delta), self._before
        self._before = {key: each for key, each in stats.items() if isinstance(each, int | float)}
        return {"delta": {key: now - before.get(key, 0) for key, now in self._before.items()}}

    def log_timing(self) -> dict[str, Any]:
        if not self._with_time:
            return {}
        last, self._logged_at = self._logged_at, self._now()
        timing = {
            "start_time": self._opened_at.isoformat(),
            "utcnow": self._logged_at.isoformat(),
            "elapsed": (self._logged_at - self._opened_at).total_seconds(),
            "log_interval": self.interval,
            "log_interval_real": (self._logged_at - last).total_seconds(),
        }
        return {"time": timing}

    def param_allowed(self, stat_name: str, include: Sequence[str], exclude: Sequence[str]) -> bool:
        """With nothing to include, all is included."""
        is_wanted = any(part in stat_name for part in include or [""])
        return is_wanted and not any(part in stat_name for part in exclude)

    def _selected(self, rules: dict[str, Any]) -> dict[str, Any]:
        parts = (rules.get("include") or [], rules.get("exclude") or [])
        stats = self.stats.get_stats()
        return {key: stats[key] for key in stats if self.param_allowed(key, *parts)}

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self.task.clock.seconds(), UTC)


def _selection(settings: BaseSettings, name: str) -> dict[str, Any] | None:
    """The parts of stat names to "include" and to "exclude"; None if the setting is off."""
    try:
        return {} if settings.getbool(name) else None
    except ValueError:
        return settings.getdict(name) or None
