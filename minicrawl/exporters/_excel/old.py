"""Rows are added to a workbook by writing it anew, so it must hold nothing that would be lost."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO
from zipfile import BadZipFile, ZipFile

from minicrawl._parsing.workbooks import MAX_COLUMNS, Cell, Sheet
from minicrawl.exporters._excel.reading import Book, open_book
from minicrawl.exporters._excel.styles import Styles

_PARTS = {
    "xl/charts": "a chart",
    "xl/media/": "a picture",
    "xl/comments": "comments",
    "xl/ctrlProps/": "a button or another control",
    "xl/pivot": "a pivot table",
    "xl/tables/": "a range that is formatted as a table",
    "xl/vbaProject": "macros",
    "xl/connections": "a query",
    "xl/externalLinks/": "a link to another workbook",
}
_IS_SET = r"""=["'](?:1|true)"""
_TAGS = {  # by a pattern for the start of each
    r"f\b": "a formula",
    r"""c [^>]*t=["']e["']""": "an error value",
    r"rPr\b": "a cell with several fonts",
    rf"row [^>]*hidden{_IS_SET}": "hidden or filtered rows",
    r"filterColumn\b": "hidden or filtered rows",
    r"""(?:row|col) [^>]*outlineLevel=["'][1-9]""": "grouped rows or columns",
    r"mergeCell\b": "merged cells",
    r"hyperlink\b": "a hyperlink",
    r"conditionalFormatting\b": "conditional formatting",
    r"dataValidation\b": "data validation",
    r"drawing\b": "a drawing",
    r"""definedName [^>]*name=["'](?!_xlnm)""": "a named range",
    rf"(?:sheet|workbook)Protection [^>]*(?:sheet|lock\w+){_IS_SET}": "protection",
    rf"workbookPr [^>]*date1904{_IS_SET}": "dates that count from 1904",
}
_LOST_TAG = re.compile(rf"<(?:\w+:)?(?:{'|'.join(f'({tag})' for tag in _TAGS)})".encode())
_LAYOUT_TAG = re.compile(rb"<(?:\w+:)?(col|autoFilter) ([^>]*)>")
_ATTRIBUTE = re.compile(r"""(\w+)=["']([^"']*)""")
_SCANNED = ("xl/workbook.xml", "xl/sharedStrings", "xl/worksheets/")
_CHUNK = 1 << 20


@dataclass
class Layout:
    widths: dict[int, float] = field(default_factory=dict)  # by column, with the padding
    hidden: set[int] = field(default_factory=set)
    has_filter: bool = False

    def note(self, tag: bytes, attributes: dict[str, str]) -> None:
        if tag == b"autoFilter":
            self.has_filter = True
            return
        columns = range(int(attributes["min"]) - 1, min(int(attributes["max"]), MAX_COLUMNS))
        if "width" in attributes:
            self.widths |= dict.fromkeys(columns, float(attributes["width"]))
        if attributes.get("hidden") in ("1", "true"):
            self.hidden.update(columns)


class OldBook:
    def __init__(self, book: Book, styles: Styles, layouts: dict[str, Layout]) -> None:
        self.book = book
        self.styles = styles
        self.layouts = layouts  # by the sheet's part
        if book.other_sheets:
            raise _would_lose(f"the further sheet {book.other_sheets[0]!r}")
        _, self.header, _ = book.table(book.sheets[0])
        named = list(filter(None, self.header))
        if len(set(named)) < len(named):
            raise ValueError(f"its header, {self.header}, repeats a name")

    def rows(self, sheet: Sheet) -> Iterator[tuple[int, list[Cell]]]:
        """The header, as row 0, and each row below it that is not empty."""
        has_title, names, _ = self.book.table(sheet)
        if has_title:
            raise ValueError("it has a title above its header")
        if names != self.header:
            raise ValueError(
                f"the sheets {self.book.name!r} and {sheet.title!r} have different headers"
            )
        top = 0
        for number, cells in sheet.rows():
            top = top or number
            if len(cells) > len(names):
                raise ValueError(f"its cell {cells[-1].coordinate} is in a column without a name")
            for cell in cells:
                try:
                    self.styles[cell.style]
                except LookupError as error:
                    raise _would_lose(f"{error} in the cell {cell.coordinate}") from None
            yield number - top, cells


@contextmanager
def open_old(file: IO[bytes]) -> Iterator[OldBook]:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(ZipFile(file))
            if "xl/workbook.xml" not in archive.namelist():
                raise BadZipFile("it has no sheets")
            layouts = {name: _survey(archive, name) for name in archive.namelist()}
        except BadZipFile as error:
            raise ValueError(f"it is not a whole workbook ({error})") from error
        book = stack.enter_context(open_book(file, reads_dates=False))
        yield OldBook(book, Styles(archive), layouts)


def check_workbook(file: IO[bytes]) -> None:
    with open_old(file) as old:
        for sheet in old.book.sheets:
            deque(old.rows(sheet), maxlen=0)


def _survey(archive: ZipFile, name: str) -> Layout:
    """Cells hold their text escaped, so a tag can only be a tag."""
    for start, what in _PARTS.items():
        if name.startswith(start):
            raise _would_lose(what)
    layout = Layout()
    for tags in _whole_tags(archive, name) if name.startswith(_SCANNED) else ():
        if lost := _LOST_TAG.search(tags):
            raise _would_lose(list(_TAGS.values())[(lost.lastindex or 0) - 1])
        for tag, attributes in _LAYOUT_TAG.findall(tags):
            layout.note(tag, dict(_ATTRIBUTE.findall(attributes.decode())))
    return layout


def _whole_tags(archive: ZipFile, name: str) -> Iterator[bytes]:
    rest = b""
    with archive.open(name) as part:
        while chunk := part.read(_CHUNK):
            start, mark, rest = (rest + chunk).rpartition(b">")
            yield start + mark


def _would_lose(what: str) -> ValueError:
    return ValueError(f"it has {what}, which adding rows would lose")
