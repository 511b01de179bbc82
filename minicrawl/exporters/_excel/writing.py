"""Gives each value the kind of cell that holds it exactly, or else writes it as text."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from minicrawl._parsing.workbooks import Cell
from minicrawl.exporters._columns import place_columns
from minicrawl.exporters._excel import CONTINUED, LONG_TEXTS, MAX_CELL, MAX_ROWS, sheet_name
from minicrawl.exporters._excel.old import Layout, OldBook, open_old
from minicrawl.exporters._spool import FINE_DATETIME, MAX_COLUMNS, Spool, as_text

logger = logging.getLogger("minicrawl.exporters")

_DIGITS = 15  # all that Excel keeps of a number
_SHOWN_AS_A_POWER = 10**11
_FIRST_DAY = date(1900, 3, 1)  # Excel's calendar is wrong before it, and begins in 1900.
_PART = 16_000  # characters, of which each may take two units
_MEASURED_ROWS = 200
_WIDTHS = (10, 60)
_PADDING = 5 / 7  # XlsxWriter adds it to a width.
# Text that Excel would make a formula, a number or a date as soon as somebody edits its cell.
_NOT_PLAINLY_TEXT = re.compile(r"\s*[-+=@\d]")


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and some floats need 17."""

    def __format__(self, specification: str) -> str:
        return float.__repr__(self).upper().removesuffix(".0")


def write_workbook(
    spool: Spool, items: IO[bytes], old_file: IO[bytes] | None, path: Path, rows_per_sheet: int
) -> None:
    with nullcontext() if old_file is None else open_old(old_file) as old:
        header = [] if old is None else list(old.header)
        places = place_columns([name or "(no name)" for name in spool.names], header)
        if len(header) > MAX_COLUMNS:
            raise ValueError(f"the old and the new columns are over Excel's {MAX_COLUMNS:,}")
        place_of = dict(zip(spool.names, places, strict=True))
        table = _Table(path, old, header, rows_per_sheet)
        for lines in spool.chunks(items):
            for row in spool.decode(lines, but=FINE_DATETIME):
                table.add((place_of[name], value) for name, value in row.items())
        table.close()


class _Table:
    """It begins as a copy of the old one: each cell in its place, and as it looked."""

    def __init__(
        self, path: Path, old: OldBook | None, header: list[str], rows_per_sheet: int
    ) -> None:
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": str(path.parent)}
        if old is not None:
            font = {name: old.styles[0][name] for name in ("font_name", "font_size")}
            options["default_format_properties"] = font
        self._workbook = Workbook(str(path), options)
        self._old = old
        self._header = header
        self._old_header: list[Cell] = []
        self._rows_per_sheet = rows_per_sheet
        self._text_widths = [_WIDTHS[0]] * len(header)
        self._number_widths = [0] * len(header)
        self._formats: dict[str | int, Any] = {"General": None}  # also by an old style's number
        self._bold = self._workbook.add_format({"bold": True, "quote_prefix": True})
        self._quoted = self._workbook.add_format({"quote_prefix": True})
        self._long_texts: Any = None
        self._long_text_count = 0
        self._layouts: dict[Any, Layout] = {}  # by sheet
        self._row = 0
        if old is not None:
            self._copy(old)
        if not self._layouts:
            self._start_sheet(Layout())

    def add(self, cells: Iterable[tuple[int, Any]]) -> None:
        if self._row >= self._rows_per_sheet:
            self._start_sheet(self._layouts[self._sheet])
        self._row += 1
        for column, value in cells:
            if value is not None and not self._write_typed(column, value):
                text = value if type(value) is str else as_text(value)
                style = self._quoted if _NOT_PLAINLY_TEXT.match(text) else None
                self._write_text(column, text, style)

    def close(self) -> None:
        for sheet, layout in self._layouts.items():
            self._lay_out(sheet, layout)
        try:
            self._workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None
        if len(self._layouts) > 1:
            logger.warning(
                "A sheet holds %s items, so the workbook has %d sheets of them.",
                *(f"{self._rows_per_sheet:,}", len(self._layouts)),
            )
        if self._long_text_count:
            logger.warning(
                "A cell holds %s characters. The sheet %r has the rest of the longer texts: %d.",
                *(f"{MAX_CELL:,}", LONG_TEXTS, self._long_text_count),
            )

    def _lay_out(self, sheet: Any, layout: Layout) -> None:
        """An old column grows only for a number, which is shown as #### if it does not fit."""
        for column, width in enumerate(self._text_widths):
            chosen = layout.widths[column] - _PADDING if column in layout.widths else width
            widest = max(chosen, self._number_widths[column])
            sheet.set_column(column, column, widest, None, {"hidden": column in layout.hidden})
        if layout.has_filter:
            sheet.autofilter(0, 0, MAX_ROWS - 1, len(self._header) - 1)

    def _start_sheet(self, layout: Layout) -> None:
        first = "Items" if self._old is None else self._old.book.name
        self._sheet = self._workbook.add_worksheet(sheet_name(first, len(self._layouts) + 1))
        self._layouts[self._sheet] = layout
        self._sheet.freeze_panes(1, 0)
        self._row = 0
        self._copy_row(self._old_header)
        style = self._old_format(self._old_header[-1].style) if self._old_header else self._bold
        for column in range(len(self._old_header), len(self._header)):
            self._write_text(column, self._header[column], style)

    def _copy(self, old: OldBook) -> None:
        for sheet in old.book.sheets:
            for number, cells in old.rows(sheet):
                if number:
                    self._row = number
                    self._copy_row(cells)
                else:
                    self._old_header = cells
                    self._start_sheet(old.layouts[sheet.part])

    def _copy_row(self, cells: list[Cell]) -> None:
        for column, cell in enumerate(cells):
            assert self._old is not None
            value = self._old.book.value(cell)
            style = self._old_format(cell.style)
            if isinstance(value, str):
                self._write_text(column, value, style)
            elif value is not None:
                exact = _Exact(value) if type(value) in (int, float) else value
                self._sheet.write(self._row, column, exact, style)

    def _old_format(self, number: int) -> Any:
        if number not in self._formats:
            assert self._old is not None
            self._formats[number] = self._workbook.add_format(self._old.styles[number])
        return self._formats[number]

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

    def _write_number(self, column: int, number: float, number_format: str) -> None:
        self._sheet.write_number(self._row, column, _Exact(number), self._format(number_format))
        if number_format != "General":
            _widen(self._number_widths, column, len(f"{number:.0f}{number_format}"))

    def _write_time(self, column: int, moment: Any, number_format: str) -> None:
        self._sheet.write_datetime(self._row, column, moment, self._format(number_format))
        _widen(self._number_widths, column, len(number_format))

    def _write_text(self, column: int, text: str, style: Any) -> None:
        if len(text) > MAX_CELL // 2 and len(text.encode("utf-16-le")) // 2 > MAX_CELL:
            text = self._continue_elsewhere(text)
        self._sheet.write_string(self._row, column, text, style)
        if self._row < _MEASURED_ROWS:
            _widen(self._text_widths, column, min(len(text), _WIDTHS[1]))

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


def _widen(widths: list[int], column: int, characters: int) -> None:
    widths[column] = max(widths[column], characters + 2)


def _is_short(number: Decimal) -> bool:
    _, digits, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    return max(len(digits) + max(exponent, 0), -exponent) <= _DIGITS
