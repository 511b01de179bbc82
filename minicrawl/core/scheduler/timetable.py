"""``meta["not_before"]``: what it may hold, and where a request waits until then."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl.exceptions import InvalidOutput

if TYPE_CHECKING:
    from twisted.internet.interfaces import IDelayedCall

    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

END_OF_9999 = 253_402_300_800  # A time in milliseconds is past it.
MAX_RELEASED_PER_TURN = 5000


def not_before(request: Request) -> float:
    """As a Unix time, which is 0 for a request that need not wait."""
    value = request.meta.get("not_before")
    if value is None:
        return 0.0
    if isinstance(value, datetime):
        with suppress(ValueError, OverflowError, OSError):
            return value.timestamp()
    elif isinstance(value, int | float) and type(value) is not bool and 0 <= value < END_OF_9999:
        return float(value)
    raise InvalidOutput(
        f'meta["not_before"] is {reprlib.repr(value)}, so the request is not sent. '
        "Give a datetime, or a Unix time in seconds such as time.time() + 60."
    )


class Timetable:
    """Keeps entries until their time, with one timer for all."""

    def __init__(self, crawler: ICrawler, release: Callable[..., None]) -> None:
        self._crawler = crawler
        self._release = release
        self._heap: list[tuple[float, int, tuple[Any, ...]]] = []
        self._arrivals = count()
        self._timer: IDelayedCall | None = None
        crawler.signals.connect(self._cancel_timer, signals.engine_stopped)

    def hold(self, until: float, *entry: Any) -> None:
        row = (until, next(self._arrivals), entry)
        heappush(self._heap, row)
        if self._heap[0] is row:
            self._set_timer()

    def _set_timer(self) -> None:
        self._cancel_timer()
        clock = self._crawler.clock
        self._timer = clock.callLater(max(0, self._heap[0][0] - clock.seconds()), self._release_due)

    def _cancel_timer(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()

    def _release_due(self) -> None:
        now = self._crawler.clock.seconds()
        for _ in range(MAX_RELEASED_PER_TURN):
            if not self._heap or self._heap[0][0] > now:
                break
            self._release(*heappop(self._heap)[2])
        if self._heap:
            self._set_timer()
        self._crawler.slots.nudge()
