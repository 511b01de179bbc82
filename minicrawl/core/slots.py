"""Each host's share of a crawl: how many requests at once, and when the next one may go.

The scheduler asks ``admits`` before it lends a request, so waiting happens in its queues. The
downloader still has a gate, ``enter``, for what reaches it some other way: ``engine.download``,
a scheduler of the user's own, or a request that was lent before its host fell asleep.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from twisted.internet.defer import Deferred

from minicrawl.core.lease import Unfinished
from minicrawl.core.slot import HostKey as HostKey
from minicrawl.core.slot import Slot as Slot
from minicrawl.exceptions import ConfigurationError
from minicrawl.urls import host_of

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger(__name__)

_FORGET_AFTER_SECONDS = 60
_OPTIONS = ("concurrency", "delay", "randomize_delay", "jitter")


class Recalled(Unfinished):
    """The crawl is closing, so a request that still waits for its host is not sent."""


class RateLimiter(Protocol):
    """Keeps a host's delays across the machines of a crawl."""

    def allows(self, slot: Slot) -> bool:
        """Whether a transfer may start. After a refusal, it calls ``move_up`` when one may."""

    def note_sleep(self, slot: Slot) -> None: ...


class Slots(dict[str, Slot]):
    """The slots in use, by key: the host's name, or ``meta["download_slot"]``."""

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__()
        settings = crawler.settings
        self._crawler = crawler
        self._clock = crawler.clock
        self.total_concurrency = settings.getint("CONCURRENT_REQUESTS") or 1 << 30
        self._concurrency = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self._delay = settings.getfloat("DOWNLOAD_DELAY")
        self._spiders_terms: tuple[Any, Any] = (None, None)  # when they were last read
        self._jitter = settings.getfloat("DOWNLOAD_DELAY_JITTER")
        self.randomizes = settings.getbool("RANDOMIZE_DOWNLOAD_DELAY")
        self.custom = settings.getdict("DOWNLOAD_SLOTS")
        for key in ["", *self.custom]:
            self._check(key)
        self.watchers: list[Callable[[str], None]] = []  # told when a slot may admit more
        self.rate_limiter: RateLimiter | None = None
        self.parked = 0  # waiting requests that do not count against the total
        self._transferring = 0
        self._claims: dict[Request, Slot] = {}
        self._waits: dict[Deferred[Any], bool] = {}  # parked, and whether for a lent request
        self._recalling = False
        self._crowded_out: dict[Slot, None] = {}  # in order; ready but for the total
        self._tidy_at = 1000

    # The terms of a new slot. Plug-ins change them through the spider, once it is open.

    @property
    def concurrency(self) -> int:
        self._follow_spider()
        return self._concurrency

    @concurrency.setter
    def concurrency(self, number: int) -> None:
        self._follow_spider()
        self._concurrency = number

    @property
    def delay(self) -> float:
        self._follow_spider()
        return self._delay

    @delay.setter
    def delay(self, seconds: float) -> None:
        self._follow_spider()
        self._delay = seconds

    @contextmanager
    def following_new_terms(self) -> Iterator[None]:
        """A job that is resumed has made slots before any component could change the terms."""
        before = [(slot, slot.concurrency, slot.delay) for slot in self.values()]
        usual = (self.concurrency, self.delay)
        yield
        for slot, concurrency, delay in before:
            own = self.custom.get(slot.key, ())
            if "concurrency" not in own and slot.concurrency == concurrency == usual[0]:
                slot.concurrency = self.concurrency
            if "delay" not in own and slot.delay == delay == usual[1]:
                slot.delay = self.delay

    def _follow_spider(self) -> None:
        spider = self._crawler.spider
        concurrency = getattr(spider, "max_concurrent_requests", None)
        delay = getattr(spider, "download_delay", None)
        if concurrency and concurrency != self._spiders_terms[0]:
            self._concurrency = int(concurrency)
        if delay is not None and delay != self._spiders_terms[1]:
            self._delay = float(delay)
        self._spiders_terms = (concurrency, delay)

    @staticmethod
    def key_of(request: Request) -> str:
        key = request.meta.get("download_slot")
        return host_of(request.url) if key is None or type(key) is HostKey else str(key)

    def __setitem__(self, key: str, slot: Slot) -> None:
        slot.key = HostKey(key)
        slot.owner = self
        super().__setitem__(key, slot)

    def requests_of(self, slot: Slot) -> set[Request]:
        """Those of its requests that this process's downloader has."""
        active = self._crawler.engine.downloader.active
        return {request for request in active if self.key_of(request) == slot.key}

    def slot(self, key: str) -> Slot:
        slot = self.get(key)
        if slot is None:
            if len(self) >= self._tidy_at:
                self._forget_idle_slots()
            slot = self[key] = self._make_slot(key)
        return slot

    def sleep(self, key: str, seconds: float) -> None:
        """Send nothing to a host for at least this long."""
        slot = self.slot(key)
        slot.ready_at = max(slot.ready_at, self._clock.seconds() + seconds)
        if self.rate_limiter is not None:
            self.rate_limiter.note_sleep(slot)

    # The scheduler's side

    def admits(self, slot: Slot) -> bool:
        """Whether a request lent now could go at once. If not, the watchers hear when it could."""
        paced = slot.delay and slot.lent > slot.transferring
        return slot.lent < slot.width and not paced and self._is_awake(slot)

    def nudge(self) -> None:
        """Tell the watchers that there may be something to lend, for a reason of the store's."""
        for watcher in self.watchers:
            watcher("")

    def claim(self, request: Request, slot: Slot) -> None:
        if request not in self._claims:
            self._claims[request] = slot
            slot.lent += 1

    def release(self, request: Request) -> None:
        slot = self._claims.pop(request, None) or self._claim_of_original(request)
        if slot is not None:
            slot.lent -= 1
            self._tell_watchers(slot)

    def _claim_of_original(self, copy: Request) -> Slot | None:
        """A scheduler of the user's may hand out a copy of what was lent to it."""
        original = next((each for each in self._claims if each.url == copy.url), None)
        return None if original is None else self._claims.pop(original)

    # The downloader's side

    def enter(self, request: Request, slot: Slot) -> Deferred[None] | None:
        """Start a transfer: now, or when the returned Deferred fires."""
        if self._claims.get(request, slot) is not slot:
            self.release(request)
        if self.enter_at_once(slot):
            return None
        turn: Deferred[None] = Deferred()
        slot.waiting.append(turn)
        # Beyond a few for each host they count, or a scheduler that ignores slots would be drained.
        return self.park(request, turn, slot) if len(slot.waiting) <= slot.concurrency + 1 else turn

    def enter_at_once(self, slot: Slot) -> bool:
        if slot.waiting or not self._has_room(slot):
            return False
        self._start(slot)
        return True

    def leave(self, slot: Slot) -> None:
        slot.transferring -= 1
        self._transferring -= 1
        if slot.min_delay:
            self.sleep(slot.key, slot.min_delay)

    def move_up(self, slot: Slot) -> None:
        """Give the room that a transfer has left to those that wait at a gate."""
        while self._crowded_out and self._transferring < self.total_concurrency:
            first = next(iter(self._crowded_out))
            del self._crowded_out[first]
            self._open_gate(first)
        self._open_gate(slot)

    def park(
        self, request: Request, wait: Deferred[Any], slot: Slot | None = None
    ) -> Deferred[Any]:
        """Let other hosts use a request's place in the total while it waits."""

        def unpark(result: Any) -> Any:
            self.parked -= 1
            self._waits.pop(wait, None)
            return result

        self.parked += 1
        self._waits[wait] = is_lent = request in self._claims
        wait.addBoth(unpark)
        if is_lent and self._recalling:
            wait.errback(Recalled())
        self._tell_watchers(slot or self.slot(self.key_of(request)))
        return wait

    def recall(self) -> None:
        """Fail lent requests that wait, now or later, so that closing need not wait for a host."""
        self._recalling = True
        for wait in [wait for wait, is_lent in self._waits.items() if is_lent]:
            wait.errback(Recalled())

    def close(self) -> None:
        """Fail what still waits, or the caller of ``engine.download`` would wait for ever."""
        waits = list(self._waits)
        for slot in self.values():
            waits += slot.waiting
            slot.waiting.clear()
            slot.close()
        for wait in waits:
            if not wait.called:
                wait.errback(Recalled("The crawl closed while this download waited for its host."))

    def _has_room(self, slot: Slot) -> bool:
        if slot.transferring >= slot.width or not self._is_awake(slot):
            return False
        if self._transferring >= self.total_concurrency:
            self._crowded_out[slot] = None
            return False
        return self.rate_limiter is None or self.rate_limiter.allows(slot)

    def _is_awake(self, slot: Slot) -> bool:
        if not slot.ready_at or (remaining := slot.ready_at - self._clock.seconds()) <= 0:
            return True
        if slot.timer is None:
            slot.timer = self._clock.callLater(remaining, self._wake, slot)
        return False

    def _wake(self, slot: Slot) -> None:
        slot.timer = None
        self._open_gate(slot)
        self._tell_watchers(slot)

    def _open_gate(self, slot: Slot) -> None:
        while slot.waiting and self._has_room(slot):
            turn = slot.waiting.popleft()
            if not turn.called:
                self._start(slot)
                turn.callback(None)

    def _start(self, slot: Slot) -> None:
        slot.transferring += 1
        self._transferring += 1
        if slot.delay:
            self.sleep(slot.key, slot.download_delay())
            self._tell_watchers(slot)

    def _tell_watchers(self, slot: Slot) -> None:
        for watcher in self.watchers:
            watcher(slot.key)

    def _make_slot(self, key: str) -> Slot:
        own = self.custom.get(key, {})
        jitter = self._jitter if own.get("randomize_delay", self.randomizes) else 0.0
        return Slot(
            int(own.get("concurrency", self.concurrency)),
            float(own.get("delay", self.delay)),
            float(own.get("jitter", jitter)),
        )

    def _check(self, key: str) -> None:
        try:
            slot = self._make_slot(key)
        except (AttributeError, TypeError, ValueError):
            slot = None
        where = f"DOWNLOAD_SLOTS[{key!r}]"
        if (
            slot is None
            or min(slot.concurrency, self.total_concurrency) < 1
            or not all(0 <= number < math.inf for number in (slot.delay, slot.jitter))
        ):
            names = "CONCURRENT_REQUESTS, CONCURRENT_REQUESTS_PER_DOMAIN and DOWNLOAD_DELAY"
            raise ConfigurationError(
                f"Check {where if key else names}: a concurrency must be 1 or more, "
                "and a delay and its jitter (DOWNLOAD_DELAY_JITTER) 0 or more."
            )
        for name in self.custom.get(key, {}).keys() - _OPTIONS:
            logger.warning(
                "%s has %r, which is not read. Use %s.", where, name, ", ".join(_OPTIONS)
            )

    def _forget_idle_slots(self) -> None:
        long_ago = self._clock.seconds() - _FORGET_AFTER_SECONDS
        for key, slot in list(self.items()):
            if not (slot.lent or slot.transferring or slot.waiting) and slot.ready_at < long_ago:
                del self[key]
        self._tidy_at = max(1000, 2 * len(self))
