"""What ``job --export`` has to know of a job in Redis, to give only its changes."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from minicrawl.core.figures import MISLED, MISLED_DUPLICATE
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl._jobs.redis.stored import StoredJob

MAX_REASONS = 1000

_hides_nothing = re.compile(
    r"HTTP status 4(04|10)|IgnoreRequest(?!: robots.txt could not|: more redirects|.*HTTPCACHE)"
).search


async def may_lack_items(job: StoredJob) -> bool:
    """Its items do not say which page they are from, so any failure may have cost any of them."""
    fields = await job.read()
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
    if any(int(fields.get(f"figure {name}", 0)) for name in (MISLED, MISLED_DUPLICATE)):
        return True
    harmless = sum(n for n, reason, _ in await job.failures(MAX_REASONS) if _hides_nothing(reason))
    return harmless < await job.count_failures()
