"""A job's server, as a crawl sees it: a machine joins the job, and takes steps."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from minicrawl._jobs.redis.connection import RETRY_SECONDS, TROUBLE, Connection, JobError
from minicrawl._jobs.redis.joining import Intent, join

_LISTS = ("loans", "duplicates", "turns", "news", "claims", "suspects", "set_aside")


class Server(Connection):
    async def join(
        self, spider_name: str, keeps_items: bool, intent: Intent | None = None
    ) -> dict[str, str]:
        """The job's own fields. It is made if there is none."""
        try:
            return await join(self, spider_name, keeps_items, intent or Intent({}, None))
        except TROUBLE as error:
            raise self.refused(error) from None

    async def listen(self, woken_by: Callable[[str], None]) -> None:
        """A machine that leaves work undone wakes the hungry ones."""
        while True:
            with suppress(*TROUBLE):
                async with self.redis.pubsub() as channel:
                    await channel.subscribe(self.prefix + "wake")
                    while True:
                        message = await channel.get_message(timeout=60)
                        if message:
                            woken_by(message["data"])
            await asyncio.sleep(RETRY_SECONDS)

    async def step(self, step: dict[str, Any]) -> dict[str, Any]:
        answer = await _Exchange(self, step).finish()
        if "deleted" in answer:
            raise JobError("It is gone: it was deleted, or the server has lost its data.")
        if step["leave"] == "finished" and answer["lost"] and not answer["is_over"]:
            raise JobError(
                "It is not finished after all, as the server has lost its latest writes. "
                "Run the crawl again."
            )
        for name in _LISTS:
            answer[name] = answer[name] or []  # Lua writes an empty list as an object.
        return answer


class _Exchange:
    """One step and its answer. Either goes in parts if it is large, and each renews the lease."""

    def __init__(self, server: Server, step: dict[str, Any]) -> None:
        self._server = server
        self._step = step
        self._text = json.dumps(step).encode()
        self._sent = 0
        self._received = bytearray()
        self._answer_length = 0
        self._was_away = False
        self._deadline = min(step["lease"] / 1000, server.timeout)

    async def finish(self) -> dict[str, Any]:
        while True:
            if answer := await self._server.patiently(self._advance):
                return answer

    async def _advance(self) -> dict[str, Any] | None:
        self._was_away |= self._server.is_away
        if self._answer_length:
            return await self._download()
        if len(self._text) - self._sent > self._server.up.bytes:
            await self._upload()
            return None
        return await self._apply()

    async def _run_part(self, script: str, offset: int, part: bytes | int) -> Any:
        step = self._step
        lease = step["lease"]
        return await self._server.run(script, step["member"], step["number"], lease, offset, part)

    async def _upload(self) -> None:
        part = self._text[self._sent : self._sent + self._server.up.bytes]
        began = monotonic()
        self._sent = await self._run_part("upload", self._sent, part)
        self._server.up.learn(len(part), monotonic() - began, self._deadline)

    async def _apply(self) -> dict[str, Any] | None:
        step = self._step
        text = await self._server.run(
            "step",
            step["job"],
            step["member"],
            step["number"],
            self._sent,
            self._text[self._sent :],
            self._server.down.bytes,
            int(self._was_away),
        )
        answer: dict[str, Any] = json.loads(text)
        if "uploaded" in answer:  # A new primary has fewer of the parts.
            self._sent = answer["uploaded"]
        elif "length" in answer:
            self._answer_length = answer["length"]
        else:
            return answer
        return None

    async def _download(self) -> dict[str, Any] | None:
        began = monotonic()
        part = await self._run_part("download", len(self._received), self._server.down.bytes)
        if not part:  # The step is forgotten, so it is sent again.
            self._answer_length = 0
            self._received.clear()
            return None
        self._server.down.learn(len(part), monotonic() - began, self._deadline)
        self._received += part
        return json.loads(self._received) if len(self._received) == self._answer_length else None
