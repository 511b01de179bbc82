"""One round: the journal against the history. Everything here blocks, in the journal's thread.

The work is done by SQLite, on disk, so that memory stays flat.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from minicrawl._changes.absences import Doubt, judge_absences, remember_pages
from minicrawl._changes.encoding import loads
from minicrawl._changes.fields import CHANGED, GONE, NEW, Comparer
from minicrawl._changes.history import History

BATCH_ROWS = 500
BATCH_BYTES = 1_000_000

# Of several items with one key, one that is as before is taken, or else the first. So the order in
# which pages arrive makes no change.
_FOUND = """
    CREATE INDEX IF NOT EXISTS scraped_by_key ON scraped (key);
    CREATE INDEX IF NOT EXISTS given_by_key ON given (key);
    CREATE TEMP TABLE found (key TEXT PRIMARY KEY, id INTEGER, times INTEGER) WITHOUT ROWID;
    INSERT INTO found SELECT key, min(id), count(*) FROM scraped WHERE key IS NOT NULL GROUP BY key;
    UPDATE found SET id = coalesce((
        SELECT min(scraped.id) FROM scraped JOIN history.items USING (key)
        WHERE key = found.key AND NOT differ(items.fields, scraped.fields)
    ), id) WHERE times > 1;
"""
_CHANGES = f"""
    INSERT INTO given (round, key, change, source, to_files, to_tables)
    SELECT :round, key, change, source,
        NOT EXISTS (SELECT 1 FROM given WHERE key = news.key AND change = news.change),
        :is_good AND NOT EXISTS (
            SELECT 1 FROM given WHERE key = news.key AND change = news.change AND to_tables)
    FROM (
        SELECT found.key, found.id AS source,
            CASE WHEN items.key IS NULL THEN '{NEW}' ELSE '{CHANGED}' END AS change
        FROM found JOIN scraped USING (id) LEFT JOIN history.items ON items.key = found.key
        WHERE CASE WHEN items.key IS NULL THEN 1 WHEN items.fields = scraped.fields THEN 0
            ELSE differ(items.fields, scraped.fields) END
        UNION ALL SELECT key, NULL, '{GONE}' FROM absent WHERE is_gone
    ) AS news ORDER BY source IS NULL, source, key
"""
_TO_GIVE = """
    SELECT change, coalesce(scraped.fields, items.fields), coalesce(scraped.page, items.page),
        CASE WHEN source IS NULL THEN items.refused_by ELSE scraped.refused_by END,
        to_files, to_tables
    FROM given LEFT JOIN scraped ON scraped.id = source
        LEFT JOIN history.items ON source IS NULL AND items.key = given.key
    WHERE round = ? AND (to_files OR to_tables) ORDER BY given.id
"""
_LEFT_OUT = """
    SELECT scraped.key, fields, page FROM scraped LEFT JOIN found USING (key)
    WHERE scraped.id > ? AND scraped.id IS NOT found.id ORDER BY scraped.id
"""
_REMEMBER_ITEMS = (
    "DELETE FROM history.items WHERE key IN (SELECT key FROM absent WHERE is_gone)",
    """
    INSERT INTO history.items
        SELECT found.key, fields, page, refused_by, :run FROM found JOIN scraped USING (id) WHERE 1
    ON CONFLICT (key) DO UPDATE SET fields = excluded.fields, page = excluded.page,
        refused_by = excluded.refused_by, seen = :run
    """,
)
_REMEMBER_COPIES = (
    "REPLACE INTO history.copies SELECT url, copy FROM copied ORDER BY id",
    """
    DELETE FROM history.copies
        WHERE typeof(copy) = 'null' OR url NOT IN (SELECT url FROM history.pages)
    """,
)


class Change(NamedTuple):
    kind: str
    fields: dict[str, Any]
    page: str | None
    refused_by: list[str]  # feeds, by their names
    to_files: bool
    to_tables: bool


class LeftOut(NamedTuple):
    key: str | None
    fields: dict[str, Any]
    page: str | None


class Census(NamedTuple):
    """The keys of this run's items."""

    keys: int
    missing: int
    repeated: int  # items, after the first with each key
    sample_missing: LeftOut | None
    sample_repeated: LeftOut | None


class Comparison:
    def __init__(
        self, connection: sqlite3.Connection, history: History, comparer: Comparer, number: int
    ) -> None:
        self._connection = connection
        self._history = history
        self._comparer = comparer
        self._number = number
        self._run = history.runs + 1

    def take_census(self) -> Census:
        execute = self._connection.execute
        self._connection.create_function("differ", 2, self._differ, deterministic=True)
        self._connection.executescript(_FOUND)
        [[keys, repeated]] = execute("SELECT count(*), coalesce(sum(times - 1), 0) FROM found")
        [[missing]] = execute("SELECT count(*) FROM scraped WHERE key IS NULL")
        return Census(
            keys,
            missing,
            repeated,
            self._sample("key IS NULL"),
            self._sample("key = (SELECT key FROM found WHERE times > 1)"),
        )

    def compare(self, is_good: bool, has_blind_spot: bool) -> tuple[dict[str, int], Doubt]:
        """How many changes of each kind there are, with those of earlier rounds."""
        doubt = judge_absences(self._connection, self._run, is_good, has_blind_spot)
        self._connection.execute(_CHANGES, {"round": self._number, "is_good": is_good})
        counts = self._connection.execute(
            "SELECT change, count(*) FROM given WHERE to_files GROUP BY change"
        )
        return dict.fromkeys((NEW, CHANGED, GONE), 0) | dict(counts), doubt

    def changes(self) -> Iterator[list[Change]]:
        for rows in self._in_batches(_TO_GIVE, self._number):
            yield [
                Change(kind, loads(text), page, json.loads(refusers) if refusers else [], *places)
                for kind, text, page, refusers, *places in rows
            ]

    def left_out(self, after: int) -> Iterator[list[LeftOut]]:
        for rows in self._in_batches(_LEFT_OUT, after):
            yield [LeftOut(key, loads(text), page) for key, text, page in rows]

    def move_history(self) -> None:
        connection = self._connection
        notes = {"runs": self._run, "time": datetime.now(UTC).isoformat(), **self._history.notes}
        connection.execute("BEGIN")
        with connection:
            for statement in _REMEMBER_ITEMS:
                connection.execute(statement, {"run": self._run})
            remember_pages(connection, self._run)
            for statement in _REMEMBER_COPIES:
                connection.execute(statement)
            connection.executemany("REPLACE INTO history.notes VALUES (?, ?)", notes.items())

    def _differ(self, old: str, new: str) -> bool:
        return self._comparer.differ(loads(old), loads(new))

    def _sample(self, condition: str) -> LeftOut | None:
        query = f"SELECT key, fields, page FROM scraped WHERE {condition} ORDER BY id DESC LIMIT 1"
        row = self._connection.execute(query).fetchone()
        return None if row is None else LeftOut(row[0], loads(row[1]), row[2])

    def _in_batches(self, query: str, argument: int) -> Iterator[list[Any]]:
        """An item's text is the second column."""
        rows = []
        size = 0
        for row in self._connection.execute(query, [argument]):
            rows.append(row)
            size += len(row[1])
            if len(rows) >= BATCH_ROWS or size >= BATCH_BYTES:
                yield rows
                rows = []
                size = 0
        yield rows
