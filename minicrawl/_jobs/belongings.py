"""What a job keeps besides requests: the spider's state, cookies, counts and sleeping hosts."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from minicrawl.downloadermiddlewares.cookies import CookiesMiddleware
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl._jobs.store import JobStore

# Stats that describe one run, and do not add up over several.
_OF_ONE_RUN = ("elapsed_", "feedexport/", "log_count/", "memusage/", "responses_per", "items_per")


class Belongings:
    def __init__(self, store: JobStore) -> None:
        self._store = store
        self._crawler = store.crawler

    def restore(self, notes: dict[str, str], cookies: Iterable[str]) -> None:
        crawler, load = self._crawler, self._store.codec.loads
        try:
            state = load(notes.get("state", "{}"))
        except ValueError as error:
            raise ConfigurationError(f"Cannot read the job's spider.state. {error}") from None
        if state or not hasattr(crawler.spider, "state"):
            crawler.spider.state = state  # type: ignore[attr-defined]
        for name, count in json.loads(notes.get("counts", "{}")).items():
            crawler.stats.inc_value(name, count)
        crawler.failures.successes += int(notes.get("successes", 0))
        now = crawler.clock.seconds()
        for key, wakes_at in json.loads(notes.get("sleeping", "{}")).items():
            crawler.slots.sleep(key, wakes_at - now)
        if (jars := crawler.get_downloader_middleware(CookiesMiddleware)) is not None:
            for change in cookies:
                jars.apply(load(change))
            jars.listeners.append(self._store.keep_cookie)

    def notes(self) -> dict[str, str]:
        crawler, now = self._crawler, self._crawler.clock.seconds()
        counts = {
            name: value
            for name, value in crawler.stats.get_stats().items()
            if type(value) is int and type(name) is str and not name.startswith(_OF_ONE_RUN)
        }
        if self._store.held_items and "item_scraped_count" in counts:
            counts["item_scraped_count"] -= self._store.held_items  # They would be scraped again.
        sleeping = {
            key: slot.ready_at for key, slot in crawler.slots.items() if slot.ready_at > now
        }
        notes = {
            "counts": json.dumps(counts),
            "sleeping": json.dumps(sleeping),
            "successes": str(crawler.failures.successes),
        }
        if state := self._store.written(getattr(crawler.spider, "state", {}), "spider.state"):
            notes["state"] = state
        return notes
