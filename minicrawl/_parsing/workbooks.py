"""The rows of an .xlsx file, as text.

openpyxl holds all of a workbook's texts in memory, and when it streams it leaves out hyperlinks,
which is where people's sheets often have the address. Here the texts wait in a temporary file.
"""

from __future__ import annotations

import posixpath
import re
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from threading import Lock
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from lxml import etree

from minicrawl._urllist.cells import Line, Linked, tidied

UNREADABLE = (BadZipFile, zlib.error, EOFError, etree.LxmlError, LookupError, ValueError)

MAX_COLUMNS = 16_384
_DATE_FORMATS = {str(number) for number in [*range(14, 23), *range(27, 37), 45, 47]}
_SPAN = struct.Struct("QQ")
_OFFSET = struct.Struct("Q")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.')
_reference = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)").match
_hyperlink = re.compile(r'\s*HYPERLINK\(\s*"((?:[^"]|"")*)"\s*[,;)]', re.I).match


class Workbook:
    """Its methods raise one of ``UNREADABLE`` for a file that is damaged, or is no workbook."""

    def __init__(self, file: IO[bytes]) -> None:
        self._zip = ZipFile(file)
        main = _target_of("officeDocument", self._relations(""))
        relations = self._relations(main)
        dates = {each.get("date1904") for each in self._elements(main, "workbookPr")}
        self._epoch = datetime(1904, 1, 1) if dates & {"1", "true"} else datetime(1899, 12, 30)
        self.sheets = {  # by name, the parts of those that are not hidden
            sheet.get("name", ""): relations[_relation_id(sheet)][1]
            for sheet in self._elements(main, "sheet")
            if sheet.get("state", "visible") == "visible"
        }
        self._formats: list[str] = []
        self._texts = _Texts()
        for kind, part in relations.values():
            if kind == "styles":
                self._read_formats(part)
            elif kind == "sharedStrings":
                for element in self._elements(part, "si"):
                    self._texts.append(_text_in(element))

    def close(self) -> None:
        self._texts.close()
        self._zip.close()

    def lines(self, sheet: str) -> Iterator[Line]:
        part = self.sheets[sheet]
        links = self._links(part)
        number = 0
        for row in self._elements(part, "row"):
            number = int(row.get("r") or number + 1)
            cells: list[str] = []
            place = -1
            for cell in row:
                found = _reference(cell.get("r", ""))
                place = _column(found[1]) if found else place + 1
                text = self._text_of(cell, links.get((number, place)))
                if (text or isinstance(text, Linked)) and len(cells) <= place < MAX_COLUMNS:
                    cells += [""] * (place - len(cells))
                    cells.append(text)
            if cells:
                yield Line(number, cells)

    def _text_of(self, cell: Any, target: str | None) -> str:
        kind = cell.get("t", "n")
        text = ""
        for child in cell:
            name = child.tag.rpartition("}")[2]
            if name == "v":
                text = child.text or ""
            elif name == "is":
                text = _text_in(child)
            elif name == "f" and (found := _hyperlink(child.text or "")):
                target = found[1].replace('""', '"')
        if text and kind == "s":
            text = self._texts[int(text)]
        elif text and kind == "b":
            text = "FALSE" if text == "0" else "TRUE"
        elif text and kind == "n":
            with suppress(ValueError, OverflowError):
                text = self._as_shown(text, int(cell.get("s", 0)))
        if target is None:
            return tidied(text)
        linked = Linked(tidied(text) or target)
        linked.target = tidied(target)
        return linked

    def _as_shown(self, text: str, style: int) -> str:
        """With the zeros that lead an article number, and a date as ISO 8601 writes it."""
        number = float(text)
        code = self._formats[style] if style < len(self._formats) else ""
        if code == "date":
            moment = self._epoch + timedelta(seconds=round(number * 86_400))
            if number < 1:
                return moment.time().isoformat()
            return (moment.date() if moment.time() == time.min else moment).isoformat()
        if not text.isdecimal():
            text = f"{number:.15g}"  # Excel's own precision
        return text.zfill(len(code)) if text.isdecimal() else text

    def _read_formats(self, part: str) -> None:
        """Each becomes "date", a run of zeros, or nothing."""
        codes = dict.fromkeys(_DATE_FORMATS, "date")
        for element in self._elements(part, "numFmt"):
            code = _LITERALS.sub("", element.get("formatCode", ""))
            is_date = re.search("[dyhs]|mm", code, re.I)
            codes[element.get("numFmtId")] = "date" if is_date else code * (not code.strip("0"))
        for styles in self._elements(part, "cellXfs"):
            self._formats = [codes.get(style.get("numFmtId"), "") for style in styles]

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
        self._size += self._content.write(text.encode(errors="replace"))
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


def _target_of(wanted: str, relations: dict[str, tuple[str, str]]) -> str:
    for kind, target in relations.values():
        if kind == wanted:
            return target
    raise LookupError("it holds no workbook")


def _relation_id(element: Any) -> str:
    return next((value for name, value in element.items() if name.endswith("}id")), "")


def _text_in(element: Any) -> str:
    """Of plain or rich text, without the phonetic guides of Japanese."""
    runs = element.iter("{*}t")
    text = "".join(run.text or "" for run in runs if not run.getparent().tag.endswith("}rPh"))
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _column(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
