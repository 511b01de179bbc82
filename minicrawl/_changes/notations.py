"""Whether two values are one, as different formats write it."""

from __future__ import annotations

import json
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from minicrawl._changes.fields import are_equal

# What XML and CSV write where JSON has null.
_NULLS = ("None", "nan", "inf", "-inf")
_DAY_ZERO = date(1899, 12, 30)  # of spreadsheets
_MAX_RESPELT = 1000  # characters


def with_nested_values(item: dict[str, Any]) -> dict[str, Any]:
    """A flat format holds those as JSON text."""
    return {name: _nested(value) for name, value in item.items()}


def _nested(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def are_equal_cells(old: Any, new: Any) -> bool:
    """For two files of one text format, in which a column that is absent is an empty one."""
    return are_equal(old, new) or (old in (None, "") and new in (None, ""))


def are_alike(old: Any, new: Any) -> bool:
    return are_equal(old, new) or _stands_for(old, new) or _stands_for(new, old)


def _stands_for(written: Any, value: Any) -> bool:
    if value is None or value in ("", [], {}):
        return written is None or written in ("", *_NULLS)
    if isinstance(value, bool):
        return isinstance(written, str) and written.lower() == str(value).lower()
    if isinstance(value, list):
        return all(isinstance(each, str) for each in value) and written == ",".join(value)
    with suppress(ArithmeticError, ValueError):
        if isinstance(value, int | float | Decimal):
            return Decimal(str(written)) == Decimal(str(value))
        if isinstance(value, time):
            return time.fromisoformat(str(written)) == value
        if isinstance(value, date) or (isinstance(value, str) and ":" in value):
            return datetime.fromisoformat(str(written)) == datetime.fromisoformat(str(value))
    return False


def looks_respelt(old: Any, new: Any) -> bool:
    """Whether a difference may be a spreadsheet's or an editor's doing, which cannot be known."""
    texts = [str(old)[: _MAX_RESPELT + 1], str(new)[: _MAX_RESPELT + 1]]
    if max(map(len, texts)) > _MAX_RESPELT:
        return False
    one, other = (" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts)
    if one == other or _readings(one) & _readings(other):
        return True
    return _spells_day(one, other) or _spells_day(other, one)


def _readings(text: str) -> set[Decimal]:
    """As a number, with a point or a comma before the decimals."""
    digits = text.replace(" ", "")
    spellings = (digits.replace(",", ""), digits.replace(".", "").replace(",", "."))
    plain = spellings if "," in digits else spellings[:1]
    return {Decimal(each) for each in plain if re.fullmatch(r"-?\d+(\.\d+)?", each)}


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


class Spellings:
    """Gives a column the name that it had first, since people retype headers in another case."""

    def __init__(self, names: list[str]) -> None:
        self._first = {name.casefold(): name for name in names}

    def applied_to(self, item: dict[str, Any]) -> dict[str, Any]:
        renamed = {self._first.setdefault(name.casefold(), name): item[name] for name in item}
        return renamed if len(renamed) == len(item) else item
