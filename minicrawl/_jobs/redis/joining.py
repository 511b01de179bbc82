"""What a machine makes sure of before its first step: a fit server, and a whole job."""

from __future__ import annotations

import asyncio
import logging
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

from minicrawl._async.reactor import is_asyncio_reactor_installed
from minicrawl._jobs.arguments import arguments_of, check_arguments, describe_arguments
from minicrawl._jobs.redis.connection import RETRY_SECONDS, Connection, Refusal, read_script
from minicrawl._jobs.redis.stored import BATCH, FORMAT_VERSION, StoredJob
from minicrawl.exceptions import ConfigurationError, JobFinished
from minicrawl.settings import BaseSettings

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

# The keys of format 1 that a job cannot do without, up to their first colon.
_VITAL_KEYS = {
    *("requests", "failed", "queue", "hosts", "ready", "sleeping", "seen", "marks"),
    *("members", "loans", "fetching", "news", "items"),
}


class Intent(NamedTuple):
    """What a machine was started with."""

    arguments: dict[str, Any]
    anew_after: float | None  # how long ago a finished job must have ended, to be started anew

    @classmethod
    def of(cls, crawler: ICrawler) -> Intent:
        settings = crawler.settings
        after = settings.getfloat("JOB_ANEW_AFTER") if settings.getbool("JOB_ANEW") else None
        return cls(arguments_of(crawler), after)


def check_settings(settings: BaseSettings, lease_seconds: float) -> None:
    if settings["JOBDIR"]:
        raise ConfigurationError("A job has one store. Unset JOBDIR or JOB_STORE_URL.")
    if lease_seconds < 1:
        raise ConfigurationError("JOB_LEASE_SECONDS must be 1 or more.")
    if not 0 <= settings.getfloat("JOB_ANEW_AFTER") < math.inf:
        raise ConfigurationError("JOB_ANEW_AFTER must be a number of seconds, 0 or more.")
    if not is_asyncio_reactor_installed():
        raise ConfigurationError("JOB_STORE_URL needs the asyncio reactor. Unset TWISTED_REACTOR.")


def refuse_stateful(names: list[str]) -> None:
    for name in names:
        raise ConfigurationError(
            f"{name} has restore_checkpoint(), but a job in Redis has no one state to give "
            "back: each machine sees only a part of the items. Keep that state in a store "
            "that they share, or use JOBDIR."
        )


async def join(
    connection: Connection, spider_name: str, keeps_items: bool, intent: Intent
) -> dict[str, str]:
    await _check_commands(connection)
    await _warn_of_eviction(connection)
    await _clear_finished(connection, spider_name, intent.anew_after)
    stored = StoredJob(connection)
    keeps = str(int(keeps_items))
    fields = ("version", FORMAT_VERSION, "spider", spider_name, "keeps_items", keeps)
    arguments = describe_arguments(intent.arguments)
    await connection.run("create", *fields, "id", uuid4().hex, "arguments", arguments)
    if damage := await stored.damage():
        raise ConfigurationError(damage)
    job = await stored.read()
    if job["spider"] != spider_name:
        raise ConfigurationError(
            f"The job {stored.name!r} belongs to the spider {job['spider']!r}, not to "
            f"{spider_name!r}. Give each spider a JOB_NAME of its own."
        )
    if "finished" in job:
        raise _finished(stored.name, intent.anew_after)
    check_arguments(intent.arguments, job.get("arguments"))
    if job["keeps_items"] != keeps:
        raise ConfigurationError(
            f"The job {stored.name!r} began with JOB_KEEP_ITEMS={job['keeps_items']}. Give "
            "every machine that value, or an export would lack items."
        )
    if job["version"] == "1" or "upgrading" in job:
        await _shut_out_old_machines(connection)
        await _list_keys(connection)
        job = await stored.read()
    if job.get("start") == "failed":
        await connection.redis.hdel(connection.prefix + "job", "start")
    return job


def _finished(name: str, anew_after: float | None) -> JobFinished:
    advice = (
        "To start anew, pass --anew or set JOB_ANEW, use another JOB_NAME, "
        "or run: minicrawl job URL --delete"
    )
    if anew_after is not None:
        advice = (
            "This machine counts as late for it: --anew starts it again only once its last "
            f"machine has been gone for JOB_ANEW_AFTER, which is {anew_after:g} seconds."
        )
    return JobFinished(f"The job {name!r} is finished, so there is nothing to do. {advice}")


async def _clear_finished(connection: Connection, spider_name: str, after: float | None) -> None:
    """With no ``after``, only finish a clearing that another machine has begun."""
    rest = "" if after is None else int(after * 1000)
    old_id = await connection.run("anew", "begin", spider_name, FORMAT_VERSION, rest)
    if not old_id:
        return
    logger.info("The job %r was finished, so it starts anew", connection.name)
    cursor = 0
    while True:
        cursor, found = await connection.redis.scan(cursor, connection.prefix + "*", BATCH)
        keys = {key.removeprefix(connection.prefix) for key in found} - {"job"}
        last = [] if cursor else ["job"]
        if not await connection.run("anew", "remove", old_id, *keys, *last) or not cursor:
            return


async def _check_commands(connection: Connection) -> None:
    source, _ = read_script("probe")
    # A cluster refuses to have these in one script, even where one node has every slot.
    keys = [connection.prefix + key for key in ("job", "keys", "probe")]
    if refusal := await connection.redis.eval(source, len(keys), *keys, connection.prefix):
        raise Refusal(refusal)


async def _warn_of_eviction(connection: Connection) -> None:
    """The volatile policies take only keys that expire, and a job can do without those."""
    memory = {}
    try:
        memory = await connection.redis.info("memory")
    except Refusal:
        with suppress(Refusal):
            memory = await connection.redis.config_get("maxmemory*")
    policy = memory.get("maxmemory_policy") or memory.get("maxmemory-policy", "")
    if policy.startswith("allkeys") and int(memory.get("maxmemory", 1)):
        logger.warning(
            "Redis at %s has the maxmemory-policy %s: when it is full it may evict the job's "
            "keys, which ends the job. Set the policy to noeviction.",
            connection.address,
            policy,
        )


async def _shut_out_old_machines(connection: Connection) -> None:
    """The lease of a dead machine runs out. That of a live one is renewed."""
    new_id = uuid4().hex
    first = leases = await connection.run("upgrade", new_id)
    if leases:
        logger.info("Waiting for the leases of an older minicrawl to run out, to upgrade the job")
    while leases:
        if not set(leases) <= set(first):
            members = "; ".join(await StoredJob(connection).members())
            raise ConfigurationError(
                f"An older minicrawl is running the job {connection.name!r}, and the two cannot "
                f"share it. Stop it and upgrade it first, on: {members}"
            )
        await asyncio.sleep(RETRY_SECONDS)
        leases = await connection.run("upgrade", new_id)


async def _list_keys(connection: Connection) -> None:
    """Safe to repeat, and to do while other machines step."""
    cursor = 0
    while True:
        cursor, found = await connection.redis.scan(cursor, connection.prefix + "*", BATCH)
        keys = [key.removeprefix(connection.prefix) for key in found]
        vital = [key for key in keys if key.partition(":")[0] in _VITAL_KEYS]
        await connection.run("upgrade", "", *vital)
        if not cursor:
            break
    await connection.redis.hdel(connection.prefix + "job", "upgrading")
