"""Fits each host's delay to how long its replies take."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, Self

from minicrawl import signals
from minicrawl.exceptions import ConfigurationError, NotConfigured

if TYPE_CHECKING:
    from minicrawl.core.slots import Slot
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler

__all__ = ["AutoThrottle"]

logger = logging.getLogger(__name__)


class AutoThrottle:
    run_in_workers = True

    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        if not settings.getbool("AUTOTHROTTLE_ENABLED"):
            raise NotConfigured
        self.crawler = crawler
        self.debug = settings.getbool("AUTOTHROTTLE_DEBUG")
        self.maxdelay = settings.getfloat("AUTOTHROTTLE_MAX_DELAY")
        self.target_concurrency = settings.getfloat("AUTOTHROTTLE_TARGET_CONCURRENCY")
        if self.target_concurrency <= 0:
            raise ConfigurationError("AUTOTHROTTLE_TARGET_CONCURRENCY must be more than 0.")
        self.mindelay = 0.0
        self._own_slots = settings.getdict("DOWNLOAD_SLOTS")
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._response_downloaded, signals.response_downloaded)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def _spider_opened(self, spider: Any = None) -> None:
        slots = self.crawler.slots
        self.mindelay = slots.delay
        slots.delay = max(slots.delay, self.crawler.settings.getfloat("AUTOTHROTTLE_START_DELAY"))

    def _response_downloaded(
        self, response: Response, request: Request, spider: Any = None
    ) -> None:
        latency = request.meta.get("download_latency")
        if latency is None or request.meta.get("autothrottle_dont_adjust_delay"):
            return
        slot = self._get_slot(request, spider)[1]
        before = slot.delay
        self._adjust_delay(slot, latency, response)
        if self.debug:
            logger.info(
                "%s answered in %d ms, so its delay goes from %d to %d ms",
                *(slot.key, latency * 1000, before * 1000, slot.delay * 1000),
            )

    def _get_slot(self, request: Request, spider: Any = None) -> tuple[str, Slot]:
        key = self.crawler.slots.key_of(request)
        return key, self.crawler.slots.slot(key)

    def _adjust_delay(self, slot: Slot, latency: float, response: Response) -> None:
        """Slow down at once, and speed up by halves; but never on a reply that is not a page."""
        wanted = latency / self.target_concurrency
        if wanted < slot.delay:
            if response.status != 200:
                return
            wanted = (wanted + slot.delay) / 2
        floor = float(self._own_slots.get(slot.key, {}).get("delay", self.mindelay))
        slot.delay = max(floor, min(wanted, self.maxdelay))
