"""Warns of differences between two feeds that may be a spreadsheet's doing, or an editor's."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from minicrawl._changes.fields import Difference
from minicrawl._log import counted

MAX_RESPELT = 1000  # characters
MAX_FIELDS = 1000
MAX_NAMED = 10

_DAY_ZERO = date(1899, 12, 30)  # of spreadsheets
_is_number = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d{1,3})?").fullmatch
_is_a_total = re.compile(r"(grand |sub)?totals?:?|sum:?", re.I).fullmatch


class Caveats:
    def __init__(self) -> None:
        self._fields: dict[str, set[str]] = {"old": set(), "new": set()}
        self._differing: set[str] = set()
        self._respelt = Counter[str]()  # by field
        self._respelt_sample: Difference | None = None
        self._total: str | None = None

    def note_item(self, side: str, item: dict[str, Any]) -> None:
        if len(self._fields[side]) < MAX_FIELDS:
            self._fields[side].update(item)

    def note_change(self, key: str, differences: tuple[Difference, ...]) -> None:
        if not differences:
            self._total = next(filter(_is_a_total, json.loads(key)), self._total)
        for each in differences:
            if len(self._differing) < MAX_FIELDS:
                self._differing.add(each.field)
            if _looks_respelt(each.old, each.new):
                self._respelt[each.field] += 1
                self._respelt_sample = self._respelt_sample or each

    def warnings(self) -> Iterator[str]:
        old, new = self._fields.values()
        is_complete = max(len(old), len(new)) < MAX_FIELDS
        for side, own in (("old", old - new), ("new", new - old)):
            if is_complete and (names := ",".join(sorted(own & self._differing)[:MAX_NAMED])):
                yield f"Only the {side} feed has {names}. To pass over that, add --ignore {names}."
        if self._total is not None:
            yield f"{self._total!r} may be a row of sums, and no item. If so, delete that row."
        if sample := self._respelt_sample:
            yield (
                f"{counted(self._respelt.total(), 'difference')} may be only in how a "
                f"value is written, such as {sample.old!a:.60} and {sample.new!a:.60} in "
                f"{sample.field}. If another program has saved one of the feeds, compare the "
                f"original, or add --ignore {','.join(list(self._respelt)[:MAX_NAMED])}."
            )


def _looks_respelt(old: Any, new: Any) -> bool:
    texts = [str(old)[: MAX_RESPELT + 1], str(new)[: MAX_RESPELT + 1]]
    if max(map(len, texts)) > MAX_RESPELT:
        return False
    one, other = (" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts)
    if one == other or _readings(one) & _readings(other):
        return True
    return _spells_day(one, other) or _spells_day(other, one)


def _readings(text: str) -> set[Decimal]:
    """As a number, with a point or a comma before the decimals."""
    digits = text.replace(" ", "").strip("$€£¥")
    spellings = (digits.replace(",", ""), digits.replace(".", "").replace(",", "."))
    plain = spellings if "," in digits else spellings[:1]
    return {Decimal(each) for each in plain if _is_number(each)}


def _spells_day(text: str, iso: str) -> bool:
    try:
        day = date.fromisoformat(iso.removesuffix(" 00:00:00"))
    except ValueError:
        return False
    numbers = sorted(map(int, re.findall(r"\d+", text)))
    month = [] if f"{day:%b}" in text else [day.month]
    spellings = [sorted([year, *month, day.day]) for year in (day.year, day.year % 100)]
    is_iso = re.match(r"\d{4}-", text)
    return not is_iso and numbers in (*spellings, [(day - _DAY_ZERO).days])
