"""Reduces the values that spiders put in items to those that a file format knows."""

from __future__ import annotations

import json
import math
from base64 import b64encode
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from numbers import Integral, Rational, Real
from pathlib import PurePath
from typing import Any
from uuid import UUID

from twisted.internet.defer import Deferred

from minicrawl.http import Request, Response

SCALARS = (str, int, float, type(None))
_BUILT_IN = frozenset({*SCALARS, bool, list, tuple, dict, date, datetime, Decimal})
# Addresses, secrets and the like, whose text is their value.
_TEXT_TYPES = (
    *("ipaddress.", "zoneinfo.", "yarl.", "pydantic_core.", "pydantic_extra_types."),
    *("pydantic.networks.", "pydantic.types.", "pydantic.color."),
)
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


def plain(value: Any) -> Any:
    """What every format writes for a value that only stands for a text, a number or a list.

    Dates, decimals, collections and items stay as they are: each format has its own notation.
    """
    if type(value) in _BUILT_IN:
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, bytes | bytearray):
        return bytes_as_text(value)
    convert = _converter(type(value))  # type: ignore[arg-type]
    return value if convert is None else convert(value)


@lru_cache(maxsize=256)
def _converter(cls: type) -> Callable[[Any], Any] | None:
    """By the names of its bases, so that no library has to be imported."""
    bases = [f"{base.__module__}.{base.__name__}" for base in cls.__mro__]
    for base in bases:
        if base in _CONVERTERS:
            return _CONVERTERS[base]
    if issubclass(cls, Integral):
        return int
    if issubclass(cls, UUID | PurePath | timedelta | Rational | complex):
        return str
    if issubclass(cls, Real):
        return float
    is_text = any(base.startswith(_TEXT_TYPES) for base in bases)
    return str if is_text and not issubclass(cls, str) else None


def _numpy_time(value: Any) -> Any:
    """With a unit finer than Python's, NumPy would give a count of that unit."""
    coarse = value.astype(value.dtype.name.replace("[ns]", "[us]"))
    found = coarse.item()
    is_exact = found is None or (coarse == value and not isinstance(found, int))
    return plain(found) if is_exact else str(value)


def _numpy_array(array: Any) -> Any:
    """Its own ``tolist`` has the faults that the converters of its members avoid."""
    if array.dtype.kind in "mM" or array.dtype.name in ("float16", "float32"):
        return [plain(each) for each in array] if array.ndim else plain(array[()])
    return array.tolist()


_CONVERTERS: dict[str, Callable[[Any], Any] | None] = {
    "pydantic.root_model.RootModel": lambda model: plain(model.root),
    "pydantic.main.BaseModel": None,
    "numpy.floating": lambda number: float(str(number)),  # 0.1, not 0.10000000149
    "numpy.datetime64": _numpy_time,
    "numpy.timedelta64": _numpy_time,
    "numpy.generic": lambda number: plain(number.item()),
    "numpy.ndarray": _numpy_array,
    "pandas._libs.missing.C_NAType": lambda _: None,
    "pandas._libs.tslibs.nattype._NaT": lambda _: None,
    **dict.fromkeys(
        ("pandas.DataFrame", "pandas.core.frame.DataFrame"), lambda frame: frame.to_dict("records")
    ),
}


class ScrapyJSONEncoder(json.JSONEncoder):
    """Also encodes items, sets, dates, decimals and bytes.

    With ``allow_nan=False``, NaN and infinity become ``null``.
    """

    # Dates and times are in ISO 8601 unless a subclass changes one of these.
    DATE_FORMAT, TIME_FORMAT = _FORMATS

    def default(self, o: Any) -> Any:
        if (simpler := plain(o)) is not o:
            return simpler
        if isinstance(o, date | time):
            is_iso = (self.DATE_FORMAT, self.TIME_FORMAT) == _FORMATS
            return o.isoformat() if is_iso else self._formatted(o)
        if isinstance(o, Decimal):
            return str(o) if o.is_finite() else None
        if isinstance(o, Deferred):
            return str(o)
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
        name = key if isinstance(key, SCALARS) else self._tidy(key)
        return name if isinstance(name, str) else json.dumps(name, ensure_ascii=False)
