"""How an order reaches the machines of a job: with the answer to the next step of each.

It is addressed to the members of that moment, so a machine that joins later never gets it.
"""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from twisted.internet.defer import Deferred

from minicrawl._jobs.orders import Order, Reply, Steering

if TYPE_CHECKING:
    from minicrawl._jobs.base import JobStore
    from minicrawl._jobs.redis.connection import Connection
    from minicrawl.core.slots import Slot

ASK_SECONDS = 0.05


class RedisOrders:
    """A machine's side."""

    def __init__(
        self, store: JobStore, step_soon: Callable[[], None], touch: Callable[[Slot], None]
    ) -> None:
        self._slots = store.slots
        self._step_soon = step_soon
        self._touch = touch
        self._steering = Steering(store, self._after_next_step)
        self._replies: dict[str, str] = {}
        self._for_next_step: list[Deferred[None]] = []
        self._for_this_step: list[Deferred[None]] = []

    def report(self) -> dict[str, Any]:
        self._for_this_step = self._for_next_step
        self._for_next_step = []
        replies = self._replies
        self._replies = {}
        return {"replies": replies} if replies else {}

    def hear(self, answer: dict[str, Any]) -> None:
        while self._for_this_step:
            self._for_this_step.pop().callback(None)
        if "orders" not in answer:
            return
        for order_id, text in sorted(json.loads(answer["orders"]).items()):
            order = Order(*json.loads(text))
            self._steering.obey(order).addCallback(self._reply, order_id)
            if order.verb == "set":
                for slot in self._slots.values():
                    self._touch(slot)

    def _after_next_step(self) -> Deferred[None]:
        self._for_next_step.append(Deferred())
        self._step_soon()
        return self._for_next_step[-1]

    def _reply(self, reply: Reply, order_id: str) -> None:
        self._replies[order_id] = json.dumps(reply)
        self._step_soon()


async def send(connection: Connection, order: Order, timeout: float) -> list[Reply]:
    """Wait for the reply of each machine whose lease holds."""
    redis = connection.redis
    seconds, microseconds = await redis.time()
    now = seconds * 1000 + microseconds // 1000
    members = await redis.zrevrangebyscore(connection.prefix + "members", "+inf", now)
    if order.verb != "add":
        asked = (_exchange(connection, member, order, timeout) for member in members)
        return [reply for reply, _ in await asyncio.gather(*asked)]
    replies = []
    for member in members:  # The queue is shared, so one machine is enough.
        reply, was_taken = await _exchange(connection, member, order, timeout)
        if was_taken:
            return [reply]
        replies.append(reply)
    return replies


async def _exchange(
    connection: Connection, member: str, order: Order, timeout: float
) -> tuple[Reply, bool]:
    """The reply, and whether the machine may have taken the order."""
    redis = connection.redis
    order_id = f"{time.time_ns()}-{uuid4().hex}"
    member_key = f"{connection.prefix}member:{member}"
    reply_key = f"{connection.prefix}reply:{order_id}"
    who = (await redis.hget(member_key, "about") or "A machine").partition(":")[0]
    deadline = time.monotonic() + timeout
    try:
        is_there = was_left = await connection.run("order", member, order_id, json.dumps(order))
        while is_there and time.monotonic() < deadline and not await redis.exists(reply_key):
            await asyncio.sleep(ASK_SECONDS)
            is_there = await redis.exists(member_key)
    finally:
        is_withdrawn = await connection.run("order", member, order_id)
    if text := await redis.get(reply_key):
        await redis.delete(reply_key)
        return Reply(*json.loads(text)), True
    was_taken = bool(was_left and not is_withdrawn)
    cause = f"No answer in {timeout:g} s" if is_there else "It left before it answered"
    fate = "It may have taken the order." if was_taken else "The order is withdrawn."
    return Reply(False, f"{who}: {cause}. {fate}"), was_taken
