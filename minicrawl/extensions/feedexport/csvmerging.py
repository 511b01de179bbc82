"""Gives a CSV file one header that covers the old rows, the new rows and any late columns."""

from __future__ import annotations

import csv
import itertools
import logging
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import IO, Any

from minicrawl.exporters._columns import place_columns
from minicrawl.exporters.base import TextWriter
from minicrawl.extensions.feedexport.merging import BOM, CannotAppend, Merger

logger = logging.getLogger(__name__)

_NOT_A_HEADER = re.compile(r"""[\[{]\s*($|[\]{"])|<\?xml|"?sep=""")
_DECIMAL_COMMA = re.compile(r"-?\d[\d.\s]*,\d+")
_SAMPLED_ROWS = 100


@dataclass
class _Layout:
    """How a file is written, which the rows that are added to it follow."""

    delimiter: str
    line_end: str
    has_bom: bool = False
    columns: list[str] = field(default_factory=list)


@dataclass
class _LineEnds:
    """Python 3.11's writer quotes a line break in a cell only if its own lines end in that one."""

    stream: TextWriter
    line_end: str

    def write(self, line: str) -> None:
        self.stream.write(line.removesuffix("\r\n") + self.line_end)


class CsvMerger(Merger):
    def __init__(self, exporter: Any) -> None:
        super().__init__(exporter)
        self.needs_rewrite = exporter.has_late_columns
        self._dialect = exporter.csv_writer.dialect
        self._has_header: bool = exporter.include_headers_line
        csv.field_size_limit(2**31 - 1)  # A cell may hold a whole page.

    def check(self, old: IO[bytes]) -> None:
        layout = self._layout(old)
        if self._has_header and self._is_unrelated(layout.columns):
            raise CannotAppend(f"its header, {layout.columns}, has none of the feed's fields")
        if layout.delimiter != self._dialect.delimiter:
            self._warn_of_decimal_commas(old, layout.delimiter)

    def _warn_of_decimal_commas(self, old: IO[bytes], delimiter: str) -> None:
        """The spreadsheet that saved 12,5 would read a new 1.234 as over a thousand."""
        with closing(self._records(old, delimiter)) as records:
            cells = (cell for row, _ in itertools.islice(records, _SAMPLED_ROWS) for cell in row)
            example = next(filter(_DECIMAL_COMMA.fullmatch, cells), None)
        if example is not None:
            logger.warning(
                "The old CSV file seems to have decimal commas, as in %r, but new numbers get a "
                "point. To keep to one style, give those fields a serializer, or use a new file.",
                example,
            )

    def merge(self, old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
        layout, header = self._layout(old), self.exporter.header
        columns = list(layout.columns) if self._has_header else []
        if self._is_unrelated(columns):
            logger.warning("The old CSV header, %s, has none of the new fields %s", columns, header)
        places = place_columns(header, columns)
        stream = self._writer(out)
        if (layout.has_bom or self.exporter.bom) and not "".encode(self.encoding):
            stream.write(BOM)
        lines = _LineEnds(stream, layout.line_end)
        writer = csv.writer(lines, self._dialect, delimiter=layout.delimiter, lineterminator="\r\n")

        def copy(row: list[str], raw: str) -> None:
            padding = layout.delimiter * (len(columns) - max(len(row), 1))
            stream.write(raw + padding + layout.line_end)

        old_records = self._records(old, layout.delimiter)
        if self._has_header and columns:
            next((row for row, _ in old_records if any(row)), None)
            writer.writerow(columns)
        for row, raw in old_records:
            if row:
                copy(row, raw)
        fits = layout.delimiter == self._dialect.delimiter and places == list(range(len(places)))
        new_records = self._records(new, self._dialect.delimiter)
        for row, raw in itertools.islice(new_records, int(self._has_header), None):
            if fits:
                copy(row, raw)
            else:
                cells = dict(zip(places, row, strict=False))
                writer.writerow([cells.get(place, "") for place in range(len(columns))])

    def _is_unrelated(self, columns: list[str]) -> bool:
        header = self.exporter.header
        return bool(columns and header) and min(place_columns(header, list(columns))) >= len(
            columns
        )

    def _layout(self, old: IO[bytes]) -> _Layout:
        layout = _Layout(self._dialect.delimiter, self._dialect.lineterminator)
        with self._text(old) as text:
            layout.has_bom = text.read(1) == BOM
        with self._text(old) as text:
            line = next((each for each in text if each.lstrip(BOM).strip()), "").lstrip(BOM)
        if not line:
            return layout
        if "\0" in line or _NOT_A_HEADER.match(line):
            raise CannotAppend(f"it starts with {line[:20]!r}, which is not a CSV header")
        layout.line_end = line[len(line.rstrip("\r\n")) :] or layout.line_end
        if self._has_header:
            # Spreadsheets save with the list separator of the user's language.
            layout.delimiter = max(
                (layout.delimiter, ",", ";", "\t", "|"),
                key=lambda each: len(next(csv.reader([line], delimiter=each))),
            )
        rows = (row for row, _ in self._records(old, layout.delimiter) if any(row))
        layout.columns = next(rows, [])
        names = layout.columns
        # An unnamed first column is how data frames save their index.
        unnamed = [place for place, name in enumerate(names) if place and not name.strip()]
        for row in rows:
            has_stray_cell = any(row[place] for place in unnamed if place < len(row))
            if self._has_header and (has_stray_cell or len(row) > len(names)):
                raise CannotAppend(
                    f"its first row, {names}, has missing names; "
                    "the header must come first and name every column"
                )
        named = list(filter(None, names))
        if self._has_header and len(set(named)) < len(named):
            raise CannotAppend(f"its header, {names}, repeats a name")
        return layout

    def _records(
        self, file: IO[bytes], delimiter: str
    ) -> Generator[tuple[list[str], str], None, None]:
        """Each row, and its text as it stands in the file, without the line end."""
        taken: list[str] = []

        def lines(text: IO[str]) -> Iterator[str]:
            for number, line in enumerate(text):
                taken.append(line if number else line.lstrip(BOM))
                yield taken[-1]

        # Any other kind of quoting would make the reader convert cells.
        quoting: Any = csv.QUOTE_NONE * (self._dialect.quoting == csv.QUOTE_NONE)
        with self._text(file) as text:
            reader = csv.reader(
                lines(text), self._dialect, delimiter=delimiter, quoting=quoting, strict=True
            )
            try:
                for row in reader:
                    yield row, "".join(taken).rstrip("\r\n")
                    taken.clear()
            except csv.Error as error:
                raise CannotAppend(f"line {reader.line_num} is not CSV ({error})") from error
