"""Finds the type that holds every value of a column exactly.

pyarrow's own inference sees one batch, rounds long integers among floats, and raises on the rest.
"""

from __future__ import annotations

from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa

_EXACT_IN_A_FLOAT = 2**53
_INT64 = range(-(2**63), 2**63)
_DECIMAL_DIGITS = 38
_MAX_DEPTH = 12  # Readers have limits of their own.
_MAX_FIELDS = 500
_SIMPLE = {str: pa.string(), bool: pa.bool_(), date: pa.date32(), bytes: pa.binary()}


class Shape:
    """What the values of a column, or those at one place inside them, have been so far."""

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._kinds: set[type] = set()
        self._least = 0
        self._most = 0
        self._whole_digits = 0
        self._scale = 0
        self._has_zone: set[bool] = set()
        self._members: Shape | None = None
        self._fields: dict[str, Shape] | None = None
        self._is_irregular = False

    def add(self, values: list[Any]) -> Shape:
        kinds = set(map(type, values))
        self._kinds |= kinds - {type(None)}
        found: list[Any]
        for kind in kinds & {int, Decimal, datetime, time, list, dict}:
            found = values if len(kinds) == 1 else [each for each in values if type(each) is kind]
            if kind is int:
                self._least = min(self._least, min(found))
                self._most = max(self._most, max(found))
            elif kind is Decimal:
                self._whole_digits = max(self._whole_digits, 1 + max(map(Decimal.adjusted, found)))
                self._scale = max(self._scale, *(-each.as_tuple().exponent for each in found))
            elif kind in (datetime, time):
                self._has_zone |= {each.tzinfo is not None for each in found}
            elif self._is_irregular or self._depth == _MAX_DEPTH:
                self._is_irregular = True
            elif kind is list:
                self._members = self._members or Shape(self._depth + 1)
                self._members.add(list(chain.from_iterable(found)))
            else:
                self._add_dicts(found)
        return self

    def arrow_type(self) -> Any:
        """None if only text holds them all."""
        kinds = self._kinds
        largest = max(self._most, -self._least)
        if self._is_irregular:
            return None
        if not kinds:
            return pa.string()  # Many programs cannot read Parquet's type for nothing but nulls.
        if kinds == {int}:
            return pa.int64() if self._least in _INT64 and self._most in _INT64 else None
        if kinds <= {int, float}:
            return pa.float64() if largest <= _EXACT_IN_A_FLOAT else None
        if kinds <= {int, Decimal}:
            digits = max(self._whole_digits, len(str(largest))) + self._scale
            fits = digits <= _DECIMAL_DIGITS
            return pa.decimal128(_DECIMAL_DIGITS, self._scale) if fits else None
        if len(kinds) > 1 or len(self._has_zone) > 1:
            return None
        if datetime in kinds:
            return pa.timestamp("us", "UTC" if True in self._has_zone else None)
        if time in kinds:
            return None if True in self._has_zone else pa.time64("us")
        if self._members is not None:
            member = self._members.arrow_type()
            return None if member is None else pa.list_(member)
        if self._fields is not None:
            fields = {name: shape.arrow_type() for name, shape in self._fields.items()}
            return None if any(each is None for each in fields.values()) else pa.struct(fields)
        return _SIMPLE.get(next(iter(kinds)))

    def _add_dicts(self, dicts: list[dict[str, Any]]) -> None:
        """A struct would give each dict the keys of all the others, and cannot be empty."""
        keys = (dicts[0] if self._fields is None else self._fields).keys()
        if not 0 < len(keys) <= _MAX_FIELDS or any(each.keys() != keys for each in dicts):
            self._is_irregular = True
            return
        if self._fields is None:
            self._fields = {name: Shape(self._depth + 1) for name in keys}
        for name, shape in self._fields.items():
            shape.add([each[name] for each in dicts])
