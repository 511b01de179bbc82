"""Reduces the values that spiders put in items to those that a file format knows."""

from __future__ import annotations

import json
import math
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from twisted.internet.defer import Deferred

from minicrawl.http import Request, Response

SCALARS = (str, int, float, type(None))
_FORMATS = ("%Y-%m-%d", "%H:%M:%S")


def adapt(item: Any) -> Any:
    from itemadapter import ItemAdapter  # Slow to import, and plain dicts do without it.

    return ItemAdapter(item)


def as_mapping(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping or of any kind of item; None for other values."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, (*SCALARS, list, tuple, Set, bytes, date, Decimal)):
        return None
    from itemadapter import is_item

    return adapt(value) if is_item(value) else None


def as_list(value: Any) -> list[Any] | None:
    """The members of a collection; None for other values. A set's order is made repeatable."""
    if isinstance(value, str | bytes | bytearray) or not isinstance(value, Collection | Iterator):
        return None
    if isinstance(value, Set):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    return list(value)


def bytes_as_text(data: bytes | bytearray, encoding: str = "utf-8") -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return "base64:" + b64encode(data).decode()


class ScrapyJSONEncoder(json.JSONEncoder):
    """Also encodes items, sets, dates, decimals and bytes.

    With ``allow_nan=False``, NaN and infinity become ``null``.
    """

    # Dates and times are in ISO 8601 unless a subclass changes one of these.
    DATE_FORMAT, TIME_FORMAT = _FORMATS

    def default(self, o: Any) -> Any:
        if isinstance(o, date | time):
            is_iso = (self.DATE_FORMAT, self.TIME_FORMAT) == _FORMATS
            return o.isoformat() if is_iso else self._formatted(o)
        if isinstance(o, Decimal):
            return str(o) if o.is_finite() else None
        if isinstance(o, UUID | PurePath | timedelta | Deferred):
            return str(o)
        if isinstance(o, bytes | bytearray):
            return bytes_as_text(o)
        if isinstance(o, Enum):
            return o.value
        if isinstance(o, Request):
            return f"<{type(o).__name__} {o.method} {o.url}>"
        if isinstance(o, Response):
            return f"<{type(o).__name__} {o.status} {o.url}>"
        if (fields := as_mapping(o)) is not None:
            return dict(fields)
        # An iterator is refused: a second feed, or a second attempt, would find it empty.
        if not isinstance(o, Iterator) and (members := as_list(o)) is not None:
            return members
        raise TypeError(
            f"a value of type {type(o).__name__} has no JSON form. "
            "Convert it in the spider, or give its field a serializer."
        )

    def _formatted(self, moment: date | time) -> str:
        if isinstance(moment, datetime):
            return moment.strftime(f"{self.DATE_FORMAT} {self.TIME_FORMAT}")
        return moment.strftime(self.DATE_FORMAT if isinstance(moment, date) else self.TIME_FORMAT)

    def encode(self, o: Any) -> str:
        try:
            return super().encode(o)
        except (TypeError, ValueError):
            return super().encode(self._tidy(o))

    def _tidy(self, value: Any) -> Any:
        """Replace what ``default`` is never asked about: keys, and numbers that are not finite."""
        if isinstance(value, float) and not (self.allow_nan or math.isfinite(value)):
            return None
        if isinstance(value, SCALARS):
            return value
        if isinstance(value, dict):
            return {self._key(key): self._tidy(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._tidy(each) for each in value]
        return self._tidy(self.default(value))

    def _key(self, key: Any) -> str:
        plain = key if isinstance(key, SCALARS) else self._tidy(key)
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
