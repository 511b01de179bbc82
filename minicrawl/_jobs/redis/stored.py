"""A job's keys, as they are seen from outside a crawl."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator
from time import monotonic
from typing import Any
from urllib.parse import unquote

from minicrawl._jobs.redis.connection import Connection, Refusal
from minicrawl._jobs.redis.refusals import explain_loss
from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters._tagged import decode_item

FORMAT_VERSION = 2
BATCH = 1000
# Any of these shows that there is a job, or what is left of one.
_MAIN_KEYS = ("job", "keys", "requests", "seen", "items", "hosts")


class StoredJob:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._redis = connection.redis
        self._prefix = connection.prefix
        self.name = connection.name

    async def names_on_server(self) -> list[str]:
        names = set()
        async for key in self._redis.scan_iter("minicrawl:*", BATCH):
            name, _, rest = key.removeprefix("minicrawl:").partition(":")
            if rest in _MAIN_KEYS:
                names.add(unquote(name))
        return sorted(names)

    async def read(self) -> dict[str, str]:
        """The job's own fields."""
        job: dict[str, str] = await self._redis.hgetall(self._prefix + "job")
        if not job:
            if await self._redis.exists(*(self._prefix + key for key in _MAIN_KEYS[1:])):
                return {"lost": "job"}
            address = self.connection.address
            raise ConfigurationError(f"Redis at {address} has no job called {self.name!r}.")
        if job.get("version") not in ("1", str(FORMAT_VERSION)):
            raise ConfigurationError(
                f"The job {self.name!r} has format {job.get('version')}, and this minicrawl reads "
                f"formats up to {FORMAT_VERSION}. Upgrade minicrawl, or use another JOB_NAME."
            )
        return job

    async def damage(self) -> str | None:
        """What the job has lost, and what to do about it."""
        job = await self.read()
        if "clearing" in job:
            return "The job was finished, and is being cleared. The next crawl starts it anew."
        if key := job.get("lost"):
            return explain_loss(key)
        if "id" not in job:
            return "The job is half deleted. Finish that with: minicrawl job URL --delete"
        if job["version"] != "1" and (key := await self._missing_key()):
            return explain_loss(key)
        return None

    async def _missing_key(self) -> str | None:
        cursor = 0
        while True:
            cursor, keys = await self._redis.sscan(self._prefix + "keys", cursor, count=BATCH)
            found = await self._redis.exists(*(self._prefix + key for key in keys)) if keys else 0
            if found < len(keys) and (key := await self.connection.run("audit", *keys)):
                return str(key, "utf-8")
            if not cursor:
                return None if await self._redis.exists(self._prefix + "keys") else "keys"

    async def members(self) -> list[str]:
        """What each machine whose lease holds last said of itself."""
        seconds, microseconds = await self._redis.time()
        now = seconds * 1000 + microseconds // 1000
        names = await self._redis.zrangebyscore(self._prefix + "members", now, "+inf")
        about = [await self._redis.hget(f"{self._prefix}member:{name}", "about") for name in names]
        return sorted(filter(None, about))

    async def count_failures(self) -> int:
        return int(await self._redis.hlen(self._prefix + "failed"))

    async def failures(self, most: int) -> list[tuple[int, str, str]]:
        """The commonest reasons: how many requests, why, and one of them."""
        counts = Counter[str]()
        examples = {}
        async for number, reason in self._redis.hscan_iter(self._prefix + "failed", count=BATCH):
            counts[reason] += 1
            examples[reason] = number
        return [
            (count, reason, row.split(" ", 2)[2])
            for reason, count in counts.most_common(most)
            if (row := await self._redis.hget(self._prefix + "requests", examples[reason]))
        ]

    async def count_items(self) -> int:
        return int(await self._redis.llen(self._prefix + "items"))

    async def items(self) -> AsyncIterator[dict[str, Any]]:
        index = 0
        unfinished = b""
        while part := await self._read_items(index, len(unfinished)):
            *lines, unfinished = (unfinished + part).split(b"\n")
            index += len(lines)
            for line in lines:
                yield decode_item(line)

    async def _read_items(self, index: int, offset: int) -> bytes:
        connection = self.connection
        began = monotonic()
        try:
            part: bytes = await connection.run("export", index, offset, connection.down.bytes)
        except Refusal:  # A user who may only read gets whole items, however large.
            lines = await self._redis.lrange(self._prefix + "items", index, index + BATCH - 1)
            return "".join(f"{line}\n" for line in lines).encode()[offset:]
        connection.down.learn(len(part), monotonic() - began, connection.timeout)
        return part

    async def retry_failed(self) -> int:
        if damage := await self.damage():
            raise ConfigurationError(damage)
        return int(await self.connection.run("retry"))

    async def delete(self) -> None:
        """The job loses its id first, and its own key last. A full server allows only removals."""
        await self._redis.hdel(self._prefix + "job", "id")
        async for key in self._redis.scan_iter(self._prefix + "*", BATCH):
            if key != self._prefix + "job":
                await self._redis.unlink(key)
        await self._redis.unlink(self._prefix + "job")
