"""Finds the values that a column of numbers would alter without a word."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from minicrawl.extensions.tables.database import Column, RowRefused
from minicrawl.extensions.tables.kinds import DecimalText

# Not "007", "+4930123" or "12E3", which are codes.
_NUMERAL = re.compile(r"\s*-?(?=\.?\d)(0|[1-9]\d*)?(\.\d*)?\s*", re.ASCII)


def as_number(column: Column, value: Any) -> Decimal | None:
    """None for a value that is neither a number nor text. Refuses text that is no plain numeral."""
    if type(value) is str and not _NUMERAL.fullmatch(value):
        raise RowRefused(
            f"the column {column.name!r} is {column.type}, which cannot keep the text "
            f"{value[:60]!r}. Give the field a number, or the column another type"
        )
    return Decimal(str(value)) if type(value) in (str, int, float, DecimalText) else None


def check_fits_a_float(column: Column, number: Decimal) -> None:
    """A fraction has to be read back as the same digits, and a whole number as itself."""
    nearest = float(number)
    if Decimal(nearest if nearest.is_integer() else repr(nearest)) != number:
        raise RowRefused(f"the column {column.name!r} would round a number that is so long")
