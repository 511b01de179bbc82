"""The kinds of value that a column may have to hold."""

from __future__ import annotations

from collections.abc import Callable
from enum import Flag, auto
from typing import Any

_EXACT_AS_FLOAT = 2**53
_SQL_INTEGERS = range(-(2**63), 2**63)


class Kinds(Flag):
    NONE = 0
    BOOLEAN = auto()
    INTEGER = auto()  # A float holds it exactly.
    LONG = auto()  # It fits 64 bits.
    HUGE = auto()
    FLOAT = auto()
    DECIMAL = auto()
    DATE = auto()
    LOCAL_TIME = auto()
    ZONED_TIME = auto()
    NESTED = auto()
    TEXT = auto()


ALL_KINDS = ~Kinds.NONE
NUMBERS = Kinds.INTEGER | Kinds.LONG | Kinds.HUGE | Kinds.FLOAT | Kinds.DECIMAL

# JSON has these as text. The spool notes what they were, and they are read back as these classes.


class DecimalText(str):
    __slots__ = ()


class DateText(str):
    __slots__ = ()


class LocalTimeText(str):
    __slots__ = ()


class ZonedTimeText(str):
    __slots__ = ()


BY_TAG: dict[str, Callable[[str], str]] = {
    "decimal": DecimalText,
    "date": DateText,
    "time": str,
    "local": LocalTimeText,
    "zoned": ZonedTimeText,
}

_BY_TYPE = {
    type(None): Kinds.NONE,
    bool: Kinds.BOOLEAN,
    float: Kinds.FLOAT,
    str: Kinds.TEXT,
    list: Kinds.NESTED,
    dict: Kinds.NESTED,
    DecimalText: Kinds.DECIMAL,
    DateText: Kinds.DATE,
    LocalTimeText: Kinds.LOCAL_TIME,
    ZonedTimeText: Kinds.ZONED_TIME,
}


def kinds_of(values: list[Any]) -> Kinds:
    """Of values that were read from the spool."""
    kinds = Kinds.NONE
    types = set(map(type, values))
    for each in types - {int}:
        kinds |= _BY_TYPE[each]
    if int in types:
        integers = values if len(types) == 1 else [each for each in values if type(each) is int]
        kinds |= kind_of_integer(min(integers)) | kind_of_integer(max(integers))
    return kinds


def kind_of_integer(number: int) -> Kinds:
    if abs(number) <= _EXACT_AS_FLOAT:
        return Kinds.INTEGER
    return Kinds.LONG if number in _SQL_INTEGERS else Kinds.HUGE
