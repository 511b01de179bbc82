"""Two feeds, compared item by item and field by field. They are sorted out on disk."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from minicrawl._changes import notations
from minicrawl._changes.caveats import Caveats
from minicrawl._changes.encoding import dumps, loads
from minicrawl._changes.fields import (
    CHANGED,
    GONE,
    NEW,
    UNCHANGED,
    Comparer,
    Difference,
    Equality,
    advise_on_key,
    are_equal,
    key_of,
    spell_key,
)
from minicrawl._log import counted
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.feedexport.naming import split_name
from minicrawl.extensions.feedexport.reading import read_feed

_JSON = {"json", "jsonlines", "jsonl", "jl", "ndjson"}
_SHEETS = {"csv", "tsv", "xlsx"}
# Of the keys that only one feed has, those that differ only in their notation are one.
_MATCH_KEYS = (
    "CREATE TABLE newcomers (plain TEXT PRIMARY KEY, key TEXT) WITHOUT ROWID",
    """
    INSERT OR IGNORE INTO newcomers
        SELECT plain_key(key), key FROM new WHERE key NOT IN (SELECT key FROM old)
    """,
    """
    UPDATE OR IGNORE old
    SET key = coalesce((SELECT key FROM newcomers WHERE plain = plain_key(old.key)), key)
    WHERE key NOT IN (SELECT key FROM new)
    """,
)


class Source(NamedTuple):
    path: str
    format: str

    @classmethod
    def named(cls, word: str) -> Source:
        """Takes FILE or FILE:FORMAT."""
        path, _, given = word.rpartition(":")
        if path and given.isidentifier():
            return cls(path, given.lower())
        return cls(word, split_name(word)[0])


class Entry(NamedTuple):
    change: str
    key: str
    item: dict[str, Any]  # the new one, unless it is gone
    differences: list[Difference]


class FeedDiff:
    def __init__(self, old: Source, new: Source, key: list[str], ignored: list[str]) -> None:
        self._sources = {"old": old, "new": new}
        self._key = key
        formats = {old.format, new.format}
        self._is_json = formats <= _JSON
        # Even two Parquet files may give one column different types.
        self._has_one_notation = self._is_json or formats <= {"csv", "tsv"} or formats == {"xml"}
        self._comparer = Comparer([*key, *ignored], self._equality())
        has_sheet = formats & _SHEETS
        self._spellings = notations.Spellings([*key, *ignored]) if has_sheet else None
        self._caveats = Caveats()
        self.counts = Counter[str]()
        self.warnings: list[str] = []

    def entries(self) -> Iterator[Entry]:
        """In the order of the new feed, and then what is gone. Both are read before the first."""
        try:
            with closing(sqlite3.connect("")) as connection:
                connection.execute("PRAGMA journal_mode = OFF")
                connection.execute("BEGIN")
                for table, source in self._sources.items():
                    self._load(connection, table, source)
                if not self._has_one_notation:
                    connection.create_function("plain_key", 1, notations.plain_key)
                    for statement in _MATCH_KEYS:
                        connection.execute(statement)
                yield from self._compare(connection)
            self.warnings += (f"Warning: {each}" for each in self._caveats.warnings())
        except sqlite3.OperationalError as error:
            raise ConfigurationError(
                f"Cannot keep the items in a temporary file: {error}. Make room, or set TMPDIR."
            ) from None

    def _equality(self) -> Equality:
        if self._has_one_notation:
            return are_equal if self._is_json else notations.are_equal_cells
        nulls = (notations.NULLS.get(source.format, ()) for source in self._sources.values())
        return partial(notations.are_alike, *nulls)

    def _load(self, connection: sqlite3.Connection, table: str, source: Source) -> None:
        connection.execute(f"CREATE TABLE {table} (key TEXT UNIQUE, fields TEXT)")
        insert = f"INSERT OR IGNORE INTO {table} VALUES (?, ?)"
        left_out = Counter[str]()
        samples: dict[str, str] = {}
        item: dict[str, Any] = {}
        number = 0
        for number, read in enumerate(read_feed(source.path, source.format), 1):
            item = read if self._is_json else notations.with_nested_values(read)
            if self._spellings is not None:
                item = self._spellings.applied_to(item)
            self._caveats.note_item(table, item)
            key = key_of(item, self._key)
            if key is None:
                lack = f"no {' or '.join(self._key)}"
                left_out[lack] += 1
                samples.setdefault(lack, f"item {number:,}")
            elif not connection.execute(insert, (key, dumps(item))).rowcount:
                left_out["a repeated key"] += 1
                samples.setdefault(
                    "a repeated key", f"item {number:,}, {spell_key(key, self._key)}"
                )
        if not number:
            self.warnings.append(f"Warning: {source.path} has no items.")
        elif left_out.total() == number:
            raise ConfigurationError(f"In {source.path}, {advise_on_key(self._key, item)}.")
        for lack, count in left_out.items():
            self.warnings.append(
                f"Left out of {source.path}: {counted(count, 'item')} with {lack}, "
                f"such as {samples[lack]}."
            )

    def _compare(self, connection: sqlite3.Connection) -> Iterator[Entry]:
        surely_same = self._comparer.surely_same("old.fields", "new.fields")
        pairs = f"""
            SELECT key, old.fields, new.fields FROM new LEFT JOIN old USING (key)
            WHERE {surely_same} IS NOT 1 ORDER BY new.rowid
        """
        for key, old, new in connection.execute(pairs):
            if old is None:
                yield self._entry(NEW, key, loads(new))
            elif found := [*self._comparer.differences(loads(old), loads(new))]:
                yield self._entry(CHANGED, key, loads(new), *found)
        [[count]] = connection.execute("SELECT count(*) FROM new")
        self.counts[UNCHANGED] = count - self.counts.total()
        gone = "SELECT key, fields FROM old WHERE key NOT IN (SELECT key FROM new) ORDER BY rowid"
        for key, old in connection.execute(gone):
            yield self._entry(GONE, key, loads(old))

    def _entry(self, change: str, key: str, item: dict[str, Any], *found: Difference) -> Entry:
        self.counts[change] += 1
        self._caveats.note_change(key, found)
        return Entry(change, key, item, list(found))
