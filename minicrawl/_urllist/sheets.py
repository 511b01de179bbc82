"""The rows of a workbook's sheet, as the text that its CSV would have."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, time

from minicrawl._parsing.workbooks import Cell, Sheet
from minicrawl._urllist.cells import Line, Linked, tidied


def lines_of(sheet: Sheet) -> Iterator[Line]:
    for number, row in sheet.rows(with_links=True):
        cells = list(map(_text_of, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Line(number, cells)


def _text_of(cell: Cell) -> str:
    text = tidied(_as_shown(cell))
    if cell.link is None:
        return text
    linked = Linked(text or cell.link)
    linked.target = tidied(cell.link)
    return linked


def _as_shown(cell: Cell) -> str:
    """With the zeros that lead an article number, and a date as ISO 8601 writes it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, int | float):
        text = str(value) if isinstance(value, int) else f"{value:.15g}"  # Excel's own precision
        is_padded = text.isdecimal() and not cell.number_format.strip("0")
        return text.zfill(len(cell.number_format) * is_padded)
    return str(value)
