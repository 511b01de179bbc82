"""Whether two values are one, as different formats write it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from minicrawl._changes.fields import are_equal
from minicrawl.exporters.csv import unescaped
from minicrawl.exporters.values import bytes_as_text

Words = tuple[str, ...]

# What they write where JSON has null. In any other format, that is text.
_NOT_FINITE: Words = ("nan", "inf", "-inf")
NULLS = dict.fromkeys(("csv", "tsv", "xlsx"), _NOT_FINITE) | {"xml": ("None", *_NOT_FINITE)}
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}

_is_fraction = re.compile(r"-?\d+\.\d+").fullmatch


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


def are_alike(old_nulls: Words, new_nulls: Words, old: Any, new: Any) -> bool:
    return (
        are_equal(old, new) or _stands_for(old, new, old_nulls) or _stands_for(new, old, new_nulls)
    )


def plain_key(key: str) -> str:
    """The same for each format's notation of a time, a fraction or a truth value."""
    return json.dumps([_plain_part(part) for part in json.loads(key)])


def _plain_part(text: str) -> str:
    if _is_fraction(text):
        return text.rstrip("0").rstrip(".")
    if ":" in text:
        with suppress(OverflowError, ValueError):
            moment = datetime.fromisoformat(text)
            return str(moment if moment.tzinfo is None else moment.astimezone(UTC))
    return text.lower() if text in ("True", "False") else text


def _stands_for(written: Any, value: Any, nulls: Words) -> bool:
    if value is None or value in ("", [], {}):
        return written is None or written in ("", *nulls)
    if isinstance(value, dict) and isinstance(written, list) and len(written) == 1:
        # In XML, that is also the name of a list's member.
        return [*value] == ["value"] and are_alike(nulls, (), written[0], value["value"])
    if isinstance(value, bool):
        return isinstance(written, str) and written.lower() == str(value).lower()
    if isinstance(value, bytes):
        return are_equal(written, bytes_as_text(value))
    if isinstance(value, str) and written in (unescaped(value), value.translate(_CONTROL_PICTURES)):
        return True  # as CSV and XML give it back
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


class Spellings:
    """Gives a column the name that it had first, since people retype headers in another case."""

    def __init__(self, names: list[str]) -> None:
        self._first = {name.casefold(): name for name in names}

    def applied_to(self, item: dict[str, Any]) -> dict[str, Any]:
        renamed = {self._first.setdefault(name.casefold(), name): item[name] for name in item}
        return renamed if len(renamed) == len(item) else item
