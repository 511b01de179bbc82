"""The rows of a text file: an address on each line, or a table with some separator.

Addresses often hold commas and semicolons, so the separator is the one under which the addresses
stand in a table. A general sniffer would cut a plain list at them.
"""

from __future__ import annotations

import csv
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO

from minicrawl._decoding import decode
from minicrawl._parsing.records import DELIMITERS, delimiter_hint
from minicrawl._urllist.cells import Line, address_in, tidied
from minicrawl._urllist.layout import SAMPLED_ROWS, find_layout, is_named_for_addresses
from minicrawl.exceptions import ConfigurationError

SAMPLED_BYTES = 1024 * 1024
MAX_LINE = 1024 * 1024
MAX_LINES_IN_A_CELL = 2000


class TextFile:
    def __init__(self, reopen: Callable[[], IO[bytes]], name: str) -> None:
        self._reopen = reopen
        self._name = name
        self.doubt: str | None = None
        with reopen() as file:
            self.encoding = decode(file.read(SAMPLED_BYTES) + file.readline(MAX_LINE))[0]
        top = list(islice(filter(_has_text, self._numbered_lines()), SAMPLED_ROWS))
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        hint = delimiter_hint(top[0][1]) if top else None
        self.separator = hint[1] if hint else self._choose_separator(top)
        addresses = [address_in(tidied(text)) or "" for _, text in top]
        if self.separator is None and 2 * sum(" " in each for each in addresses) > len(top):
            self.doubt = (
                f"Most lines of {name} have a space, which is read as a part of the address. "
                "If a name follows the address, put a tab between them"
            )

    def lines(self) -> Iterator[Line]:
        return _split(self._numbered_lines(), self.separator)

    def _numbered_lines(self) -> Iterator[tuple[int, str]]:
        with io.TextIOWrapper(self._reopen(), self.encoding, errors="replace") as file:
            for number, text in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if len(text) == MAX_LINE:
                    raise ConfigurationError(
                        f"Line {number:,} of {self._name} has over {MAX_LINE:,} characters. "
                        "A list has one address on each line."
                    )
                yield number, text.removeprefix("\ufeff")

    def _choose_separator(self, top: list[tuple[int, str]]) -> str | None:
        """None for a plain list."""
        whole = [text.strip() for _, text in top if address_in(tidied(text))]
        plain = sum(" " not in text for text in whole)
        samples = {
            separator: list(_split(top, separator))
            for separator in DELIMITERS
            if any(separator in text for _, text in top)
        }
        if not samples:
            return None
        fits = {separator: _fit(sample) for separator, sample in samples.items()}
        # Of two that fit alike, as under `url;price, EUR`, one leaves cells in the address.
        chosen = max(fits, key=lambda each: (fits[each], -_length_of_addresses(samples[each])))
        is_sure, count = fits[chosen]
        if is_sure or count > plain:
            return chosen
        if not count or count < plain:
            return None
        is_table = self._name.lower().endswith((".csv", ".tsv"))
        self.doubt = (
            f"{self._name} has no header, and {chosen!r} on each line. That is read as "
            f"{'a separator' if is_table else 'a part of the address'}. If that is wrong, "
            f"add a first line such as {'url' if is_table else f'url{chosen}name'!r}"
        )
        return chosen if is_table else None


def _fit(sample: list[Line]) -> tuple[bool, int]:
    """Whether a header or a second address proves a table, and how many rows it has."""
    layout = find_layout(sample)
    if layout is None:
        return False, 0
    column = layout.columns[0]
    rows = [line.cells for line in sample if layout.is_data(line)]
    rows = [cells for cells in rows if column < len(cells) and address_in(cells[column])]
    parted = sum(len(cells) > 1 for cells in rows)
    header = layout.header
    if header is not None and len(header.cells) == 1:
        is_parted_by_spaces = any(" " in cell for cells in rows for cell in cells[1:])
        return False, len(rows) if is_parted_by_spaces and parted == len(rows) else 0
    if header is not None:
        # Rows may lack their last cells. But a title may hold a comma, and so may a query.
        is_adjacent = any(line.number == header.number + 1 for line in sample)
        has_cells = any(len(cells) > 1 and "?" not in cells[column] for cells in rows)
        is_ragged = is_adjacent and is_named_for_addresses(header) and (has_cells or not parted)
        if is_ragged or 10 * parted >= 9 * len(rows):
            return True, len(rows)
    ends_bare = all(len(cells) > 1 and not cells[-1] for cells in rows)
    return len(layout.columns) > 1 or ends_bare, len(rows) if 2 * parted > len(rows) else 0


def _length_of_addresses(sample: list[Line]) -> int:
    return sum(len(address_in(cell) or "") for line in sample for cell in line.cells)


def _has_text(line: tuple[int, str]) -> bool:
    return bool(line[1].strip())


def _split(numbered: Iterable[tuple[int, str]], separator: str | None) -> Iterator[Line]:
    source = iter(numbered)
    ahead: deque[tuple[int, str]] = deque()
    while line := (ahead.popleft() if ahead else next(source, None)):
        number, text = line
        if separator is None:
            cells = [text]
        elif '"' not in text:
            cells = text.split(separator)
        else:
            cells = _quoted_cells(text, separator, ahead, source)
        cells = list(map(tidied, cells))
        if any(cells) and not (number == 1 and delimiter_hint(text)):
            yield Line(number, cells)


def _quoted_cells(
    text: str, separator: str, ahead: deque[tuple[int, str]], source: Iterator[tuple[int, str]]
) -> list[str]:
    """A cell may span lines. A quote that is never closed must not swallow the rows below it."""

    def from_here() -> Iterator[str]:
        yield text
        for place in range(MAX_LINES_IN_A_CELL):
            if place == len(ahead):
                ahead.extend(islice(source, 1))
            if place < len(ahead):
                yield ahead[place][1]

    reader = csv.reader(from_here(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        if text.count('"') % 2:
            return [cell.strip().strip('"') for cell in text.split(separator)]
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    for _ in range(reader.line_num - 1):
        ahead.popleft()
    return cells
