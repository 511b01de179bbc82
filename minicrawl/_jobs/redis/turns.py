"""Work that the machines of a job do one at a time, such as signing in."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from typing import Any
from uuid import uuid4

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import to_deferred
from minicrawl._jobs.codec import Codec, Unstorable
from minicrawl._jobs.redis.connection import TROUBLE, Connection
from minicrawl.core.shared import Work

POLL_SECONDS = 0.1

# Takes or renews the lock. With no time to hold it, gives it up.
_HOLD = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then redis.call('DEL', KEYS[1])
else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return 1
"""


class RedisTurns:
    """The lock of a machine that dies runs out with its lease, and the next takes the turn."""

    def __init__(self, server: Connection, lease_seconds: float, codec: Codec) -> None:
        self._server = server
        self._lease_seconds = lease_seconds
        self._codec = codec

    def dumps(self, value: Any) -> str | None:
        try:
            return self._codec.dumps(value)
        except Unstorable:
            return None

    def loads(self, text: str) -> Any:
        return self._codec.loads(text)

    def take_turn(self, name: str, work: Work) -> Deferred[Any]:
        return to_deferred(self._take_turn(f"{self._server.prefix}turn:{name}", work))

    async def _take_turn(self, key: str, work: Work) -> Any:
        redis = self._server.redis
        ask = self._server.patiently
        holder = uuid4().hex

        def hold(seconds: float = self._lease_seconds) -> Any:
            return redis.eval(_HOLD, 1, f"{key}:lock", holder, int(seconds * 1000))

        async def keep_holding() -> None:
            while True:
                await asyncio.sleep(self._lease_seconds / 3)
                with suppress(*TROUBLE):
                    await hold()

        while not await ask(hold):
            await asyncio.sleep(POLL_SECONDS)
        renewing = asyncio.create_task(keep_holding())
        try:
            members, last = json.loads(await ask(lambda: redis.get(key)) or "[[], null]")
            is_of_this_run = not set(members).isdisjoint(await ask(self._live_members))
            result = await work(last if is_of_this_run else None)
            text = json.dumps([await ask(self._live_members), result])
            await ask(lambda: redis.set(key, text))
            return result
        finally:
            renewing.cancel()
            with suppress(*TROUBLE):
                await hold(0)

    async def _live_members(self) -> list[str]:
        redis = self._server.redis
        seconds, microseconds = await redis.time()
        now = seconds * 1000 + microseconds // 1000
        return list(await redis.zrangebyscore(f"{self._server.prefix}members", now, "+inf"))
