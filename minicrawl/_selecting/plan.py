"""The queries of one scan, as frostwork takes them, and where its result has each answer."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import frostwork

from minicrawl._selecting import hazards
from minicrawl._selecting.hazards import NEWER_VOID_TAGS, RENAMED
from minicrawl._selecting.queries import Kind, Query
from minicrawl._selecting.scanners import Group, Scan, Scanner, scanner_for

# A query, after the one that has found the elements it is asked of, or None for the whole page.
Question = tuple[Query | None, Query]

DEEPEST = 64  # The tree of a much deeper page is flattened.
FEW_TAGS = 2000  # Too few for that.
SMALL_PAGE = 2**15  # It does not pay to count the tags of a larger one.
MOST_REPEATED_BYTES = 2**28  # if every tag of a page were to hold all of it

# Rows that are only counted. A sound page has one root and one body. Only the tree joins a second
# root to the first, and the two differ on an empty page's frame and on the text in a frameset.
_ROOTS_AND_VOID_TAGS = f":is(html, frameset, {', '.join(NEWER_VOID_TAGS)})"
_BODIES = "body"
_RENAMED = f":is({', '.join(tag + RENAMED for tag in NEWER_VOID_TAGS)})"
_TOO_DEEP = ">".join("*" * DEEPEST) + ":first-child"  # Fewer to try, and the deepest has one.


class Plan:
    def __init__(self, questions: Iterable[Question]) -> None:
        #: The number of a group of rows, or the numbers of columns in the page or in a row.
        self.places: dict[Question, tuple[int, ...]] = {}
        self._columns: list[str] = []
        self._groups: list[Group] = []
        for question in questions:
            self._add(question)
        texts = [query.text for _, query in self.places]
        self._names_a_void_tag = any(map(hazards.names_a_void_tag, texts))
        # On a deep page, the cost of these grows with its depth times its size.
        self._repeats_content = any(map(hazards.looks_ahead, texts)) or any(
            scope or query.kind is Kind.STRING for scope, query in self.places
        )
        self._expects_void_tags = False
        self._scanners: dict[tuple[str, ...], Scanner] = {}  # by the rows that they count

    def _add(self, question: Question) -> tuple[int, ...]:
        if question in self.places:
            return self.places[question]
        scope, query = question
        if scope is not None:
            [group] = self._add((None, scope))
            fields = self._groups[group][1]
            start = len(fields)
            fields += [(column, column) for column in query.columns]
        elif query.kind is Kind.ELEMENTS:
            start = len(self._groups)
            self._groups.append((query.columns[0], []))
        else:
            start = len(self._columns)
            self._columns += query.columns
        self.places[question] = tuple(range(start, start + len(query.columns)))
        return self.places[question]

    def is_supported(self) -> bool:
        columns = (column for _, query in self.places for column in query.columns)
        if any(map(hazards.looks_ahead_and_down, columns)):
            return False
        counted = _counted(_ROOTS_AND_VOID_TAGS, _BODIES, _RENAMED, _TOO_DEEP)
        return frostwork.check(self._columns, self._groups + counted).ok

    def scan(self, source: bytes) -> Scan | None:
        """None for a page on which the tree might give other answers. ``source`` is UTF-8."""
        if hazards.has_odd_bytes(source):
            return None
        counts = {_ROOTS_AND_VOID_TAGS: 1, _BODIES: 1}
        if self._repeats_content:
            if _may_be_deep(source) and _depth_scanner()(source).groups[0]:
                return None
        elif len(source) > SMALL_PAGE or _may_be_deep(source):
            counts[_TOO_DEEP] = 0
        scan = None if self._expects_void_tags else self._scan_with(counts, source)
        if scan is not None:
            return scan
        source, renamed = hazards.with_void_tags_renamed(source)
        is_worth_a_scan = renamed or self._expects_void_tags
        self._expects_void_tags = renamed > 0
        if not is_worth_a_scan or (renamed and self._names_a_void_tag):
            return None
        # Fewer are found if one was an end tag, or only text, which the new name has spoilt.
        return self._scan_with(counts | {_RENAMED: renamed}, source)

    def _scan_with(self, counts: dict[str, int], source: bytes) -> Scan | None:
        counted = tuple(counts)
        if counted not in self._scanners:
            self._scanners[counted] = scanner_for(self._columns, self._groups + _counted(*counted))
        scan = self._scanners[counted](source)
        found = map(len, scan.groups[len(self._groups) :])
        return scan if list(found) == list(counts.values()) else None


def _counted(*selectors: str) -> list[Group]:
    return [(selector, []) for selector in selectors]


def _may_be_deep(source: bytes) -> bool:
    tags = source.count(b"<")
    return tags > FEW_TAGS or tags * len(source) > MOST_REPEATED_BYTES


@cache
def _depth_scanner() -> Scanner:
    return scanner_for([], _counted(_TOO_DEEP))
