"""Sorts of page, told apart by their URLs. A site's index lacks what its articles have."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import urlsplit

LARGE_SORT = 20  # Among this many items, one with a field is an exception.
_FIRST_WORD = re.compile(r"[^\W_]*")
_DIGIT = re.compile(r"\d")


def sort_of(url: str) -> str:
    """The host, the folders and the first word of the page's name. Numbers are all alike."""
    parts = urlsplit(url)
    *folders, name = parts.path.rstrip("/").split("/")
    words = [*folders, _FIRST_WORD.findall(name)[0]]
    host = (parts.hostname or "").removeprefix("www.")
    return host + "/".join("#" if _DIGIT.search(word) else word for word in words)


@dataclass(slots=True, eq=False)
class PageSort:
    """The items from one sort of page."""

    last: int = 0  # an item's number
    counts: Counter[int] = field(default_factory=Counter)  # by batch
    filled: int = 0  # a bit for each field that any of them had
    filled_again: int = 0  # and for each that a second one had
    looks_broken: bool = False

    def lacks_by_nature(self, field_bit: int) -> bool:
        filled = self.filled_again if self.counts.total() >= LARGE_SORT else self.filled
        return not (self.looks_broken or filled & field_bit)

    def merge_batches(self) -> None:
        merged: Counter[int] = Counter()
        for batch, count in self.counts.items():
            merged[batch // 2] += count
        self.counts = merged

    def count_after(self, number: int, batch: int) -> int:
        """Of the items that follow that one, which is in that batch."""
        earliest = batch if self.last > number else batch + 1
        return sum(count for each, count in self.counts.items() if each >= earliest)
