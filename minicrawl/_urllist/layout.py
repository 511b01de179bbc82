"""Finds the header and the column of addresses, from the first rows of a table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from minicrawl._urllist.cells import Line, address_in, is_surely_address
from minicrawl.exceptions import ConfigurationError

SAMPLED_ROWS = 1000
MAX_TITLE_ROWS = 20

_WORDS = r"(?:ur[li]|link|href|address|adresse|web ?site|site|(?:home|web ?)?page|domain)e?s?"
_is_the_word = re.compile(_WORDS, re.I).fullmatch
_has_the_word = re.compile(rf"(?<![a-z]){_WORDS}(?![a-z])|url$", re.I).search


class Layout(NamedTuple):
    header: Line | None
    names: list[str]  # of the columns. One that has no name is called by its number.
    columns: list[int]  # those that hold addresses, the fullest first
    addresses: int  # in that one

    def name_of(self, place: int) -> str:
        return self.names[place] if place < len(self.names) else f"column {place + 1}"

    def is_data(self, line: Line) -> bool:
        return self.header is None or line.number > self.header.number


def find_layout(sample: Sequence[Line]) -> Layout | None:
    """None if it has no address."""
    places = {line.number: _addresses_in(line) for line in sample}
    totals = Counter(place for found in places.values() for place in found)
    if not totals:
        return None
    header = _header_of(sample, places, list(totals))
    data = [line for line in sample if header is None or line.number > header.number]
    counts = Counter(place for line in data for place in places[line.number])
    names = _names(header.cells if header else [])
    columns = [place for place, _ in counts.most_common()]
    likely = [place for place in columns if _holds_addresses(place, data, header, counts)]
    columns = likely or columns[:1]
    return Layout(header, names, columns, counts[columns[0]]) if columns else None


def choose_column(layout: Layout, wanted: str | None, source: str) -> int:
    if wanted is None:
        if len(layout.columns) == 1:
            return layout.columns[0]
        names = [layout.name_of(place) for place in sorted(layout.columns)]
        example = names[0] if layout.header else str(min(layout.columns) + 1)
        raise ConfigurationError(
            f"{source} has addresses in {len(names)} columns: {_listed(names)}. "
            f"Name the one to crawl, as in --urls-column {example!r}."
        )
    place = place_of(layout, wanted)
    if place is None:
        known = f"Its columns are {_listed(layout.names)}." if layout.names else "It has no header."
        raise ConfigurationError(
            f"{source} has no column {wanted!r}. {known} --urls-column takes a name or a number."
        )
    return place


def place_of(layout: Layout, wanted: str) -> int | None:
    wanted = wanted.strip()
    for spell in (str, str.casefold):
        names = [spell(name) for name in layout.names]
        if spell(wanted) in names:
            return names.index(spell(wanted))
    number = wanted.removeprefix("column ")
    width = max(len(layout.names), max(layout.columns) + 1)
    return int(number) - 1 if number.isdecimal() and 0 < int(number) <= width else None


def is_named_for_addresses(header: Line) -> bool:
    return any(map(_has_the_word, header.cells))


def _addresses_in(line: Line) -> list[int]:
    return [place for place, cell in enumerate(line.cells) if cell and address_in(cell)]


def _cell(line: Line, place: int) -> str:
    return line.cells[place] if place < len(line.cells) else ""


def _width(line: Line) -> int:
    return len(set(filter(None, line.cells)))


def _header_of(
    sample: Sequence[Line], places: dict[int, list[int]], columns: list[int]
) -> Line | None:
    """Above the first address there may also be a title, groups of columns, units and bad rows."""
    first = next(n for n, line in enumerate(sample) if places[line.number])
    is_table = any(_width(line) > 1 for line in sample[first:] if places[line.number])

    def fitness(line: Line) -> tuple[bool, int, bool, int]:
        names = [_cell(line, place) for place in columns]
        is_exact = any(map(_is_the_word, names)) and (_width(line) > 1 or not is_table)
        return is_exact, _width(line), any(map(_has_the_word, names)), -line.number

    best = max(sample[:first], key=fitness, default=None)
    if best is None or not (fitness(best)[0] or fitness(best)[2]):
        # Details of an export, above the header, may name the address that it came from.
        for above, line in pairwise(sample[first : first + MAX_TITLE_ROWS]):
            is_exact, width, has_word, _ = fitness(line)
            # A row that only says "no link" is no wider than the others.
            is_wider = width > max(_width(above), _width(best) if best else 0)
            is_apart = is_wider or (is_exact and line.number > above.number + 1)
            if is_apart and width > 1 and has_word and not places[line.number]:
                return line
    if best is None:
        return None
    is_exact, width, has_word, _ = fitness(best)
    # Alone in its row, it is a title or a bad row unless it sounds like a column's name.
    is_short = len(max(best.cells, key=len).split()) <= 2
    if width > 1:
        return best if has_word or is_exact or not best.cells[0].isdecimal() else None
    return best if is_exact or (has_word and is_short and not is_table) else None


def _holds_addresses(
    place: int, data: list[Line], header: Line | None, counts: Counter[int]
) -> bool:
    """Not a column of notes with a link here and there, nor one of file names."""
    cells = list(filter(None, (_cell(line, place) for line in data)))
    if header is not None and _has_the_word(_cell(header, place)):
        return True
    sure = sum(map(is_surely_address, cells))
    return 2 * sure > len(cells) and 10 * sure >= max(counts.values())


def _names(cells: list[str]) -> list[str]:
    names: list[str] = []
    for number, cell in enumerate(cells, 1):
        name = " ".join(cell.split()) or f"column {number}"
        names.append(f"{name} {number}" if name in names else name)
    return names


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:30])
