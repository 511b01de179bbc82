"""How often each field of a kind of item was filled, from the first item to the last."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, combinations
from typing import Any

MAX_BATCHES = 100
MAX_FIELDS = 200
MAX_DEPTH = 3
FIRST_SAMPLES, LAST_SAMPLES = 2, 2
# How much likelier, as a logarithm, a gap must make the counts than one steady rate does.
# Chance reaches it in well under one field in a hundred.
MIN_EVIDENCE = 12

Sample = tuple[int, str, Mapping[Any, Any]]  # the item's number, its page, its fields


@dataclass(slots=True)
class Fill:
    counts: list[int] = field(default_factory=lambda: [0] * MAX_BATCHES)
    last_filled: int = 0  # the item's number
    empty_since: str = ""  # the page of the item after that one
    last_empty: dict[int, str] = field(default_factory=dict)  # a page, by batch


class ItemKind:
    def __init__(self, name: str) -> None:
        self.name = name
        self.count = 0
        self.batch_size = 1  # It doubles as the crawl goes on.
        self.fields: dict[str, Fill] = {}
        self._first: list[Sample] = []
        self._last: deque[Sample] = deque(maxlen=LAST_SAMPLES)

    def add(self, item: Mapping[Any, Any], url: str) -> None:
        if self.count == self.batch_size * MAX_BATCHES:
            self._double()
        batch = self.count // self.batch_size
        self.count += 1
        samples = self._first if self.count <= FIRST_SAMPLES else self._last
        samples.append((self.count, url, dict(item)))
        values = dict(_flattened(item))
        if not values.keys() <= self.fields.keys():
            new = [name for name in values if name not in self.fields]
            self.fields |= {name: Fill() for name in new[: MAX_FIELDS - len(self.fields)]}
        for name, fill in self.fields.items():
            if _is_filled(values.get(name)):
                fill.counts[batch] += 1
                fill.last_filled = self.count
            else:
                fill.last_empty[batch] = url
                if fill.last_filled == self.count - 1:
                    fill.empty_since = url

    @property
    def samples(self) -> list[Sample]:
        return [*self._first, *self._last]

    @property
    def batches(self) -> list[range]:
        """The numbers of the items in each."""
        size, end = self.batch_size, self.count + 1
        return [range(first, min(first + size, end)) for first in range(1, end, size)]

    @cached_property
    def findings(self) -> dict[str, str]:
        """For the end of the crawl: a sentence on each field that was never filled, or lapsed."""
        found = {name: self._finding(fill) for name, fill in self.fields.items()}
        ranked = sorted(found, key=lambda name: not self.fields[name].last_filled)
        return {name: f"{self.name}: {name} {found[name]}" for name in ranked if found[name]}

    def _finding(self, fill: Fill) -> str | None:
        if not fill.last_filled:
            return "was never filled."
        filled = [0, *accumulate(fill.counts)]
        seen = [0, *accumulate(map(len, self.batches))]
        total, everything = filled[-1], self.count
        # The items since it was last filled are known exactly; other gaps only by the batch.
        stopped = _evidence(0, everything - fill.last_filled, total, everything)
        evidence, start, end = max(
            (_evidence(filled[b] - filled[a], seen[b] - seen[a], total, everything), a, b)
            for a, b in combinations(range(len(seen)), 2)
        )
        if stopped >= max(MIN_EVIDENCE, evidence):
            return (
                f"stopped being filled after item {fill.last_filled:,} of {everything:,}. "
                f"Until then it was in {percent(total, fill.last_filled)}."
                + (f" It is missing at {fill.empty_since}" if fill.empty_since else "")
            )
        if evidence < MIN_EVIDENCE:
            return None
        inside, size = filled[end] - filled[start], seen[end] - seen[start]
        url = next(filter(None, map(fill.last_empty.get, range(start, end))), "")
        return (
            f"is in {percent(inside, size)} of items {seen[start] + 1:,} to {seen[end]:,}, "
            f"but in {percent(total - inside, everything - size)} of the others."
            + (f" It is missing at {url}" if url else "")
        )

    def _double(self) -> None:
        self.batch_size *= 2
        for fill in self.fields.values():
            fill.counts = [sum(fill.counts[2 * n : 2 * n + 2]) for n in range(MAX_BATCHES)]
            fill.last_empty = {batch // 2: url for batch, url in fill.last_empty.items()}


def percent(part: int, whole: int) -> str:
    """Never rounded to 0% or 100%, which would hide the exceptions."""
    share = round(100 * part / whole)
    return f"{min(max(share, 1), 99) if 0 < part < whole else share}%"


def _evidence(filled: int, size: int, all_filled: int, all_size: int) -> float:
    """For a stretch of items being filled at most half as often as the others."""
    others_filled, others = all_filled - filled, all_size - size
    if not size or not others or filled / size > others_filled / others / 2:
        return 0
    split = _likelihood(filled, size) + _likelihood(others_filled, others)
    return split - _likelihood(all_filled, all_size)


def _likelihood(filled: int, size: int) -> float:
    return sum(count * math.log(count / size) for count in (filled, size - filled) if count)


def _flattened(
    item: Mapping[Any, Any], prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        yield f"{prefix}{key}", value
        if depth < MAX_DEPTH and isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)


def _is_filled(value: Any, depth: int = 0) -> bool:
    if isinstance(value, str | bytes):
        return bool(value) and not value.isspace()
    if depth < MAX_DEPTH and isinstance(value, list | tuple | set | Mapping):
        parts = value.values() if isinstance(value, Mapping) else value
        return any(_is_filled(part, depth + 1) for part in parts)
    return value is not None
