"""Lets a host sleep when it says that it is overloaded."""

from __future__ import annotations

import logging
import random
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING

from minicrawl import signals
from minicrawl.core.losses import PROBE
from minicrawl.exceptions import NotConfigured

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler

__all__ = ["Backoff"]

logger = logging.getLogger(__name__)

OVERLOADED = (429, 503)


class Backoff:
    run_in_workers = True

    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        if not settings.getbool("BACKOFF_ENABLED"):
            raise NotConfigured
        self.crawler = crawler
        self._start_delay = settings.getfloat("BACKOFF_START_DELAY")
        self._max_delay = settings.getfloat("BACKOFF_MAX_DELAY")
        self._max_retry_after = settings.getfloat("RETRY_AFTER_MAX_DELAY")
        # By slot: the last delay and when it ends, until the host answers well again.
        self._pauses: dict[str, tuple[float, float]] = {}

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Backoff:
        extension = cls(crawler)
        crawler.signals.connect(extension.response_downloaded, signals.response_downloaded)
        return extension

    def response_downloaded(self, response: Response, request: Request) -> None:
        if response.status < 400 and not self._pauses:
            return
        key, now = self.crawler.slots.key_of(request), self.crawler.clock.seconds()
        last_delay, ends_at = self._pauses.get(key, (0.0, 0.0))
        asked = _retry_after(response, now) if response.status >= 400 else None
        if asked:  # Some servers put a zero on every error, which is no reason to hurry.
            self._sleep(key, min(asked, self._max_retry_after), f"Retry-After: {asked:g}")
        elif now < ends_at:
            return  # This request was on its way before the pause, so it tells nothing new.
        elif response.status in OVERLOADED:
            if PROBE in request.meta:
                return  # The outage has its own pauses, which keep to OUTAGE_WAIT.
            delay = min(2 * last_delay or self._start_delay, self._max_delay)
            seconds = delay * random.uniform(0.5, 1)
            self._forget_old_pauses(now)
            self._pauses[key] = (delay, now + seconds)
            self._sleep(key, seconds, f"HTTP status {response.status}")
        else:
            self._pauses.pop(key, None)

    def _sleep(self, key: str, seconds: float, why: str) -> None:
        level = logging.INFO if seconds >= 2 else logging.DEBUG
        logger.log(level, "Leaving %s alone for %.1f seconds (%s)", key, seconds, why)
        self.crawler.stats.inc_value("backoff/count")
        self.crawler.slots.sleep(key, seconds)

    def _forget_old_pauses(self, now: float) -> None:
        if len(self._pauses) > 1000:
            long_ago = now - self._max_delay
            self._pauses = {key: each for key, each in self._pauses.items() if each[1] > long_ago}


def _retry_after(response: Response, now: float) -> float | None:
    value = (response.headers.get(b"Retry-After") or b"").strip()
    if value.replace(b".", b"", 1).isdigit():
        return float(value)
    if (until := _timestamp(value)) is None:
        return None
    # By the server's own clock if it shows it, since ours may differ.
    return max(0.0, until - (_timestamp(response.headers.get(b"Date") or b"") or now))


def _timestamp(date: bytes) -> float | None:
    try:
        parts = parsedate_tz(date.decode("latin-1"))
        return parts and mktime_tz((*parts[:9], parts[9] or 0))
    except (ValueError, OverflowError):
        return None
