"""What the machines of a job share so as to act as one visitor: pace, cookies and robots.txt."""

from __future__ import annotations

import asyncio
import json
import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from minicrawl._async.coroutines import to_deferred
from minicrawl._jobs.batch import quote_slot, unquote_slot
from minicrawl._jobs.redis.gates import SharedGates
from minicrawl._jobs.redis.server import TROUBLE, Server
from minicrawl.downloadermiddlewares.cookies import CookiesMiddleware
from minicrawl.downloadermiddlewares.robotstxt import Answer, RobotsTxtMiddleware, lifetime_of

if TYPE_CHECKING:
    from minicrawl._jobs.store import JobStore
    from minicrawl.core.slots import Slot
    from minicrawl.http import Request

ROBOTS_POLL_SECONDS = 0.1


class Manners:
    """The slots' referee: a transfer to a host with a delay needs a turn from the server."""

    def __init__(self, store: JobStore, server: Server, lease: float, step: Callable[[], None]):
        self._store, self._server, self._lease, self._step_soon = store, server, lease, step
        self._slots = store.crawler.slots
        self._touched: set[Slot] = set()
        self._sleeps: dict[str, float] = {}  # until when, by our clock
        self._wanted: set[Slot] = set()
        self._granted: Slot | None = None
        self._held: set[Slot] = set()
        self._news_count = 0
        self._is_hearing = False
        self._jars: CookiesMiddleware | None = None

    def open(self) -> None:
        crawler = self._store.crawler
        self._slots.referee = self
        self._gates = cast(SharedGates, SharedGates.of(crawler))
        self._jars = crawler.get_downloader_middleware(CookiesMiddleware)
        if self._jars is not None:
            self._jars.listeners.append(self._store.keep_cookie)
        if robots := crawler.get_downloader_middleware(RobotsTxtMiddleware):
            self._download_robots = robots.fetch
            robots.fetch = lambda url, request: to_deferred(self._robots_file(url, request))

    def close(self) -> None:
        """No more turns will come, so what still waits goes by this machine's own delays."""
        self._slots.referee = None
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
        now = self._store.clock.seconds()
        ended = {slot for slot in self._held if not (slot.min_delay and slot.transferring)}
        self._held -= ended
        self._wanted = {slot for slot in self._wanted if slot.waiting}
        touched, self._touched = self._touched | self._wanted, set()
        sleeps, self._sleeps = self._sleeps, {}
        return {
            "terms": {quote_slot(s.key): (s.concurrency, s.delay, s.min_delay) for s in touched},
            "sleeps": {quote_slot(k): math.ceil((at - now) * 1000) for k, at in sleeps.items()},
            "turns_ended": [quote_slot(slot.key) for slot in ended],
            "turns_wanted": [quote_slot(slot.key) for slot in self._wanted - self._held],
            "ways": self._gates.take_ways(),
            "news": self._news_count,
        }

    def hear(self, answer: dict[str, Any]) -> None:
        self._news_count = 0 if answer["lost"] else answer["news_count"]
        for name, value in answer["news"]:
            kind, _, subject = name.partition(" ")
            if kind == "cookie":
                self._take_cookie(subject, value)
            elif kind == "way":
                self._gates.hear(value)
            elif (seconds := (float(value) - answer["now"]) / 1000) > 0:
                self._is_hearing = True
                self._slots.sleep(unquote_slot(subject), seconds)
                self._is_hearing = False
        for name in answer["turns"]:
            slot = self._granted = self._slots.slot(unquote_slot(name))
            self._wanted.discard(slot)
            self._held.add(slot)
            self._slots.move_up(slot)
            self._granted = None
            self._step_soon()

    # Cookies and robots.txt

    def _take_cookie(self, identity: str, text: str) -> None:
        is_outdated = identity in self._store.batch.cookies
        if self._jars is not None and not is_outdated:
            self._jars.apply(self._store.codec.loads(text), source=self._store.keep_cookie)

    async def _robots_file(self, url: str, request: Request) -> Answer:
        """The machine that sets the key downloads the file. It is empty until then."""
        redis, ask = self._server.redis, self._server.patiently
        key = f"{self._server.prefix}robots:{url}"
        with suppress(*TROUBLE):
            while not await ask(lambda: redis.set(key, "", nx=True, px=int(self._lease * 1000))):
                if text := await ask(lambda: redis.get(key)):
                    status, body = json.loads(text)
                    return status, b64decode(body)
                await asyncio.sleep(ROBOTS_POLL_SECONDS)
        status, body = answer = await self._download_robots(url, request)
        with suppress(*TROUBLE):
            if status:
                text = json.dumps([status, b64encode(body).decode()])
                await ask(lambda: redis.set(key, text, ex=lifetime_of(answer)))
            else:  # No answer may be this machine's own trouble.
                await ask(lambda: redis.delete(key))
        return answer
