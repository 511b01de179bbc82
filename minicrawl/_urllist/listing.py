"""A list of addresses, which can be read any number of times and is never held in memory."""

from __future__ import annotations

import errno
import io
import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from hashlib import file_digest
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple

from minicrawl._parsing.workbooks import UNREADABLE, Workbook
from minicrawl._urllist.cells import Line, address_in
from minicrawl._urllist.layout import SAMPLED_ROWS, Layout, choose_column, find_layout, place_of
from minicrawl._urllist.sheets import lines_of
from minicrawl._urllist.text import TextFile
from minicrawl.exceptions import ConfigurationError

STDIN = "-"
_ZIP = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "is an .xls file, or a workbook with a password",
    b"\x1f\x8b": "is compressed",
    b"%PDF": "is a PDF file",
    b"{\\rtf": "is rich text",
}
_is_comment = re.compile(r"#\Z|#+[\sa-z]").match  # but not #N/A, nor #1001


class Row(NamedTuple):
    url: str
    columns: dict[str, str]  # the others, by name


class BadRow(NamedTuple):
    place: str
    fault: str


class _Table(NamedTuple):
    name: str
    lines: Callable[[], Iterator[Line]]
    layout: Layout


class UrlList:
    """It reads enough when it is made to refuse a file that will not do."""

    def __init__(self, name: str, column: str | None) -> None:
        self.name = "standard input" if name == STDIN else name
        self.notes: list[tuple[int, str]] = []  # for the log, with their levels
        self._column = column
        self._is_parted_text = False
        self._encoding: str | None = None
        self._reading = Lock()
        with ExitStack() as self._stack:
            self._file = self._open(name)
            self._tables = self._find_tables()
            first = self._tables[0]
            self._place = choose_column(first.layout, column, first.name)
            self._stack = self._stack.pop_all()
        self.names = [name for n, name in enumerate(first.layout.names) if n != self._place]
        where = f"the column {first.layout.name_of(self._place)!r} of " * bool(first.layout.header)
        self.notes.append((logging.INFO, f"Starting from the addresses in {where}{first.name}"))

    def close(self) -> None:
        self._stack.close()

    def digest(self) -> str:
        with self._reopen() as file:
            return file_digest(file, "sha256").hexdigest()

    def rows(self) -> Iterator[Row | BadRow]:
        with self._explaining_damage():
            for table in self._tables:
                yield from self._rows_of(table)

    def _rows_of(self, table: _Table) -> Iterator[Row | BadRow]:
        layout = table.layout
        place = self._place
        header = layout.header.cells if layout.header else []
        empty = {layout.names[n]: "" for n, name in enumerate(header) if name and n != place}
        for line in filter(layout.is_data, table.lines()):
            cells = line.cells
            cell = cells[place] if place < len(cells) else ""
            url = address_in(cell)
            if url is None:
                if cells == header or _is_comment(cells[0]):
                    continue  # Two files were joined, or it is a comment.
                fault = f"{cell[:100]!r} is no address" if cell else "it has no address"
            elif header and self._is_parted_text and any(cells[len(header) :]):
                fault = "it has more cells than the header. Put a cell that holds the separator "
                fault += "between quotes"
            elif self._encoding and "\ufffd" in "".join(cells):
                fault = f"it is not all {self._encoding} text. Save the list as UTF-8"
            else:
                others = {
                    layout.name_of(n): str(c) for n, c in enumerate(cells) if c and n != place
                }
                yield Row(url, empty | others)
                continue
            yield BadRow(f"row {line.number} of {table.name}", fault)

    # Opening

    def _open(self, name: str) -> IO[bytes]:
        """A copy, since it is read more than once, and for as long as the crawl lasts."""
        try:
            copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            path = Path(name).expanduser()
            with nullcontext(sys.stdin.buffer) if name == STDIN else path.open("rb") as file:
                if file.isatty():
                    print("Type the addresses, and end with Ctrl-D.", file=sys.stderr)
                shutil.copyfileobj(file, copy)
            copy.flush()
        except OSError as error:
            raise ConfigurationError(
                f"Cannot read the list of URLs, {self.name}: {error.strerror}."
                + " A copy of it needs room in TMPDIR." * (error.errno == errno.ENOSPC)
            ) from None
        return copy

    def _reopen(self) -> io.BufferedReader:
        return io.BufferedReader(_View(self._file, self._reading))

    def _find_tables(self) -> list[_Table]:
        with self._reopen() as file:
            start = file.read(8)
        for mark, fault in _OTHER_FORMATS.items():
            if start.startswith(mark):
                raise ConfigurationError(f"{self.name} {fault}. Save the list as .xlsx or CSV.")
        with self._explaining_damage():
            sources = self._sheets() if start.startswith(_ZIP) else self._text()
            layouts = {
                name: find_layout(list(islice(lines(), SAMPLED_ROWS)))
                for name, lines in sources.items()
            }
        tables = [_Table(name, sources[name], each) for name, each in layouts.items() if each]
        if not tables:
            raise ConfigurationError(
                f"{self.name} has no address in its first {SAMPLED_ROWS:,} rows. A list has one "
                "such as https://example.com/page on each line, or in one column of a table. "
                "Save it as .xlsx, or as text in UTF-8."
            )
        return self._choose_tables(tables)

    def _choose_tables(self, tables: list[_Table]) -> list[_Table]:
        """The fullest sheet, with those that have the same header and so continue it."""

        def fitness(table: _Table) -> tuple[bool, int]:
            has_column = self._column is None or place_of(table.layout, self._column) is not None
            return has_column, table.layout.addresses

        best = max(tables, key=fitness)
        names = best.layout.names
        chosen = [each for each in tables if each is best or (names and each.layout.names == names)]
        for table in tables:
            if table not in chosen:
                text = f"There are addresses in {table.name} too. Its header is another, so it is"
                self.notes.append((logging.WARNING, f"{text} not read"))
        return chosen

    def _text(self) -> dict[str, Callable[[], Iterator[Line]]]:
        text = TextFile(self._reopen, self.name)
        self._is_parted_text = text.separator is not None
        self._encoding = text.encoding
        if text.doubt:
            self.notes.append((logging.WARNING, text.doubt))
        return {self.name: text.lines}

    def _sheets(self) -> dict[str, Callable[[], Iterator[Line]]]:
        book = Workbook(self._stack.enter_context(self._reopen()))
        self._stack.callback(book.close)
        shown = [sheet for sheet in book.sheets if not sheet.is_hidden]
        return {
            self.name + f", sheet {sheet.title!r}" * (len(shown) > 1): partial(lines_of, sheet)
            for sheet in shown
        }

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except ConfigurationError:
            raise
        except UNREADABLE as error:
            raise ConfigurationError(
                f"{self.name} cannot be read as an .xlsx workbook: {error}. "
                "Save it again, as .xlsx or CSV."
            ) from None


class _View(io.RawIOBase):
    """An open file, with a position of its own."""

    def __init__(self, file: IO[bytes], lock: Lock) -> None:
        self._file = file
        self._lock = lock
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._lock:
            self._file.seek(self._position)
            self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._position)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
