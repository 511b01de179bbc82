"""What ``job --export`` has to know of a job in Redis, to give only its changes."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from minicrawl._changes.doubts import DROPPED, INCOMPLETE
from minicrawl.core.figures import DOUBTFUL, FAILED, MISLED, MISLED_DUPLICATE, RAISED
from minicrawl.exceptions import ConfigurationError
from minicrawl.spiders import Spider

if TYPE_CHECKING:
    from minicrawl._jobs.redis.stored import StoredJob

MAX_REASONS = 1000

_hides_nothing = re.compile(
    r"HTTP status 4(04|10)|IgnoreRequest(?!: robots.txt could not|: more redirects|.*HTTPCACHE)"
).search


class FinishedJob(NamedTuple):
    id: str
    progress: str  # It differs once a retry has brought something.
    may_lack_items: bool


class ExportSpider(Spider):
    """Its start gives the items of a job in Redis."""

    job: FinishedJob | None = None  # with --since


async def examine(job: StoredJob, fields: dict[str, str]) -> FinishedJob:
    """Its items do not say which page they are from, so any failure may have cost any of them."""
    if damage := await job.damage():
        raise ConfigurationError(damage)
    if "finished" not in fields:
        raise ConfigurationError(
            f"The job {job.name!r} has not finished, so its changes are not known yet. "
            "Finish it, or export it without --since."
        )
    if "bad verdict" in fields:
        raise ConfigurationError(
            f"The job {job.name!r} was a bad run, so the history stays as it is. "
            "Crawl it anew or retry its failures, or export it without --since."
        )
    if "unjudged" in fields:
        raise ConfigurationError(
            f"The job {job.name!r} has finished, but no machine has said that it was a good run. "
            "Wait for them to end. If they have, crawl it anew, or export it without --since."
        )
    figures = Counter(
        {
            name.removeprefix("figure "): int(count)
            for name, count in fields.items()
            if name.startswith("figure ")
        }
    )
    failures = await job.count_failures()
    harmless = sum(n for n, reason, _ in await job.failures(MAX_REASONS) if _hides_nothing(reason))
    may_lack_items = (
        harmless < failures
        or any(figures[name] for name in (FAILED, RAISED, MISLED, MISLED_DUPLICATE, DOUBTFUL))
        or bool(figures[INCOMPLETE] and figures[DROPPED])
    )
    progress = f"{await job.count_items()} items, {failures - harmless} failures"
    return FinishedJob(fields["id"], progress, may_lack_items)
