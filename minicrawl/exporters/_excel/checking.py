"""Rows are added to a workbook by writing it anew, so it must hold nothing that would be lost."""

from __future__ import annotations

import logging
import re
from collections import deque
from collections.abc import Iterator
from typing import IO
from zipfile import BadZipFile, ZipFile

from minicrawl._parsing.workbooks import Cell, Sheet
from minicrawl.exporters._excel import AUTHOR
from minicrawl.exporters._excel.reading import Book, open_book

logger = logging.getLogger("minicrawl.exporters")

_PARTS = {
    "xl/charts": "a chart",
    "xl/media/": "a picture",
    "xl/comments": "comments",
    "xl/pivot": "a pivot table",
    "xl/tables/": "a range that is formatted as a table",
    "xl/vbaProject": "macros",
}
_ELEMENTS = {
    b"f": "a formula",
    b"mergeCell": "merged cells",
    b"hyperlink": "a hyperlink",
    b"conditionalFormatting": "conditional formatting",
    b"dataValidation": "data validation",
    b"drawing": "a drawing",
}
_ELEMENT = re.compile(rb"<(?:\w+:)?(%s)[\s/>]" % b"|".join(_ELEMENTS))
_CHUNK = 1 << 20
_LONGEST_TAG = 64


def check_workbook(file: IO[bytes]) -> None:
    check_parts(file)
    with open_book(file) as book:
        for sheet in book.sheets:
            deque(checked_rows(book, sheet), maxlen=0)
        if book.saved_by != AUTHOR:
            logger.warning("Adding to the workbook keeps its values, but not its fonts or widths.")


def check_parts(file: IO[bytes]) -> None:
    """The quick part of the check, which reads no cell."""
    try:
        with ZipFile(file) as archive:
            names = archive.namelist()
            if "xl/workbook.xml" not in names:
                raise BadZipFile("it has no sheets")
            for name in names:
                lost = next((what for at, what in _PARTS.items() if name.startswith(at)), None)
                if lost is None and name.startswith("xl/worksheets/"):
                    lost = _find_element(archive, name)
                if lost is not None:
                    raise _would_lose(lost)
    except BadZipFile as error:
        raise ValueError(f"it is not a whole workbook ({error})") from error


def header_of(book: Book) -> list[str]:
    if book.other_sheets:
        raise _would_lose(f"the further sheet {book.other_sheets[0]!r}")
    has_title, header, _ = book.table(book.sheets[0])
    if has_title:
        raise ValueError("it has a title above its header")
    named = list(filter(None, header))
    if len(set(named)) < len(named):
        raise ValueError(f"its header, {header}, repeats a name")
    return header


def checked_rows(book: Book, sheet: Sheet) -> Iterator[list[Cell]]:
    header = header_of(book)
    has_title, names, rows = book.table(sheet)
    if has_title or names != header:
        raise ValueError(f"the sheets {book.name!r} and {sheet.title!r} have different headers")
    for row in rows:
        for place, cell in enumerate(row):
            if cell.value is None:
                continue
            if place >= len(header):
                raise ValueError(f"its cell {cell.coordinate} is in a column without a name")
            if cell.is_coloured:
                raise _would_lose(f"a colour in the cell {cell.coordinate}")
        yield row


def _find_element(archive: ZipFile, name: str) -> str | None:
    """Cells hold their text escaped, so a tag can only be a tag."""
    tail = b""
    with archive.open(name) as sheet:
        while chunk := sheet.read(_CHUNK):
            if found := _ELEMENT.search(tail + chunk):
                return _ELEMENTS[found[1]]
            tail = chunk[-_LONGEST_TAG:]
    return None


def _would_lose(what: str) -> ValueError:
    return ValueError(f"it has {what}, which adding rows would lose")
