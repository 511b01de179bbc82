"""How often each field of a kind of item was filled, from the first item to the last."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, combinations
from typing import Any, NamedTuple

from minicrawl.extensions.report.sorts import PageSort, sort_of

MAX_BATCHES = 100
MAX_FIELDS = 200
MAX_DEPTH = 3
FIRST_SAMPLES, LAST_SAMPLES = 2, 2
# How much likelier, as a logarithm, a gap must make the counts than one steady rate does.
# Chance reaches it in well under one field in a hundred.
MIN_EVIDENCE = 12
MAX_SORTS = 1000
# A few sorts of page may lack a field by their nature. When many in a row do, something broke.
MAX_SORTS_IN_A_GAP = 5
MAX_SORTS_EXCUSED = 20

Sample = tuple[int, str, Mapping[Any, Any]]  # the item's number, its page, its fields


@dataclass(slots=True)
class Fill:
    bit: int
    counts: list[int] = field(default_factory=lambda: [0] * MAX_BATCHES)
    last_filled: int = 0  # the item's number
    empty_since: str = ""  # the page of the item after that one
    last_empty: dict[int, str] = field(default_factory=dict)  # a page, by batch


class Gap(NamedTuple):
    """A stretch of items, by batch, in which a field was seldom filled."""

    start: int
    end: int
    is_final: bool = False  # It is all the items since the field was last filled.


class ItemKind:
    def __init__(self, name: str) -> None:
        self.name = name
        self.count = 0
        self.batch_size = 1  # It doubles as the crawl goes on.
        self.fields: dict[str, Fill] = {}
        self._sorts: dict[str, PageSort] = {}  # the one seen longest ago first
        self._first: list[Sample] = []
        self._last: deque[Sample] = deque(maxlen=LAST_SAMPLES)

    def add(self, item: Mapping[Any, Any], url: str, asked_url: str | None = None) -> None:
        """``asked_url`` is where the redirects to ``url`` began."""
        if self.count == self.batch_size * MAX_BATCHES:
            self._double()
        batch = self.count // self.batch_size
        self.count += 1
        samples = self._first if self.count <= FIRST_SAMPLES else self._last
        samples.append((self.count, url, dict(item)))
        values = dict(_flattened(item))
        if not values.keys() <= self.fields.keys():
            new = [name for name in values if name not in self.fields]
            for name in new[: MAX_FIELDS - len(self.fields)]:
                self.fields[name] = Fill(1 << len(self.fields))
        sort = self._sort_for(url, asked_url)
        sort.counts[batch] += 1
        sort.last = self.count
        has_content = False
        lost = 0
        for name, fill in self.fields.items():
            value = values.get(name)
            if _is_filled(value):
                sort.filled_again |= sort.filled & fill.bit
                sort.filled |= fill.bit
                has_content = has_content or not (isinstance(value, str) and value == url)
                fill.counts[batch] += 1
                fill.last_filled = self.count
            else:
                lost += bool(fill.last_filled)
                fill.last_empty[batch] = url
                if fill.last_filled == self.count - 1:
                    fill.empty_since = url
        if lost > 1 and not has_content:
            sort.looks_broken = True

    def _sort_for(self, url: str, asked_url: str | None) -> PageSort:
        name = sort_of(asked_url or url)
        sort = self._sorts.pop(name, None) or PageSort()
        self._sorts[name] = sort
        if len(self._sorts) > MAX_SORTS:
            del self._sorts[next(iter(self._sorts))]
        if asked_url and sort_of(url) != name:  # as when it led to a sign-in form
            sort.looks_broken = True
        return sort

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
        gap = self._unexplained_gap(fill)
        if gap is None:
            return None
        filled = [0, *accumulate(fill.counts)]
        seen = [0, *accumulate(map(len, self.batches))]
        total, everything = filled[-1], self.count
        start, end, is_final = gap
        if is_final:
            return (
                f"stopped being filled after item {fill.last_filled:,} of {everything:,}. "
                f"Until then it was in {percent(total, fill.last_filled)}."
                + (f" It is missing at {fill.empty_since}" if fill.empty_since else "")
            )
        inside, size = filled[end] - filled[start], seen[end] - seen[start]
        url = next(filter(None, map(fill.last_empty.get, range(start, end))), "")
        return (
            f"is in {percent(inside, size)} of items {seen[start] + 1:,} to {seen[end]:,}, "
            f"but in {percent(total - inside, everything - size)} of the others."
            + (f" It is missing at {url}" if url else "")
        )

    def _unexplained_gap(self, fill: Fill) -> Gap | None:
        """Sets aside the sorts of page that never had the field, for as long as they are few."""
        others = [sort for sort in self._sorts.values() if sort.lacks_by_nature(fill.bit)]
        excused: list[PageSort] = []
        while (gap := self._clearest_gap(fill, excused)) is not None:
            inside = [sort for sort in others if sort not in excused and _meets(sort, gap, fill)]
            if len(inside) > MAX_SORTS_IN_A_GAP:
                # One large sort may make a gap of the stray pages around it.
                in_all = sum(sort.counts.total() for sort in inside)
                inside = [sort for sort in inside if sort.counts.total() > in_all / 2]
            excused += inside
            if (
                not inside
                or len(excused) > MAX_SORTS_EXCUSED
                or sum(sort.counts.total() for sort in excused) > self.count / 2
            ):
                break
        return gap

    def _clearest_gap(self, fill: Fill, excused: list[PageSort]) -> Gap | None:
        sizes = [
            max(len(numbers) - sum(sort.counts[batch] for sort in excused), fill.counts[batch])
            for batch, numbers in enumerate(self.batches)
        ]
        filled = [0, *accumulate(fill.counts)]
        seen = [0, *accumulate(sizes)]
        total = filled[-1]
        # The items since it was last filled are known exactly; other gaps only by the batch.
        last_batch = (fill.last_filled - 1) // self.batch_size
        since = self.count - fill.last_filled
        since -= sum(sort.count_after(fill.last_filled, last_batch) for sort in excused)
        stopped = _evidence(0, max(since, 0), total, seen[-1])
        evidence, start, end = max(
            (_evidence(filled[b] - filled[a], seen[b] - seen[a], total, seen[-1]), a, b)
            for a, b in combinations(range(len(seen)), 2)
        )
        if stopped >= max(MIN_EVIDENCE, evidence):
            return Gap(last_batch, len(sizes), is_final=True)
        return Gap(start, end) if evidence >= MIN_EVIDENCE else None

    def _double(self) -> None:
        self.batch_size *= 2
        for sort in self._sorts.values():
            sort.merge_batches()
        for fill in self.fields.values():
            fill.counts = [sum(fill.counts[2 * n : 2 * n + 2]) for n in range(MAX_BATCHES)]
            fill.last_empty = {batch // 2: url for batch, url in fill.last_empty.items()}


def percent(part: int, whole: int) -> str:
    """Never rounded to 0% or 100%, which would hide the exceptions."""
    share = round(100 * part / whole)
    return f"{min(max(share, 1), 99) if 0 < part < whole else share}%"


def _meets(sort: PageSort, gap: Gap, fill: Fill) -> bool:
    if gap.is_final:
        return sort.last > fill.last_filled
    return any(gap.start <= batch < gap.end for batch in sort.counts)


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
