"""The queries of one scan, as frostwork takes them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import frostwork

from minicrawl._selecting import hazards
from minicrawl._selecting.hazards import NEWER_VOID_TAGS, RENAMED
from minicrawl._selecting.queries import Kind, Query

# A query, after the one that has found the elements it is asked of, or None for the whole page.
Question = tuple[Query | None, Query]

DEEPEST = 64  # The tree of a much deeper page is flattened.
FEW_TAGS = 2000  # Too few for that.
MOST_REPEATED_BYTES = 2**28  # if every tag of a page were to hold all of it

_TOO_DEEP = ">".join("*" * DEEPEST)
_DEPTH_ALONE = frostwork.Page().many("too deep", _TOO_DEEP, {})
_VOID = f":is({', '.join(NEWER_VOID_TAGS)})"
_RENAMED = f":is({', '.join(tag + RENAMED for tag in NEWER_VOID_TAGS)})"
# A sound page has one of each. Only the tree joins a second root to the first, and the two differ
# on the frame that they give to a page with nothing in it.
_ONE_OF_EACH = ("html", "body > *:first-child")


class Plan:
    """In its result a column is named by its selector, and rows by ``Query.rows_name``."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.questions = set(questions)
        self.questions |= {(None, scope) for scope, _ in self.questions if scope}
        texts = [query.text for _, query in self.questions]
        self._names_a_void_tag = any(map(hazards.names_a_void_tag, texts))
        # On a deep page, the cost of these grows with its depth times its size.
        self._repeats_content = any(map(hazards.looks_ahead, texts)) or any(
            scope or query.kind is Kind.STRING for scope, query in self.questions
        )
        self._expects_void_tags = False

    @cached_property
    def _schema(self) -> frostwork.Page:
        columns: set[str] = set()
        groups: dict[tuple[str, str], set[str]] = {}
        for scope, query in self.questions:
            if scope is not None:
                groups.setdefault((scope.rows_name, scope.columns[0]), set()).update(query.columns)
            elif query.kind is Kind.ELEMENTS:
                groups.setdefault((query.rows_name, query.columns[0]), set())
            else:
                columns.update(query.columns)
        schema = frostwork.Page()
        for column in sorted(columns):
            schema.field_all(column, column)
        for (name, rows), fields in sorted(groups.items()):
            schema.many(name, rows, {field: (field, "all") for field in sorted(fields)})
        for check in (*_ONE_OF_EACH, _VOID, _RENAMED):
            schema.many(f"!{check}", check, {})
        if not self._repeats_content:
            schema.many("!too deep", _TOO_DEEP, {})
        return schema

    def is_supported(self) -> bool:
        columns = (column for _, query in self.questions for column in query.columns)
        return not any(map(hazards.looks_ahead_and_down, columns)) and self._schema.check().ok

    def scan(self, source: bytes) -> frostwork.Item | None:
        """None for a page on which the tree might give other answers. ``source`` is UTF-8."""
        if hazards.has_odd_bytes(source):
            return None
        if self._repeats_content and _is_costly_to_repeat(source):
            return None
        scan = None if self._expects_void_tags else self._schema.extract(source, "utf-8")
        if scan is None or scan.value(f"!{_VOID}"):
            scan = self._scan_renamed(source)
        if scan is None or scan.value("!too deep"):
            return None
        return scan if all(len(scan.value(f"!{each}")) == 1 for each in _ONE_OF_EACH) else None

    def _scan_renamed(self, source: bytes) -> frostwork.Item | None:
        source, count = hazards.with_void_tags_renamed(source)
        self._expects_void_tags = count > 0
        if count and self._names_a_void_tag:
            return None
        scan = self._schema.extract(source, "utf-8")
        # Fewer if one was an end tag, or only text, which the new name has spoilt.
        return scan if len(scan.value(f"!{_RENAMED}")) == count else None


def _is_costly_to_repeat(source: bytes) -> bool:
    tags = source.count(b"<")
    if tags <= FEW_TAGS and tags * len(source) <= MOST_REPEATED_BYTES:
        return False
    return bool(_DEPTH_ALONE.extract(source, "utf-8").value("too deep"))
