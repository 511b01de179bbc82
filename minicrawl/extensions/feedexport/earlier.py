"""Tells whether an earlier run of a job on Redis had the same feed.

Such a job keeps no feeds, so each run writes only its own items. A run that resumes one must not
put those in the place of a file.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

TOPIC = "feed"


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


def _place_of(name: str) -> str:
    """By the folder's number and not the host's name, which a container changes at each run."""
    if "://" in name and not name.startswith("file:"):
        return name
    path = Path(name.removeprefix("file://")).absolute()
    folder = next(each for each in path.parents if each.exists())
    return f"{folder.stat().st_ino} {path}"
