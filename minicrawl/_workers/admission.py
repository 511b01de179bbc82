"""Only the parent lets a transfer begin, so that politeness holds for the whole crawl.

A lease for a host without delays comes with a *pass*, which saves the round trip to the parent.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl.core.slots import Recalled, Slot, Slots
from minicrawl.http import Request

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel, Message
    from minicrawl.interfaces import ICrawler

Terms = tuple[int, float, float]  # concurrency, delay, min_delay
Changes = dict[str, Any] | None
_TERM_NAMES = ("concurrency", "delay", "min_delay")


def terms_of(slot: Slot) -> Terms:
    return slot.concurrency, slot.delay, slot.min_delay


class Admissions:
    """In the parent: one worker's transfers."""

    def __init__(self, slots: Slots, channel: Channel, request_of: Callable[[int], Any]) -> None:
        self._slots = slots
        self._channel = channel
        self._request_of = request_of
        self._inside: Counter[str] = Counter()
        self._waits: set[Deferred[None]] = set()
        channel.handle(self.on_enter, self.on_leave, self.on_sleep)

    def give_pass(self, slot: Slot) -> bool:
        if slot.delay or slot.min_delay or not self._slots.enter_at_once(slot):
            return False
        self._inside[slot.key] += 1
        return True

    def on_enter(self, number: int | None, key: str, changes: Changes) -> Deferred[bool] | bool:
        """True when the transfer may start, and False if the crawl closes before that."""
        slot = self._changed(key, changes)
        request = None if number is None else self._request_of(number)
        wait = self._slots.enter(request or Request("data:,"), slot)
        if wait is None:
            return self._entered(None, slot)
        self._waits.add(wait)
        wait.addBoth(self._stop_waiting, wait)
        return wait.addCallbacks(partial(self._entered, slot=slot), lambda _: False)

    def on_leave(self, key: str, changes: Changes, times: int = 1) -> None:
        slot = self._changed(key, changes)
        self._inside[key] -= times
        if not self._inside[key]:
            del self._inside[key]
        for _ in range(times):
            self._slots.leave(slot)
        self._slots.move_up(slot)

    def on_sleep(self, key: str, seconds: float) -> None:
        self._slots.sleep(key, seconds)

    def vacate(self) -> None:
        """The worker has gone."""
        for wait in list(self._waits):
            wait.cancel()
        for key, times in list(self._inside.items()):
            self.on_leave(key, None, times)

    def _entered(self, _: None, slot: Slot) -> bool:
        self._inside[slot.key] += 1
        return True

    def _stop_waiting(self, result: Any, wait: Deferred[None]) -> Any:
        self._waits.discard(wait)
        return result

    def _changed(self, key: str, changes: Changes) -> Slot:
        slot = self._slots.slot(key)
        for name, value in (changes or {}).items():
            setattr(slot, name, value)
        return slot


class WorkerSlots(Slots):
    """In a worker. What components change in a slot is passed on with each transfer."""

    def __init__(self, crawler: ICrawler, channel: Channel) -> None:
        super().__init__(crawler)
        self._channel = channel
        self.numbers: dict[Request, int] = {}  # of the lent requests
        self.pass_for: Slot | None = None
        self._left: Counter[str] = Counter()  # transfers whose end the parent has not heard of

    def agree(self, key: str, terms: Terms) -> Slot:
        """Take the parent's terms for a host, unless ours are newer."""
        slot = self.slot(key)
        if terms != slot.shared and slot.shared == terms_of(slot):
            slot.concurrency = terms[0]
            slot.delay = terms[1]
            slot.min_delay = max(slot.min_delay, terms[2])
            slot.shared = terms_of(slot)
        return slot

    def return_pass(self) -> None:
        """A pass is good only at once: after any wait, the host may be asleep."""
        if self.pass_for is not None:
            self._channel.tell("leave", str(self.pass_for.key), None)
            self.pass_for = None

    def sleep(self, key: str, seconds: float) -> None:
        super().sleep(key, seconds)
        self._channel.tell("sleep", str(key), seconds)
        self._channel.flush()

    def enter(self, request: Request, slot: Slot) -> Deferred[None] | None:
        slot.transferring += 1
        is_paced = slot.delay or slot.min_delay or slot.ready_at > self._clock.seconds()
        if slot is self.pass_for and not is_paced:
            self.pass_for = None
            return None
        self.return_pass()
        turn = self._channel.ask("enter", self.numbers.get(request), str(slot.key), _changes(slot))
        return turn.addCallback(self._answered, slot)

    def leave(self, slot: Slot) -> None:
        slot.transferring -= 1

    def move_up(self, slot: Slot) -> None:
        changes = _changes(slot)
        if changes or slot.delay or slot.min_delay:
            self._channel.tell("leave", str(slot.key), changes)
        else:
            self._left[slot.key] += 1
            self._channel.flush_later()

    def take_news(self) -> list[Message]:
        news: list[Message] = [("leave", (str(key), None, n)) for key, n in self._left.items()]
        self._left.clear()
        return news

    def _answered(self, may_start: bool | None, slot: Slot) -> Failure | None:
        if may_start:
            return None
        slot.transferring -= 1
        return Failure(Recalled())

    def _make_slot(self, key: str) -> Slot:
        slot = super()._make_slot(key)
        slot.shared = terms_of(slot)
        return slot


def _changes(slot: Slot) -> Changes:
    before = slot.shared or (None, None, None)  # A component may have made the slot itself.
    now = terms_of(slot)
    if before == now:
        return None
    slot.shared = now
    return {
        name: new for name, old, new in zip(_TERM_NAMES, before, now, strict=True) if old != new
    }
