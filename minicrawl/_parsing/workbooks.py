"""The cells of an .xlsx file, one row at a time.

openpyxl holds all of a workbook's texts in memory, and when it streams it leaves out hyperlinks.
calamine holds a whole sheet. Here the texts wait in a temporary file.
"""

from __future__ import annotations

import posixpath
import re
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import date, datetime, time, timedelta
from threading import Lock
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from lxml import etree

UNREADABLE = (BadZipFile, zlib.error, EOFError, etree.LxmlError, LookupError, ValueError)

MAX_COLUMNS = 16_384
# The formats that a workbook names by number alone. Those of East Asian dates differ by country.
_BUILT_IN_FORMATS = {
    **dict(enumerate(["General", "0", "0.00", "#,##0", "#,##0.00"])),
    **dict(enumerate(["0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??", "m/d/yy", "d-mmm-yy"], 9)),
    **dict(enumerate(["d-mmm", "mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss"], 16)),
    22: "m/d/yy h:mm",
    **dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd"),
    **dict(enumerate(["#,##0_);(#,##0)", "#,##0_);[Red](#,##0)"], 37)),
    **dict(enumerate(["#,##0.00_);(#,##0.00)", "#,##0.00_);[Red](#,##0.00)"], 39)),
    **dict(enumerate(["mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"], 45)),
}
_LEAP_DAY_OF_1900 = 60  # Excel counts it, though there was none.
_SPAN = struct.Struct("QQ")
_OFFSET = struct.Struct("Q")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_LITERALS = re.compile(r'"[^"]*"|\[(?![hms]+\])[^\]]*\]|[\\_*].', re.I)
_reference = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)").match
_hyperlink = re.compile(r'\s*HYPERLINK\(\s*"((?:[^"]|"")*)"\s*[,;)]', re.I).match


class Cell(NamedTuple):
    value: Any = None  # Of a formula, it is the last result.
    coordinate: str = ""
    number_format: str = "General"
    style: int = 0  # its number
    link: str | None = None


class _Style(NamedTuple):
    number_format: str = "General"
    shows: type | None = None  # date, datetime or timedelta, where a number stands for one


_EMPTY = Cell()
_PLAIN = _Style()


class Sheet(NamedTuple):
    book: Workbook
    title: str
    part: str
    is_hidden: bool

    def rows(self, with_links: bool = False) -> Iterator[tuple[int, list[Cell]]]:
        """Each that is not empty, with its number. To find the links, the sheet is read twice."""
        return self.book.rows_in(self.part, with_links)


class Workbook:
    """Its methods raise one of ``UNREADABLE`` for a file that is damaged, or is no workbook."""

    def __init__(self, file: IO[bytes], reads_dates: bool = True) -> None:
        self._reads_dates = reads_dates  # or gives the numbers that they are stored as
        with ExitStack() as self._stack:
            self._zip = self._stack.enter_context(ZipFile(file))
            self._texts = _Texts()
            self._stack.callback(self._texts.close)
            self._styles: dict[int, _Style] = {}  # by number
            self._read_parts()
            self._stack = self._stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def _read_parts(self) -> None:
        package = dict(self._relations("").values())
        if "officeDocument" not in package:
            raise LookupError("it holds no workbook")
        main = package["officeDocument"]
        relations = self._relations(main)
        dates = {each.get("date1904") for each in self._elements(main, "workbookPr")}
        self._counts_from_1904 = bool(dates & {"1", "true"})
        self.sheets: list[Sheet] = []
        for sheet in self._elements(main, "sheet"):
            kind, part = relations[_relation_id(sheet)]
            is_hidden = sheet.get("state", "visible") != "visible"
            if kind == "worksheet":
                self.sheets.append(Sheet(self, sheet.get("name", ""), part, is_hidden))
        if not self.sheets:
            raise LookupError("it has no sheets")
        for kind, part in relations.values():
            if kind == "styles":
                self._read_styles(part)
            elif kind == "sharedStrings":
                for element in self._elements(part, "si"):
                    self._texts.append(_text_in(element))

    def _read_styles(self, part: str) -> None:
        formats = dict(_BUILT_IN_FORMATS)
        for listed in self._elements(part, "numFmts"):
            formats |= {int(each.get("numFmtId", 0)): each.get("formatCode", "") for each in listed}
        for styles in self._elements(part, "cellXfs"):
            for number, style in enumerate(styles):
                code = formats.get(int(style.get("numFmtId", 0))) or "General"
                self._styles[number] = _Style(code, _shown_by(code) if self._reads_dates else None)

    def rows_in(self, part: str, with_links: bool) -> Iterator[tuple[int, list[Cell]]]:
        links = self._links(part) if with_links else {}
        number = 0
        for row in self._elements(part, "row"):
            number = int(row.get("r") or number + 1)
            cells: list[Cell] = []
            place = -1
            for element in row:
                found = _reference(element.get("r", ""))
                place = _column(found[1]) if found else place + 1
                cell = self._cell(element, links.get((number, place)))
                if (cell.value is not None or cell.link) and len(cells) <= place < MAX_COLUMNS:
                    cells += [_EMPTY] * (place - len(cells))
                    cells.append(cell)
            if cells:
                yield number, cells

    def _cell(self, element: Any, link: str | None) -> Cell:
        style_number = int(element.get("s", 0))
        style = self._styles.get(style_number, _PLAIN)
        value = None
        for child in element:
            name = child.tag.rpartition("}")[2]
            if name == "v" and child.text:
                value = self._value(child.text, element.get("t", "n"), style)
            elif name == "is":
                value = _text_in(child)
            elif name == "f" and (found := _hyperlink(child.text or "")):
                link = found[1].replace('""', '"')
        return Cell(value, element.get("r", ""), style.number_format, style_number, link)

    def _value(self, text: str, kind: str, style: _Style) -> Any:
        if kind == "s":
            return self._texts[int(text)]
        if kind == "b":
            return text not in ("0", "false")
        with suppress(ValueError):
            if kind == "d" and text[2:3] == ":":
                return time.fromisoformat(text)
            if kind == "d":
                return _as_shown(datetime.fromisoformat(text), style)
            if kind == "n":
                number = int(text) if text.removeprefix("-").isdecimal() else float(text)
                return number if style.shows is None else self._as_time(number, style)
        return _unescaped(text)

    def _as_time(self, days: float, style: _Style) -> Any:
        try:
            span = timedelta(milliseconds=round(days * 86_400_000))
            if style.shows is timedelta:
                return span
            if 0 <= days < 1:
                return (datetime.min + span).time()
            if self._counts_from_1904:
                return _as_shown(datetime(1904, 1, 1) + span, style)
            start = datetime(1899, 12, 31 if 0 < days < _LEAP_DAY_OF_1900 else 30)
            return _as_shown(start + span, style)
        except OverflowError:
            return days

    def _links(self, part: str) -> dict[tuple[int, int], str]:
        """By row and column. Excel allows a sheet 65,530, so they fit in memory."""
        relations = self._relations(part).items()
        targets = {name: target for name, (kind, target) in relations if kind == "hyperlink"}
        links = {}
        for link in self._elements(part, "hyperlink", "row") if targets else ():
            found = _reference(link.get("ref", ""))
            target = targets.get(_relation_id(link))
            if found and target:
                fragment = f"#{link.get('location')}" if link.get("location") else ""
                links[int(found[2]), _column(found[1])] = target + fragment
        return links

    def _relations(self, part: str) -> dict[str, tuple[str, str]]:
        """By id, the kind of each and the part or the URL that it names."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        relations = {}
        if listing in self._zip.namelist():
            for each in self._elements(listing, "Relationship"):
                target = each.get("Target", "")
                if each.get("TargetMode") != "External":
                    target = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
                relations[each.get("Id")] = (each.get("Type", "").rpartition("/")[2], target)
        return relations

    def _elements(self, part: str, *names: str) -> Iterator[Any]:
        """Each is cleared away once the next is asked for."""
        with self._zip.open(part) as file:
            tags = [f"{{*}}{name}" for name in names]
            for _, element in etree.iterparse(
                file, tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True
            ):
                yield element
                element.clear()
                parent = element.getparent()
                while parent is not None and element.getprevious() is not None:
                    del parent[0]


class _Texts:
    """A list of texts on the disk. All are added before any is read."""

    def __init__(self) -> None:
        self._content = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets.write(_OFFSET.pack(0))
        self._size = 0
        self._count = 0
        self._reading = Lock()

    def append(self, text: str) -> None:
        self._size += self._content.write(text.encode())
        self._offsets.write(_OFFSET.pack(self._size))
        self._count += 1

    def __getitem__(self, number: int) -> str:
        if not 0 <= number < self._count:
            raise IndexError(f"a cell names text {number}, which the workbook lacks")
        with self._reading:
            self._offsets.seek(number * _OFFSET.size)
            start, end = _SPAN.unpack(self._offsets.read(_SPAN.size))
            self._content.seek(start)
            return self._content.read(end - start).decode()

    def close(self) -> None:
        self._content.close()
        self._offsets.close()


def _shown_by(number_format: str) -> type | None:
    letters = _LITERALS.sub("", number_format).lower()
    if "[" in letters:  # as in [h]:mm
        return timedelta
    if "h" in letters or "s" in letters:
        return datetime
    return date if re.search("[dmy]", letters) else None


def _as_shown(moment: datetime, style: _Style) -> date:
    return moment.date() if style.shows is date and moment.time() == time.min else moment


def _relation_id(element: Any) -> str:
    return next((value for name, value in element.items() if name.endswith("}id")), "")


def _text_in(element: Any) -> str:
    """Of plain or rich text, without the phonetic guides of Japanese."""
    runs = element.iter("{*}t")
    shown = (run.text or "" for run in runs if not run.getparent().tag.endswith("}rPh"))
    return _unescaped("".join(shown))


def _unescaped(text: str) -> str:
    """Some programs write a character past U+FFFF as the two halves that UTF-16 has."""
    if "_x" not in text:
        return text
    halves = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _column(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
