"""Counts log records by level, as ``log_count/ERROR`` and so on."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl._log import log_level, log_repeats

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["LogCount"]


class LogCount(logging.Handler):
    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__(log_level(crawler.settings["LOG_LEVEL"]))
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> LogCount:
        counter = cls(crawler)
        crawler.signals.connect(counter.spider_opened, signals.spider_opened)
        crawler.signals.connect(lambda: logging.root.removeHandler(counter), signals.engine_stopped)
        crawler.signals.connect(counter.spider_closed, signals.spider_closed)
        return counter

    def spider_opened(self, spider: Any) -> None:
        logging.root.addHandler(self)

    def spider_closed(self, spider: Any, reason: str) -> None:
        """The counting goes on until the engine has stopped."""
        log_repeats()

    def emit(self, record: logging.LogRecord) -> None:
        is_ours = getattr(record, "spider", self.crawler.spider) is self.crawler.spider
        if is_ours and record.name != "minicrawl.logrepeats":  # Those lines are counted already.
            self.crawler.stats.inc_value(f"log_count/{record.levelname}")
        # Python shows warnings by itself only while there is no handler, and now there is this one.
        fallback = logging.lastResort
        if fallback and record.levelno >= fallback.level and self._is_first_of_only_counters():
            fallback.handle(record)

    def _is_first_of_only_counters(self) -> bool:
        handlers = logging.root.handlers
        return handlers[0] is self and all(isinstance(each, LogCount) for each in handlers)
