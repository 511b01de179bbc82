"""The items of a workbook."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import IO, Any

from minicrawl._parsing.workbooks import Cell, Sheet, Workbook
from minicrawl.exporters._excel import CONTINUED, LONG_TEXTS, sheet_name

_ROW_NUMBER = re.compile(r"(\d{1,7})\]")
_SAMPLED_ROWS = 30


class Book:
    def __init__(self, workbook: Workbook, spare: IO[bytes]) -> None:
        self._spare = spare  # for the long texts, which may be most of the file
        self._long_texts: dict[int, int] = {}  # by row, where each is in that file
        sheets = {sheet.title: sheet for sheet in workbook.sheets}
        # A sheet of notes has one column.
        widths = {
            name: max(_widths(_top(sheet_rows(each))), default=0) for name, each in sheets.items()
        }
        widths.pop(LONG_TEXTS, None)
        self.name: str = max(widths, key=lambda name: min(widths[name], 2))
        self.sheets = [sheets.pop(self.name)]
        while sheet := sheets.pop(sheet_name(self.name, len(self.sheets) + 1), None):
            self.sheets.append(sheet)
        if LONG_TEXTS in sheets:
            self._set_aside(sheets.pop(LONG_TEXTS))
        self.other_sheets = [name for name in sheets if widths[name]]
        self.other_tables = [
            name for name in sheets if widths[name] >= min(widths[self.name], 2) > 0
        ]

    def table(self, sheet: Sheet) -> tuple[bool, list[str], Iterator[list[Cell]]]:
        """Whether the sheet has a title, its header, and the rows of cells below that."""
        rows = sheet_rows(sheet)
        top = _top(rows)
        # A lone cell above wider rows is a title.
        first = next((place for place, width in enumerate(_widths(top)) if width > 1), 0)
        header = [self.value(cell) for cell in top[first]] if top else []
        while header and header[-1] is None:
            header.pop()
        names = ["" if name is None else str(name) for name in header]
        return first > 0, names, chain(top[first + 1 :], rows)

    def value(self, cell: Cell) -> Any:
        text = cell.value
        if not isinstance(text, str):
            return text
        start, is_cut, end = text.rpartition(CONTINUED)
        row = _ROW_NUMBER.fullmatch(end) if is_cut else None
        if row is None or int(row[1]) not in self._long_texts:
            return text
        self._spare.seek(self._long_texts[int(row[1])])
        return start + json.loads(self._spare.readline())

    def _set_aside(self, sheet: Sheet) -> None:
        for number, parts in sheet.rows():
            self._long_texts[number] = self._spare.tell()
            rest = "".join(str(part.value) for part in parts if part.value is not None)
            self._spare.write(f"{json.dumps(rest)}\n".encode())


@contextmanager
def open_book(file: IO[bytes], reads_dates: bool = True) -> Iterator[Book]:
    """A formula gives the value that the spreadsheet last worked out."""
    with closing(Workbook(file, reads_dates)) as workbook, tempfile.TemporaryFile() as spare:
        yield Book(workbook, spare)


def sheet_rows(sheet: Sheet) -> Iterator[list[Cell]]:
    return (cells for _, cells in sheet.rows())


def _top(rows: Iterator[list[Cell]]) -> list[list[Cell]]:
    return list(islice(rows, _SAMPLED_ROWS))


def _widths(rows: list[list[Cell]]) -> list[int]:
    return [sum(cell.value is not None for cell in row) for row in rows]
