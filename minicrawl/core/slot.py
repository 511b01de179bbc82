"""One host's terms, and what it has under way. ``slots.py`` keeps to them."""

from __future__ import annotations

import random
from collections import deque
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from minicrawl._components.refusals import LeftOut

if TYPE_CHECKING:
    from minicrawl.http import Request

USUAL_JITTER = 0.5


class HostKey(str):
    """A ``download_slot`` that we chose, and that a redirect to another host does not inherit."""

    __slots__ = ()


class Slot:
    __slots__ = (
        *("key", "owner", "concurrency", "delay", "jitter", "min_delay", "ready_at"),
        *("lent", "transferring", "waiting", "timer", "shared"),
    )

    def __init__(
        self,
        concurrency: int,
        delay: float,
        jitter: float | None = None,
        randomize_delay: bool | None = None,
        *,
        key: str = "",
        min_delay: float = 0.0,
        ready_at: float = 0.0,
        lent: int = 0,
        transferring: int = 0,
        waiting: deque[Deferred[None]] | None = None,
        timer: IDelayedCall | None = None,
        shared: Any = None,
    ) -> None:
        self.key = HostKey(key)  # It gets this and its owner when it is put among the slots.
        self.owner: Any = None
        self.concurrency = concurrency
        self.delay = delay  # from the start of one download to the start of the next
        self.jitter = jitter or 0.0  # the share of the delay by which it varies, either way
        if jitter is None or isinstance(jitter, bool):  # In Scrapy 2.11, the flag is third.
            self.randomize_delay = bool(jitter or randomize_delay)
        self.min_delay = min_delay  # from one download's end to the next one's start; never varied
        self.ready_at = ready_at
        self.lent = lent
        self.transferring = transferring
        self.waiting = deque() if waiting is None else waiting
        self.timer = timer
        self.shared = shared  # what other processes of the crawl were last told of it

    def __repr__(self) -> str:
        return f"<Slot {self.key}: {self.concurrency} at once, {self.delay:g} s apart>"

    @property
    def width(self) -> int:
        return 1 if self.min_delay else self.concurrency

    def download_delay(self) -> float:
        return self.delay * random.uniform(1 - self.jitter, 1 + self.jitter)

    def close(self) -> None:
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None

    # What plug-ins for Scrapy read

    lastseen = LeftOut("Use ready_at, the earliest time of the next download.")

    @property
    def randomize_delay(self) -> bool:
        return bool(self.jitter)

    @randomize_delay.setter
    def randomize_delay(self, varies: bool) -> None:
        self.jitter = USUAL_JITTER if varies else 0.0

    @property
    def active(self) -> set[Request]:
        return set() if self.owner is None else self.owner.requests_of(self)

    @property
    def queue(self) -> deque[Deferred[None]]:
        return self.waiting

    @property
    def latercall(self) -> IDelayedCall | None:
        return self.timer

    def free_transfer_slots(self) -> int:
        return self.width - self.transferring
