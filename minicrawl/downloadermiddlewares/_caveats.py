"""One warning, at the end of a crawl, for responses that reached the spider but are not sound."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from minicrawl import signals
from minicrawl._log import hide_passwords

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler


class Caveat:
    """The count is a stat and the sample a shared fact, so both cover workers and earlier runs."""

    def __init__(self, crawler: ICrawler, stat: str, logger: logging.Logger, message: str) -> None:
        """``message`` has a place for the count, and then one for the sample."""
        self._crawler = crawler
        self._stat = stat
        self._logger = logger
        self._message = message
        self._sample: str | None = None
        self._has_published = False
        crawler.shared.holders[stat] = self
        crawler.signals.connect(self._warn, signals.spider_closed)

    def count(self, url: str, cause: str) -> None:
        self._crawler.stats.inc_value(self._stat)
        if not self._has_published:
            self._has_published = True
            self._sample = f"{hide_passwords(url)} ({cause})"
            self._crawler.shared.publish(self._stat, "sample", self._sample)

    def hear(self, sample: str) -> None:
        if not self._has_published:
            self._sample = sample

    def _warn(self) -> None:
        crawler = self._crawler
        count = crawler.stats.get_value(self._stat, 0)
        if count and not crawler.is_worker:
            extra = {"spider": crawler.spider}
            self._logger.warning(self._message, f"{count:,}", self._sample, extra=extra)
