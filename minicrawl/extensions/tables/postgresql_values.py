"""Gets values ready for PostgreSQL, which would read too much into some of them."""

from __future__ import annotations

import logging
import re
from datetime import UTC, datetime, time
from decimal import MAX_EMAX, Context, Decimal
from typing import Any

from minicrawl.extensions.tables.database import Column, RowRefused
from minicrawl.extensions.tables.kinds import Kinds, kinds_of
from minicrawl.extensions.tables.numbers import as_number, check_fits_a_float
from minicrawl.extensions.tables.spool import as_bytes

logger = logging.getLogger("minicrawl.extensions.tables")

REAL_DIGITS = 6

_INTEGERS = ("smallint", "integer", "bigint")
_NUMBERS = (*_INTEGERS, "double precision", "real", "numeric")
# The kinds that each type takes as they are, or else refuses.
_SAFE = {
    **dict.fromkeys(_INTEGERS, Kinds.INTEGER | Kinds.LONG),
    "double precision": Kinds.INTEGER | Kinds.FLOAT,
    "numeric": ~Kinds.TEXT,
    "date": Kinds.DATE,
    "timestamp without time zone": Kinds.DATE | Kinds.LOCAL_TIME,
    "timestamp with time zone": Kinds.ZONED_TIME,
}
_ANY_SIZE = Context(prec=1000, Emax=MAX_EMAX)
_SCALE = re.compile(r"numeric\(\d+,(-?\d+)\)")


class Converter:
    def __init__(self) -> None:
        self._rounding: set[str] = set()  # the columns that have been warned of

    def convert(self, column: Column, values: list[Any]) -> list[Any]:
        if column.type == "bytea":
            return [None if each is None else f"\\x{as_bytes(each).hex()}" for each in values]
        if column.type in _SAFE and kinds_of(values) in _SAFE[column.type]:
            return values
        if column.type in _NUMBERS or _SCALE.fullmatch(column.type):
            return [self._number(column, each) for each in values]
        if column.type == "date" or re.fullmatch("timestamp.* zone", column.type):
            return [None if each is None else _moment(column, each) for each in values]
        return values

    def _number(self, column: Column, value: Any) -> Any:
        number = as_number(column, value)
        if number is None:
            return value
        if column.type in _INTEGERS and -(2**63) <= number < 2**63 and number == int(number):
            return int(number)
        if column.type == "double precision" and type(value) is not float:
            check_fits_a_float(column, number)
        elif column.name not in self._rounding and _rounds(column.type, number):
            self._rounding.add(column.name)
            logger.warning(
                "The column %r is %s, which rounds numbers such as %s",
                column.name,
                column.type,
                number,
            )
        return value


def _rounds(declared: str, number: Decimal) -> bool:
    """Whoever declares a precision asks for that, so it is no reason to refuse a row."""
    if declared == "real":
        return Decimal(f"{number:.{REAL_DIGITS}g}") != number
    scale = _SCALE.fullmatch(declared)
    return scale is not None and int(number.normalize(_ANY_SIZE).as_tuple().exponent) < -int(
        scale[1]
    )


def _moment(column: Column, value: Any) -> Any:
    """The server would guess at "01/02/2024" and "today", and drop an hour or an offset."""
    try:
        moment = datetime.fromisoformat(str(value).strip())
        if column.type == "date":
            if moment.timetz() != time():
                raise ValueError
        elif moment.tzinfo is not None:
            return moment.astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise RowRefused(
            f"the column {column.name!r} is {column.type}, which cannot keep {value!r:.60}. "
            f"Give the field a {'date' if column.type == 'date' else 'datetime'}, "
            "or text in ISO 8601"
        ) from None
    return value
