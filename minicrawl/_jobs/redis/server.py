"""The connection to a job's server, and what can be done to a job from outside a crawl."""

from __future__ import annotations

import asyncio
import json
import logging
import math
import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.resources import files
from time import monotonic
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlsplit
from uuid import uuid4

from minicrawl.exceptions import ConfigurationError

try:
    from redis import RedisError
    from redis.asyncio import BlockingConnectionPool, Redis
    from redis.exceptions import BusyLoadingError, ResponseError
except ImportError:
    raise ConfigurationError("A job in Redis needs: pip install 'minicrawl[redis]'") from None

logger = logging.getLogger("minicrawl.jobs")

T = TypeVar("T")

FORMAT_VERSION = 1
RETRY_SECONDS = 0.5
TIMEOUT_SECONDS = 10
TROUBLE = (RedisError, OSError)
# Others that pass have their own classes. Redis 6 puts them inside the script's own error.
_PASSING_REFUSAL = re.compile(r"(^| -)(BUSY|MISCONF|NOREPLICAS|OOM|READONLY) ")


class JobError(RedisError):
    """The crawl has lost its job, and the message says how."""


class Server:
    def __init__(self, url: str, job_name: str = "") -> None:
        try:
            _check_url(url)
            # The default pool, when it is full, fails as if the server were away.
            pool = BlockingConnectionPool.from_url(
                url, decode_responses=True, protocol=2, socket_timeout=TIMEOUT_SECONDS
            )
            pool.make_connection()
        except (TypeError, ValueError):
            # Not the library's message, which may quote a part of the password.
            raise ConfigurationError(
                "The job's URL is not valid. Write redis://HOST[:PORT][/NUMBER], or rediss:// for "
                "TLS. Put :PASSWORD@ before the host, and percent-encode any / ? # or @ in it."
            ) from None
        self.redis: Any = Redis.from_pool(pool)
        where = pool.connection_kwargs
        self.address = where.get("path") or f"{where.get('host')}:{where.get('port', 6379)}"
        self.name = job_name
        self.patience: Callable[[], float] = lambda: math.inf  # seconds to wait for an answer
        self._away_since: float | None = None
        self._scripts = {
            name: self.redis.register_script(files(__package__).joinpath(f"{name}.lua").read_text())
            for name in ("step", "retry")
        }

    @property
    def prefix(self) -> str:
        return f"minicrawl:{quote(self.name, safe='')}:"

    async def connect(self) -> None:
        while True:
            try:
                await self.redis.ping()
                return
            except BusyLoadingError:
                await asyncio.sleep(RETRY_SECONDS)
            except TROUBLE as error:
                raise ConfigurationError(
                    f"Cannot use Redis at {self.address}: {str(error).rstrip('.')}. "
                    "Check the URL and its password, and that the server is running."
                ) from None

    async def patiently(self, ask: Callable[[], Awaitable[T]]) -> T:
        """Ask until there is an answer. The question must be safe to repeat."""
        while True:
            try:
                answer = await ask()
            except TROUBLE as error:
                if type(error) is ResponseError and not _PASSING_REFUSAL.search(str(error)):
                    raise
                if self._away_since is None:
                    logger.warning("Waiting for Redis at %s: %s", self.address, error)
                    self._away_since = monotonic()
                if monotonic() - self._away_since > self.patience():
                    raise JobError(
                        "The server is still away, so this machine leaves without telling it. "
                        "What it had borrowed will be lent again."
                    ) from None
                await asyncio.sleep(RETRY_SECONDS)
            else:
                if self._away_since is not None:
                    logger.warning("Redis at %s is back", self.address)
                self._away_since = None
                return answer

    async def step(self, step: dict[str, Any]) -> dict[str, Any]:
        arguments = [self.prefix, json.dumps(step)]
        text = await self.patiently(lambda: self._scripts["step"](args=arguments))
        answer: dict[str, Any] = json.loads(text)
        if "deleted" in answer:
            raise JobError("It is gone: it was deleted, or the server has lost its data.")
        return answer

    async def join(self, spider_name: str, keeps_items: bool) -> dict[str, str]:
        """The job's own fields. It is made if there is none."""
        new = {"version": FORMAT_VERSION, "spider": spider_name, "id": uuid4().hex}
        new["keeps_items"] = int(keeps_items)
        if not await self.redis.exists(self.prefix + "job"):
            transaction = self.redis.pipeline()
            for field, value in new.items():
                transaction.hsetnx(self.prefix + "job", field, value)
            await transaction.execute()
        job = await self.read()
        if job["spider"] != spider_name:
            raise ConfigurationError(
                f"The job {self.name!r} belongs to the spider {job['spider']!r}, not to "
                f"{spider_name!r}. Give each spider a JOB_NAME of its own."
            )
        if job["keeps_items"] != str(new["keeps_items"]) and "finished" not in job:
            raise ConfigurationError(
                f"The job {self.name!r} began with JOB_KEEP_ITEMS={job['keeps_items']}. Give "
                "every machine that value, or an export would lack items."
            )
        if job.get("start") == "failed":
            await self.redis.hdel(self.prefix + "job", "start")
        return job

    async def read(self) -> dict[str, str]:
        job: dict[str, str] = await self.redis.hgetall(self.prefix + "job")
        if not job:
            raise ConfigurationError(f"Redis at {self.address} has no job called {self.name!r}.")
        if job.get("version") != str(FORMAT_VERSION):
            raise ConfigurationError(
                f"The job {self.name!r} has format {job.get('version')}, and this minicrawl reads "
                f"format {FORMAT_VERSION}. Upgrade minicrawl, or use another JOB_NAME."
            )
        return job

    async def job_names(self) -> list[str]:
        keys = {key async for key in self.redis.scan_iter("minicrawl:*:job", 1000, "hash")}
        return sorted(unquote(key.split(":")[1]) for key in keys if key.count(":") == 2)

    async def members(self) -> list[str]:
        """What each machine whose lease holds last said of itself."""
        seconds, microseconds = await self.redis.time()
        now = seconds * 1000 + microseconds // 1000
        names = await self.redis.zrangebyscore(self.prefix + "members", now, "+inf")
        about = [await self.redis.hget(f"{self.prefix}member:{name}", "about") for name in names]
        return sorted(filter(None, about))

    async def failures(self, most: int) -> list[tuple[int, str, str]]:
        """The commonest reasons: how many requests, why, and one of them."""
        counts, examples = Counter[str](), {}
        async for number, reason in self.redis.hscan_iter(self.prefix + "failed", count=1000):
            counts[reason] += 1
            examples[reason] = number
        return [
            (count, reason, row.split(" ", 2)[2])
            for reason, count in counts.most_common(most)
            if (row := await self.redis.hget(self.prefix + "requests", examples[reason]))
        ]

    async def items(self) -> AsyncIterator[dict[str, Any]]:
        first = 0
        while lines := await self.redis.lrange(self.prefix + "items", first, first + 999):
            first += len(lines)
            for line in lines:
                yield json.loads(line)

    async def retry_failed(self) -> int:
        return int(await self._scripts["retry"](args=[self.prefix]))

    async def delete(self) -> None:
        """The key that makes it a job loses its id first, and goes last."""
        await self.redis.hset(self.prefix + "job", mapping={"id": "", "finished": 1})
        async for key in self.redis.scan_iter(self.prefix + "*", 1000):
            if key != self.prefix + "job":
                await self.redis.unlink(key)
        await self.redis.unlink(self.prefix + "job")


def _check_url(url: str) -> None:
    """The library ignores what it cannot read, and would take a part of a password for the host."""
    parts = urlsplit(url)
    database = parts.path.strip("/") or "0"
    if parts.scheme != "unix" and ("@" in parts.query + parts.fragment or not database.isdecimal()):
        raise ValueError
