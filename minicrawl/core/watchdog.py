"""Names callbacks that are stuck.

One that awaits is seen by a timer. One that blocks stops the timers too, so a thread notices
that, and reads the reactor's stack. Neither costs a page anything.
"""

from __future__ import annotations

import logging
import math
import sys
import threading
import time
from collections.abc import Callable, Collection
from traceback import walk_stack
from types import FrameType
from typing import TYPE_CHECKING

from twisted.internet.interfaces import IReactorThreads
from twisted.internet.task import LoopingCall

from minicrawl._log import hide_passwords
from minicrawl.core.lease import Lease
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Response

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.watchdog")

LOOK_SECONDS = 1
OVERTIME_SECONDS = 3  # Past CLOSESPIDER_TIMEOUT, a callback is named after so long.


class Watchdog:
    def __init__(self, crawler: ICrawler, scraping: Collection[Lease]) -> None:
        # The thread calls these, so a worker, whose log needs its reactor, gives its own.
        self.report_blocking: Callable[[str], None] = logger.warning
        self.report_progress: Callable[[], None] = lambda: None
        self._crawler = crawler
        self._scraping = scraping
        self._patience = crawler.settings.getfloat("STUCK_CALLBACK_SECONDS")
        if not self._patience >= 0:
            raise ConfigurationError("STUCK_CALLBACK_SECONDS must be 0, for never, or more.")
        self._limit_at = math.inf
        self._quiet: dict[Lease, tuple[int, float]] = {}  # its outputs, and since when
        self._named: set[Lease] = set()
        self._timer = LoopingCall(self._look)
        self._timer.clock = crawler.clock
        self._looked_at = 0.0
        self._has_stopped = threading.Event()

    def start(self) -> None:
        clock = self._crawler.clock
        limit = self._crawler.settings.getfloat("CLOSESPIDER_TIMEOUT")
        if limit > 0:
            self._limit_at = clock.seconds() + limit
        self._timer.start(LOOK_SECONDS)
        is_wanted = self._patience or limit > 0
        if is_wanted and IReactorThreads.providedBy(clock):  # Nothing blocks a fake clock.
            arguments = (threading.get_ident(),)
            threading.Thread(
                None, self._watch, "minicrawl-watchdog", arguments, daemon=True
            ).start()

    def stop(self) -> None:
        self._has_stopped.set()
        if self._timer.running:
            self._timer.stop()

    def silent_for(self, seconds: float) -> list[str]:
        """The URLs whose callbacks have awaited for so long without giving anything."""
        latest = self._crawler.clock.seconds() - seconds
        quiet = self._quiet.items()
        return [str(each.url) for each, (_, at) in quiet if at <= latest and each in self._scraping]

    def _is_overdue(self, seconds: float) -> bool:
        is_late = self._crawler.clock.seconds() > self._limit_at
        return self._patience > 0 and (
            seconds >= self._patience or (is_late and seconds >= OVERTIME_SECONDS)
        )

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        now = self._crawler.clock.seconds()
        before = self._quiet
        self._quiet = {}
        self._named.intersection_update(self._scraping)
        for lease in self._scraping:
            if lease.open_items:
                continue  # It waits for the pipelines.
            outputs = lease.requests + lease.items
            earlier, since = before.get(lease, (outputs, now))
            since = since if earlier == outputs else now
            self._quiet[lease] = (outputs, since)
            if self._is_overdue(now - since) and lease not in self._named:
                self._named.add(lease)
                logger.warning(
                    "%s seems stuck at %s: it has been waiting for %.0f seconds.",
                    self._callback_of(lease),
                    hide_passwords(str(lease.url)),
                    now - since,
                )

    def _callback_of(self, lease: Lease) -> str:
        request = lease.request
        assert request is not None
        method = request.callback if isinstance(lease.result, Response) else request.errback
        return f"{type(self._crawler.spider).__name__}.{getattr(method, '__name__', 'parse')}"

    def _watch(self, reactor_thread: int) -> None:
        last: object = None
        seconds = 0
        is_named = False
        while not self._has_stopped.wait(LOOK_SECONDS):
            looked_at = self._looked_at
            if time.monotonic() - looked_at < LOOK_SECONDS:
                continue
            place = _place_of(sys._current_frames().get(reactor_thread))
            # Many short callbacks in a row also hold the timer up, as does one with much to give.
            outputs = sum(lease.requests + lease.items for lease in list(self._scraping))
            if last != (progress := (looked_at, place and place[1], outputs)):
                last = progress
                self.report_progress()
                seconds = 0
                is_named = False
            seconds += LOOK_SECONDS
            if place and not is_named and self._is_overdue(seconds):
                is_named = True
                self.report_blocking(
                    f"{place[0]} seems stuck at {hide_passwords(place[1])}: "
                    f"it has blocked its process for {seconds} seconds."
                )


def _place_of(top: FrameType | None) -> tuple[str, str] | None:
    """The user's function that the reactor is in, and the URL for which it was called."""
    function = "A callback"
    for frame, line in walk_stack(top) if top else ():
        values = list(frame.f_locals.values())
        if frame.f_globals.get("__name__", "").startswith("minicrawl."):
            for value in values:
                if type(value) is Lease and value.url:
                    return function, value.url
            continue
        code = frame.f_code
        if not frame.f_globals.get("__name__", "").startswith(("twisted.", "asyncio.")):
            function = f"{code.co_qualname} ({code.co_filename}, line {line})"
        for value in values[: code.co_argcount]:
            if issubclass(type(value), Response):
                return function, value.url
    return None
