"""The settings that can change while a crawl runs, and how each takes effect in a process."""

from __future__ import annotations

import logging
import math
from contextlib import suppress
from typing import TYPE_CHECKING

from minicrawl._log import follow_level, log_level
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.throttle import AutoThrottle

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

TOPIC = "setting"
NAMES = ("DOWNLOAD_DELAY", "CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN", "LOG_LEVEL")


def parse_setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    if name not in NAMES:
        raise ConfigurationError(
            f"{name} cannot be changed in a running crawl. Give NAME=VALUE, where NAME is one of "
            f"{', '.join(NAMES)}. For any other, stop the job and resume it with -s."
        )
    if name == "LOG_LEVEL":
        return name, log_level(value)
    is_delay = name == "DOWNLOAD_DELAY"
    with suppress(ValueError):
        number = float(value) if is_delay else int(value)
        if (0 if is_delay else 1) <= number < math.inf:
            return name, number
    wanted = "a number of seconds, 0 or more" if is_delay else "a whole number, 1 or more"
    raise ConfigurationError(f"{name} must be {wanted}, not {value!r}.")


class Tuning:
    """It hears each change as a shared fact, and so does a worker that starts later."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        crawler.shared.holders[TOPIC] = self

    def hear(self, value: tuple[str, float]) -> None:
        name, number = value
        slots = self._crawler.slots
        if name == "LOG_LEVEL":
            logging.root.setLevel(int(number))
            follow_level(int(number))
            return
        if name == "CONCURRENT_REQUESTS":
            slots.total_concurrency = int(number)
        elif name == "CONCURRENT_REQUESTS_PER_DOMAIN":
            slots.concurrency = int(number)
            for key in self._hosts_without_own("concurrency"):
                slots[key].concurrency = int(number)
        else:
            self._set_delay(number)
        if not self._crawler.is_worker:
            for slot in list(slots.values()):
                slots.move_up(slot)
                for watcher in slots.watchers:
                    watcher(slot.key)
            slots.nudge()

    def _set_delay(self, seconds: float) -> None:
        slots = self._crawler.slots
        throttle = self._crawler.get_extension(AutoThrottle)
        if throttle is not None:
            throttle.mindelay = seconds
            start_delay = self._crawler.settings.getfloat("AUTOTHROTTLE_START_DELAY")
        slots.delay = seconds if throttle is None else max(seconds, start_delay)
        for key in self._hosts_without_own("delay"):
            slots[key].delay = seconds if throttle is None else max(seconds, slots[key].delay)

    def _hosts_without_own(self, option: str) -> list[str]:
        if self._crawler.is_worker:
            return []  # Each lease brings the parent's terms for its host.
        own = self._crawler.settings.getdict("DOWNLOAD_SLOTS")
        return [key for key in self._crawler.slots if option not in own.get(key, {})]
