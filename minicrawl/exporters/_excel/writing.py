"""Gives each value the kind of cell that holds it exactly, or else writes it as text."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from minicrawl.exporters._columns import place_columns
from minicrawl.exporters._excel import AUTHOR, CONTINUED, LONG_TEXTS, MAX_CELL, MAX_ROWS, sheet_name
from minicrawl.exporters._excel.checking import check_parts, checked_rows, header_of
from minicrawl.exporters._excel.reading import Book, open_book
from minicrawl.exporters._spool import FINE_DATETIME, MAX_COLUMNS, Spool, as_text

logger = logging.getLogger("minicrawl.exporters")

_DIGITS = 15  # all that Excel keeps of a number
_SHOWN_AS_A_POWER = 10**11
_FIRST_DAY = date(1900, 3, 1)  # Excel's calendar is wrong before it, and begins in 1900.
_PART = 16_000  # characters, of which each may take two units
_MEASURED_ROWS = 200
_WIDTHS = (10, 60)
# Text that Excel would make a formula, a number or a date as soon as somebody edits its cell.
_NOT_PLAINLY_TEXT = re.compile(r"\s*[-+=@\d]")


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and some floats need 17."""

    def __format__(self, specification: str) -> str:
        return float.__repr__(self).upper().removesuffix(".0")


def write_workbook(
    spool: Spool, items: IO[bytes], old_file: IO[bytes] | None, path: Path, rows_per_sheet: int
) -> None:
    if old_file is not None:
        check_parts(old_file)  # Somebody may have worked in it while the crawl ran.
    with ExitStack() as stack:
        old = None if old_file is None else stack.enter_context(open_book(old_file))
        header = [] if old is None else header_of(old)
        places = place_columns([name or "(no name)" for name in spool.names], header)
        if len(header) > MAX_COLUMNS:
            raise ValueError(f"the old and the new columns are over Excel's {MAX_COLUMNS:,}")
        place_of = dict(zip(spool.names, places, strict=True))
        table = _Table(path, "Items" if old is None else old.name, header, rows_per_sheet)
        if old is not None:
            table.copy(old)
        for rows in spool.chunks(items, but=FINE_DATETIME):
            for row in rows:
                table.add((place_of[name], value) for name, value in row.items())
        table.close()


class _Table:
    def __init__(self, path: Path, name: str, header: list[str], rows_per_sheet: int) -> None:
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": str(path.parent)}
        self._workbook = Workbook(str(path), options)
        self._workbook.set_properties({"author": AUTHOR})
        self._name = name
        self._header = header
        self._rows_per_sheet = rows_per_sheet
        self._widths = [_WIDTHS[0]] * len(header)
        self._formats: dict[str, Any] = {"General": None}
        self._bold = self._workbook.add_format({"bold": True, "quote_prefix": True})
        self._quoted = self._workbook.add_format({"quote_prefix": True})
        self._long_texts: Any = None
        self._long_text_count = 0
        self._sheets: list[Any] = []
        self._start_sheet()

    def add(self, cells: Iterable[tuple[int, Any]]) -> None:
        self._start_row()
        for column, value in cells:
            if value is not None and not self._write_typed(column, value):
                self._write_text(column, value if type(value) is str else as_text(value))

    def copy(self, old: Book) -> None:
        """Each cell as it was, in the number format that it had."""
        for sheet in old.sheets:
            for cells in checked_rows(old, sheet):
                self._start_row()
                for column, cell in enumerate(cells):
                    if cell.value is not None:
                        self._copy_cell(column, old.value(cell), cell.number_format)

    def close(self) -> None:
        for sheet in self._sheets:
            for column, width in enumerate(self._widths):
                sheet.set_column(column, column, min(width, _WIDTHS[1]))
        try:
            self._workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None
        if len(self._sheets) > 1:
            logger.warning(
                "A sheet holds %s items, so the workbook has %d sheets of them.",
                *(f"{self._rows_per_sheet:,}", len(self._sheets)),
            )
        if self._long_text_count:
            logger.warning(
                "A cell holds %s characters. The sheet %r has the rest of the longer texts: %d.",
                *(f"{MAX_CELL:,}", LONG_TEXTS, self._long_text_count),
            )

    def _start_sheet(self) -> None:
        self._sheet = self._workbook.add_worksheet(sheet_name(self._name, len(self._sheets) + 1))
        self._sheets.append(self._sheet)
        self._sheet.freeze_panes(1, 0)
        self._row = 0
        for column, name in enumerate(self._header):
            if name:
                self._write_text(column, name, self._bold)

    def _start_row(self) -> None:
        if self._row == self._rows_per_sheet:
            self._start_sheet()
        self._row += 1

    def _write_typed(self, column: int, value: Any) -> bool:
        """False if no cell but one of text would hold it exactly."""
        kind = type(value)
        if kind is bool:
            self._sheet.write_boolean(self._row, column, value)
        elif kind is int and abs(value) < 10**_DIGITS:
            self._write_number(column, value, "0" if abs(value) >= _SHOWN_AS_A_POWER else "General")
        elif kind is float and math.isfinite(value):
            self._write_number(column, value, "General")
        elif kind is Decimal and _is_short(value):
            places = max(0, -value.as_tuple().exponent)
            self._write_number(column, float(value), f"0.{'0' * places}".rstrip("."))
        elif kind is date and value >= _FIRST_DAY:
            self._write_time(column, value, "yyyy-mm-dd")
        elif kind is datetime and value.tzinfo is None and value.date() >= _FIRST_DAY:
            self._write_time(column, value, "yyyy-mm-dd hh:mm:ss")
        elif kind is time and value.tzinfo is None and not value.microsecond:
            self._write_time(column, value, "hh:mm:ss")
        else:
            return False
        return True

    def _copy_cell(self, column: int, value: Any, number_format: str) -> None:
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, column, value)
        elif isinstance(value, int | float):
            self._write_number(column, value, number_format)
        elif isinstance(value, date | time | timedelta):
            self._write_time(column, value, number_format)
        else:
            self._write_text(column, value)

    def _write_number(self, column: int, number: float, number_format: str) -> None:
        self._sheet.write_number(self._row, column, _Exact(number), self._format(number_format))
        if number_format != "General":  # A number that does not fit is shown as ####.
            self._widen(column, len(f"{number:.0f}{number_format}"))

    def _write_time(self, column: int, moment: Any, number_format: str) -> None:
        self._sheet.write_datetime(self._row, column, moment, self._format(number_format))
        self._widen(column, len(number_format))

    def _write_text(self, column: int, text: str, style: Any = None) -> None:
        if len(text) > MAX_CELL // 2 and len(text.encode("utf-16-le")) // 2 > MAX_CELL:
            text = self._continue_elsewhere(text)
        if style is None and _NOT_PLAINLY_TEXT.match(text):
            style = self._quoted
        self._sheet.write_string(self._row, column, text, style)
        if self._row < _MEASURED_ROWS:
            self._widen(column, len(text))

    def _continue_elsewhere(self, text: str) -> str:
        if self._long_text_count == MAX_ROWS or len(text) > _PART * MAX_COLUMNS:
            raise ValueError(f"the sheet {LONG_TEXTS!r} is full. Use Parquet or JSON Lines")
        if self._long_texts is None:
            self._long_texts = self._workbook.add_worksheet(LONG_TEXTS)
        for column, start in enumerate(range(_PART, len(text), _PART)):
            part = text[start : start + _PART]
            self._long_texts.write_string(self._long_text_count, column, part, self._quoted)
        self._long_text_count += 1
        return f"{text[:_PART]}{CONTINUED}{self._long_text_count}]"

    def _format(self, number_format: str) -> Any:
        if number_format not in self._formats:
            self._formats[number_format] = self._workbook.add_format({"num_format": number_format})
        return self._formats[number_format]

    def _widen(self, column: int, characters: int) -> None:
        self._widths[column] = max(self._widths[column], characters + 2)


def _is_short(number: Decimal) -> bool:
    _, digits, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    return max(len(digits) + max(exponent, 0), -exponent) <= _DIGITS
