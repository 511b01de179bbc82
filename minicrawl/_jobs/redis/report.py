"""What a machine has done since its last step, in the terms that ``step.lua`` reads."""

from __future__ import annotations

import json
import logging
import os
import socket
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from minicrawl._log import hide_passwords
from minicrawl._log.failures import DescribedError
from minicrawl.core.figures import DOUBTFUL, FAILURES, MISLED, MISLED_DUPLICATE, OK, UNWRITTEN
from minicrawl.extensions.checks import Checks

if TYPE_CHECKING:
    from minicrawl._jobs.batch import Batch
    from minicrawl._jobs.redis.server import Server
    from minicrawl.core.lease import Lease
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")


class News:
    """What the next step takes to the server, besides the batch."""

    def __init__(self) -> None:
        self.added: list[tuple[Request, dict[str, Any]]] = []
        self.items: list[tuple[str, str]] = []
        self.downloaded: list[str] = []
        self.claims: list[Lease] = []
        self.claims_dropped: list[int] = []
        self.start_ended: str | None = None


def as_text(digests: Iterable[bytes]) -> list[str]:
    return [b64encode(each).decode().rstrip("=") for each in digests]


def work_done(batch: Batch, news: News, ids: dict[int, str]) -> dict[str, Any]:
    """``ids`` are the server's, by account. Those of what has ended are taken out."""

    def end_claims(accounts: list[int]) -> list[str]:
        return [ids.pop(account).removeprefix("pin:") for account in accounts if account in ids]

    return {
        "added": [new for _, new in news.added],
        "seen": as_text(batch.seen),
        "marks": {ids[a]: b"".join(marks).hex() for a, marks in batch.marks.items() if ids.get(a)},
        "items": news.items,
        "downloaded": news.downloaded,
        "done": [ids.pop(account) for account in batch.done if account in ids],
        "failed": {ids.pop(a): reason for a, reason in batch.failed.items() if a in ids},
        "claims": as_text(lease.account.fingerprints[0] for lease in news.claims),
        "claims_done": end_claims(batch.closed),
        "claims_dropped": end_claims(news.claims_dropped),
        "start_ended": news.start_ended or False,
        "facts": batch.facts,
    }


class Progress:
    """This machine's counts, which the server adds to the job's, and what it says in return."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._told = Counter[str]()

    def report(self, is_last: bool) -> dict[str, Any]:
        pages = self._crawler.stats.get_value("response_received_count", 0)
        items = self._crawler.stats.get_value("item_scraped_count", 0)
        told = self._told
        self._told = Counter(successes=self._crawler.failures.successes, scraped=items)
        figures = self._crawler.figures
        self._told.update(
            {f"figure {name}": count for name, count in figures.of_this_run().items()}
        )
        counts = {name: count - told[name] for name, count in self._told.items()}
        if is_last:  # The answer has the total of each name that is sent.
            fields = (f"filled {name}" for name in figures.paths)
            names = (OK, *FAILURES, MISLED, MISLED_DUPLICATE, UNWRITTEN, "items", *fields)
            counts = {f"figure {name}": 0 for name in names} | counts
        machine = f"{socket.gethostname()}, process {os.getpid()}"
        return {
            "about": f"{machine}: {pages:,} pages, {items:,} items",
            "counts": {name: count for name, count in counts.items() if count or is_last},
        }

    def count_lost_item(self, lease: Lease, item: Any, error: Exception) -> None:
        """One that the job cannot keep."""
        self._crawler.failures.record("export", error, lease.url, "an item for the job")
        self._crawler.figures.run[DOUBTFUL] += 1
        if rejects := self._crawler.engine.scraper.items.rejects:
            rejects.item_not_kept(lease, item, error)

    def hear_deaths(self, answer: dict[str, Any]) -> None:
        for text in answer["set_aside"]:
            error = DescribedError("This request keeps killing its machine, and is set aside.")
            self._crawler.failures.record("code", error, json.loads(text)["v"]["url"])
        for server_id, text, *_ in answer["loans"]:
            if server_id in answer["suspects"]:
                url = hide_passwords(json.loads(text)["v"]["url"])
                logger.warning("%s was running when a machine died. It now runs alone.", url)

    def hear_totals(self, answer: dict[str, Any]) -> None:
        self._crawler.failures.successes = answer["successes"]
        figures = self._crawler.figures
        for key in filter(lambda key: key.startswith("figure "), answer):
            name = key.removeprefix("figure ")
            figures.others[name] = answer[key] - self._told[f"figure {name}"]
        self._crawler.stats.set_value("job/item_scraped_count", answer["scraped"])
        self._crawler.stats.set_value("job/request_count", answer["requests"])

    async def tell_verdict(self, server: Server, job_id: str, reason: str) -> None:
        """Once the totals are heard. An export must not take a bad job's items for the site."""
        if reason != "finished" or not self._crawler.settings.getbool("JOB_KEEP_ITEMS"):
            return
        if checks := self._crawler.get_extension(Checks):
            checks.judge(reason)
        verdict = "bad" if self._crawler.failures.spoil_the_items else "good"
        await server.patiently(lambda: server.run("verdict", job_id, verdict))
