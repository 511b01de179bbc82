"""Tells whether an earlier run of a job on Redis had the same feed.

Such a job keeps no feeds, so each run writes only its own items. A run that resumes one must not
do away with the file of the runs before it.
"""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from minicrawl.extensions.feedexport.options import timestamp

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.extensions.feedexport")

TOPIC = "feed"
ADVICE = "For one whole file, use -o, or JOB_KEEP_ITEMS and then: minicrawl job URL --export FILE"


class EarlierRuns:
    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._run = uuid4().hex
        self._places: set[str] = set()
        crawler.shared.holders[TOPIC] = self

    def hear(self, fact: list[str]) -> None:
        run, place = fact
        if run != self._run:
            self._places.add(place)

    def announce(self, name: str) -> None:
        place = _place_of(name)
        self._crawler.shared.publish(TOPIC, f"{self._run} {place}", [self._run, place])

    def have_items_of(self, name: str) -> bool:
        value = self._crawler.stats.get_value
        lacks_some: bool = value("job/item_scraped_count", 0) > value("item_scraped_count", 0)
        return lacks_some and _place_of(name) in self._places


def keep_earlier_file(path: Path) -> None:
    """Under a second name, as it may be all that holds the earlier runs' items."""
    kept = ""
    with suppress(OSError):  # Some shares have no links.
        copy = Path(f"{path}.{timestamp('milliseconds')}.earlier")
        copy.hardlink_to(path.resolve())
        kept = f" What it held is in {copy}."
    logger.warning("%s gets only this run's part of the job on Redis.%s %s", path, kept, ADVICE)


def _place_of(name: str) -> str:
    """By the folder's number and not the host's name, which a container changes at each run."""
    if "://" in name and not name.startswith("file:"):
        return name
    path = Path(name.removeprefix("file://")).absolute()
    folder = next(each for each in path.parents if each.exists())
    return f"{folder.stat().st_ino} {path}"
