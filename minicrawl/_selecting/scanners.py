"""frostwork, behind one function that gives plain lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import frostwork

Row = list[list[str]]  # The values of each column.
Group = tuple[str, list[tuple[str, str]]]  # What finds the rows, and their named columns.


class Scan(NamedTuple):
    page: Row
    groups: list[list[Row]]


Scanner = Callable[[bytes], Scan]


def scanner_for(columns: list[str], groups: list[Group]) -> Scanner:
    """A frostwork.Page is compiled only once, but spends more on making a dict of each row."""
    if any(fields for _, fields in groups):
        return lambda source: Scan(
            *frostwork.extract_grouped(source, columns, groups, "utf-8", strict=False)
        )
    page = frostwork.Page()
    for number, column in enumerate(columns):
        page.field_all(f"column {number}", column)
    for number, (rows, _) in enumerate(groups):
        page.many(f"group {number}", rows, {})

    def scan(source: bytes) -> Scan:
        values = list(page.extract(source, "utf-8").to_dict().values())
        return Scan(values[: len(columns)], values[len(columns) :])

    return scan
