"""One round: the journal against the history. Everything here blocks, in the journal's thread.

The work is done by SQLite, on disk, so that memory stays flat.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from minicrawl._changes.absences import Doubt, Terms, judge_absences, remember_pages
from minicrawl._changes.encoding import loads
from minicrawl._changes.fields import CHANGED, GONE, NEW, Comparer
from minicrawl._changes.history import History

BATCH_ROWS = 500
BATCH_BYTES = 1_000_000

# Of several items with one key, one that is as before is taken, or else the first. So the order in
# which pages arrive makes no change.
_FOUND = f"""
    CREATE INDEX IF NOT EXISTS scraped_by_key ON scraped (key);
    CREATE TEMP TABLE found (
        key TEXT PRIMARY KEY, id INTEGER, times INTEGER, change TEXT
    ) WITHOUT ROWID;
    INSERT INTO found
        SELECT key, min(id), count(*), NULL FROM scraped WHERE key IS NOT NULL GROUP BY key;
    UPDATE found SET id = coalesce((
        SELECT min(scraped.id) FROM scraped JOIN history.items USING (key)
        WHERE key = found.key AND NOT differ(items.fields, scraped.fields)
    ), id) WHERE times > 1;
    UPDATE found SET change = (
        SELECT CASE WHEN items.key IS NULL THEN '{NEW}' WHEN {{surely_same}} THEN NULL
            WHEN differ(items.fields, scraped.fields) THEN '{CHANGED}' END
        FROM scraped LEFT JOIN history.items USING (key) WHERE scraped.id = found.id
    );
"""
# What is as the history has it, or was never in it, is news only to tables that are unsettled.
_CHANGES = f"""
    INSERT INTO given (round, key, change, source, to_files, to_tables)
    SELECT :round, key, change, source,
        differs AND change || key NOT IN (SELECT change || key FROM given WHERE to_files),
        :is_good AND change || key NOT IN (SELECT change || key FROM given WHERE to_tables)
    FROM (
        SELECT key, id AS source, coalesce(change, '{CHANGED}') AS change,
            change IS NOT NULL AS differs
        FROM found WHERE change IS NOT NULL OR key IN (SELECT key FROM history.unsettled)
        UNION ALL SELECT key, NULL, '{GONE}', key IN (SELECT key FROM history.items)
        FROM absent WHERE is_gone
    ) AS news ORDER BY source IS NULL, source, key
"""
_UNSETTLE = f"""
    INSERT OR IGNORE INTO history.unsettled
    SELECT given.key, CASE WHEN change = '{NEW}' THEN fields END, page, refused_by, :run - 1
    FROM given LEFT JOIN scraped ON scraped.id = source WHERE round = :round AND to_tables
"""
_TO_GIVE = """
    SELECT change, coalesce(scraped.fields, items.fields, unsettled.fields),
        coalesce(scraped.page, items.page, unsettled.page),
        coalesce(scraped.refused_by, items.refused_by, unsettled.refused_by), to_files, to_tables
    FROM given LEFT JOIN scraped ON scraped.id = source
        LEFT JOIN history.items ON items.key = CASE WHEN source IS NULL THEN given.key END
        LEFT JOIN history.unsettled
            ON unsettled.key = CASE WHEN source IS NULL AND items.key IS NULL THEN given.key END
    WHERE round = ? AND (to_files OR to_tables) ORDER BY given.id
"""
_LEFT_OUT = """
    SELECT scraped.key, fields, page FROM scraped LEFT JOIN found USING (key)
    WHERE scraped.id > ? AND scraped.id IS NOT found.id ORDER BY scraped.id
"""
_REMEMBER_ITEMS = (
    "DELETE FROM history.unsettled WHERE key NOT IN (SELECT key FROM absent WHERE NOT is_gone)",
    "DELETE FROM history.items WHERE key IN (SELECT key FROM absent WHERE is_gone)",
    """
    INSERT INTO history.items
        SELECT found.key, fields, page, refused_by, :run FROM found JOIN scraped USING (id) WHERE 1
    ON CONFLICT (key) DO UPDATE SET fields = excluded.fields, seen = :run,
        refused_by = excluded.refused_by,
        page = coalesce(excluded.page, page) -- An export knows none.
    """,
)
# An apology may be dated later than the real page, which would then never be sent again.
_REMEMBER_COPIES = (
    """
    REPLACE INTO history.copies SELECT url, copy FROM copied
        WHERE url NOT IN (SELECT url FROM failures)
            AND url IN (SELECT url FROM visits WHERE links + items)
        ORDER BY id
    """,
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

    def take_census(self) -> Census:
        execute = self._connection.execute
        self._connection.create_function("differ", 2, self._differ, deterministic=True)
        surely_same = self._comparer.surely_same("items.fields", "scraped.fields")
        self._connection.executescript(_FOUND.format(surely_same=surely_same))
        [[keys, repeated]] = execute("SELECT count(*), coalesce(sum(times - 1), 0) FROM found")
        [[missing]] = execute("SELECT count(*) FROM scraped WHERE key IS NULL")
        return Census(
            keys,
            missing,
            repeated,
            self._sample("key IS NULL"),
            self._sample("key = (SELECT key FROM found WHERE times > 1)"),
        )

    def compare(self, terms: Terms, has_tables: bool) -> tuple[dict[str, int], Doubt]:
        """How many changes of each kind there are, with those of earlier rounds."""
        doubt = judge_absences(self._connection, terms)
        values = {"round": self._number, **terms._asdict()}
        self._connection.execute(_CHANGES, values)
        if has_tables and terms.is_good:
            self._connection.execute(_UNSETTLE, values)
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

    def move_history(self, run: int) -> None:
        connection = self._connection
        notes = {"runs": run, "time": datetime.now(UTC).isoformat(), **self._history.notes}
        connection.execute("BEGIN")
        with connection:
            for statement in _REMEMBER_ITEMS:
                connection.execute(statement, {"run": run})
            remember_pages(connection, run)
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
