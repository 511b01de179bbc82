"""A job's shared state in Redis, by which its machines act as one visitor."""

from __future__ import annotations

import asyncio
import json
import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import to_deferred
from minicrawl._jobs.batch import quote_slot, unquote_slot
from minicrawl._jobs.redis.connection import TROUBLE, Connection
from minicrawl._jobs.redis.turns import RedisTurns
from minicrawl.core.shared import Download, File, SharedState, lifetime_of

if TYPE_CHECKING:
    from minicrawl._jobs.codec import Codec
    from minicrawl.core.slots import Slot
    from minicrawl.interfaces import ICrawler

FILE_POLL_SECONDS = 0.1


def share_through(server: Connection, shared: SharedState, lease: float, codec: Codec) -> None:
    shared.files = RedisFiles(server, lease)
    shared.turns = RedisTurns(server, lease, codec)


class RedisRateLimiter:
    """A transfer to a host with a delay needs a turn from the server."""

    def __init__(self, crawler: ICrawler, step_soon: Callable[[], None]) -> None:
        self._slots = crawler.slots
        self._clock = crawler.clock
        self._step_soon = step_soon
        self._touched: set[Slot] = set()
        self._sleeps: dict[str, float] = {}  # until when, by our clock
        self._wanted: set[Slot] = set()
        self._granted: Slot | None = None
        self._held: set[Slot] = set()
        self._is_hearing = False

    def close(self) -> None:
        """No more turns will come, so what still waits goes by this machine's own delays."""
        self._slots.rate_limiter = None
        for slot in [slot for slot in self._slots.values() if slot.waiting]:
            self._slots.move_up(slot)

    # What the slots call

    def allows(self, slot: Slot) -> bool:
        if not (slot.delay or slot.min_delay):
            return True
        if slot is self._granted:
            self._granted = None
            return True
        self._wanted.add(slot)
        self._step_soon()
        return False

    def note_sleep(self, slot: Slot) -> None:
        if not self._is_hearing:
            self._sleeps[slot.key] = slot.ready_at
            self._step_soon()

    # Steps

    def touch(self, slot: Slot) -> None:
        """Tell the server a host's terms with the next step."""
        self._touched.add(slot)

    def report(self) -> dict[str, Any]:
        now = self._clock.seconds()
        ended = {slot for slot in self._held if not (slot.min_delay and slot.transferring)}
        self._held -= ended
        self._wanted = {slot for slot in self._wanted if slot.waiting}
        touched = self._touched | self._wanted
        sleeps = self._sleeps
        self._touched = set()
        self._sleeps = {}
        return {
            "terms": {quote_slot(s.key): (s.concurrency, s.delay, s.min_delay) for s in touched},
            "sleeps": {quote_slot(k): math.ceil((at - now) * 1000) for k, at in sleeps.items()},
            "turns_ended": [quote_slot(slot.key) for slot in ended],
            "turns_wanted": [quote_slot(slot.key) for slot in self._wanted - self._held],
        }

    def hear_sleep(self, name: str, seconds: float) -> None:
        if seconds > 0:
            self._is_hearing = True
            self._slots.sleep(unquote_slot(name), seconds)
            self._is_hearing = False

    def hear_turn(self, name: str) -> None:
        slot = self._granted = self._slots.slot(unquote_slot(name))
        self._wanted.discard(slot)
        self._held.add(slot)
        self._slots.move_up(slot)
        self._granted = None
        self._step_soon()


class RedisFiles:
    """The machine that sets a file's key downloads it. The key is empty until then."""

    def __init__(self, server: Connection, lease_seconds: float) -> None:
        self._server = server
        self._milliseconds = int(lease_seconds * 1000)

    def fetch_once(self, key: str, download: Download) -> Deferred[File]:
        return to_deferred(self._fetch_once(self._server.prefix + key, download))

    async def _fetch_once(self, key: str, download: Download) -> File:
        redis = self._server.redis
        ask = self._server.patiently
        with suppress(*TROUBLE):
            while not await ask(lambda: redis.set(key, "", nx=True, px=self._milliseconds)):
                text = await ask(lambda: redis.get(key))
                if text:
                    status, body = json.loads(text)
                    return status, b64decode(body)
                await asyncio.sleep(FILE_POLL_SECONDS)
        file = await download()
        status, body = file
        with suppress(*TROUBLE):
            if status:
                text = json.dumps([status, b64encode(body).decode()])
                await ask(lambda: redis.set(key, text, ex=lifetime_of(file)))
            else:  # No answer may be this machine's own trouble.
                await ask(lambda: redis.delete(key))
        return file
