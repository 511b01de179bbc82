"""The line to a job's server, which may be slow, break, or come to lead to another server."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from functools import cache
from hashlib import sha1
from importlib.resources import files
from time import monotonic
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from minicrawl._jobs.redis.refusals import explain, will_pass
from minicrawl.exceptions import ConfigurationError

try:
    from redis import RedisError
    from redis.asyncio import BlockingConnectionPool, Redis
    from redis.client import NEVER_DECODE
    from redis.exceptions import BusyLoadingError, NoScriptError, ResponseError
except ImportError:
    raise ConfigurationError("A job in Redis needs: pip install 'minicrawl[redis]'") from None

logger = logging.getLogger("minicrawl.jobs")

T = TypeVar("T")

RETRY_SECONDS = 0.5
TIMEOUT_SECONDS = 10
MIN_PART_BYTES = 8 * 1024
MAX_PART_BYTES = 1024 * 1024
TROUBLE = (RedisError, OSError)
Refusal = ResponseError
_LIBRARIES = {"step": ["rights", "loans"], "probe": ["rights"]}


class JobError(RedisError):
    """The crawl has lost its job, and the message says how."""


class PartSize:
    """How many bytes cross the line in good time. What is larger goes in parts.

    Buffers on the way hide the progress of a transfer, so only an answer for each part tells a
    slow line from a dead one.
    """

    def __init__(self) -> None:
        self.bytes = 2 * MIN_PART_BYTES

    def learn(self, size: int, seconds: float, deadline: float) -> None:
        allowed = deadline / 4
        if seconds > allowed:
            self.bytes = max(MIN_PART_BYTES, self.bytes // 2)
        elif seconds < allowed / 2:
            self.bytes = min(MAX_PART_BYTES, max(self.bytes, 2 * size))


class _Pool(BlockingConnectionPool):
    """It waits when it is full, where the default pool fails as if the server were away."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.trusted: set[Any] = set()

    async def ensure_connection(self, connection: Any) -> None:
        if connection not in self.trusted:
            self.trusted.add(connection)
            await connection.disconnect(nowait=True)
        await super().ensure_connection(connection)


class Connection:
    def __init__(self, url: str, job_name: str = "") -> None:
        try:
            _check_url(url)
            self._pool = _Pool.from_url(
                url, decode_responses=True, protocol=2, socket_timeout=TIMEOUT_SECONDS
            )
            self._pool.make_connection()
        except (TypeError, ValueError):
            # Not the library's message, which may quote a part of the password.
            raise ConfigurationError(
                "The job's URL is not valid. Write redis://HOST[:PORT][/NUMBER], or rediss:// for "
                "TLS. Put :PASSWORD@ before the host, and percent-encode any / ? # or @ in it."
            ) from None
        self.redis: Any = Redis.from_pool(self._pool)
        where = self._pool.connection_kwargs
        self.address = where.get("path") or f"{where.get('host')}:{where.get('port', 6379)}"
        self.timeout: float = where["socket_timeout"]
        self.name = job_name
        self.patience: Callable[[], float] = lambda: math.inf  # seconds to wait for an answer
        self.up = PartSize()
        self.down = PartSize()
        self._away_since: float | None = None
        self._causes_told: set[type[Exception]] = set()

    @property
    def prefix(self) -> str:
        return f"minicrawl:{quote(self.name, safe='')}:"

    @property
    def is_away(self) -> bool:
        return self._away_since is not None

    def refused(self, error: Exception) -> ConfigurationError:
        return ConfigurationError(explain(error, self.address))

    async def connect(self) -> None:
        while True:
            try:
                await self.redis.ping()
                return
            except BusyLoadingError:
                await asyncio.sleep(RETRY_SECONDS)
            except TROUBLE as error:
                raise self.refused(error) from None

    async def run(self, script: str, *arguments: str | bytes | int) -> Any:
        """Run one of this package's scripts. Text comes back as bytes."""
        source, digest = read_script(script)
        words = (0, self.prefix, *arguments)
        as_bytes = {NEVER_DECODE: True}  # A part may end inside a character.
        try:
            return await self.redis.execute_command("EVALSHA", digest, *words, **as_bytes)
        except NoScriptError:
            return await self.redis.execute_command("EVAL", source, *words, **as_bytes)

    async def patiently(self, ask: Callable[[], Awaitable[T]]) -> T:
        """Ask until there is an answer. The question must be safe to repeat."""
        while True:
            try:
                answer = await ask()
            except TROUBLE as error:
                if not will_pass(error):
                    raise JobError(explain(error, self.address)) from None
                self._note_outage(error)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                if self.is_away:
                    logger.warning("Redis at %s is back", self.address)
                self._away_since = None
                self._causes_told.clear()
                return answer

    def _note_outage(self, error: Exception) -> None:
        self._pool.trusted.clear()  # After a failover, only a new connection finds the primary.
        self.up = PartSize()
        self.down = PartSize()
        if type(error) not in self._causes_told:
            self._causes_told.add(type(error))
            logger.warning("Waiting for Redis at %s: %s", self.address, error)
        if self._away_since is None:
            self._away_since = monotonic()
        if monotonic() - self._away_since > self.patience():
            raise JobError(
                "The server is still away, so this machine leaves without telling it. "
                "What it had borrowed will be lent again."
            ) from None


@cache
def read_script(name: str) -> tuple[bytes, str]:
    """Its source, after the files that it builds on, and the digest that the server knows it by."""
    folder = files(__package__)
    names = ["keys", *_LIBRARIES.get(name, []), name]
    source = b"".join(folder.joinpath(f"{each}.lua").read_bytes() for each in names)
    return source, sha1(source, usedforsecurity=False).hexdigest()


def _check_url(url: str) -> None:
    """The library ignores what it cannot read, and would take a part of a password for the host."""
    parts = urlsplit(url)
    database = parts.path.strip("/") or "0"
    if parts.scheme != "unix" and ("@" in parts.query + parts.fragment or not database.isdecimal()):
        raise ValueError
