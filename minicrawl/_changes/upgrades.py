"""Brings a history or a journal of format 1 to format 2, in one transaction.

Format 1 knew less of each page. What it lacks is filled in so that it takes no item for gone: no
look matches another, and any list that gives nothing may have given something before.
"""

from __future__ import annotations

import sqlite3

# Each new column has its type, and its value in the rows that are there.
Columns = dict[str, tuple[str, str]]

_PAGES: Columns = {
    "is_shared": ("INTEGER", "is_list"),
    "leads_to": ("TEXT", "NULL"),
    "is_diverted": ("INTEGER", "origin != url"),
    "fruitful_requests": ("INTEGER", "1 << 62"),
    "look": ("INTEGER", "-1"),
    "barren_in": ("INTEGER", "NULL"),
}
_VISITS: Columns = {
    "is_diverted": ("INTEGER", "origin != url"),
    "first_link": ("TEXT", "NULL"),
    "look": ("INTEGER", "-2"),
}
_UNSETTLED = (
    "unsettled (key TEXT PRIMARY KEY, fields TEXT, page TEXT, refused_by TEXT, seen INTEGER)"
)
_INCOMPLETE = "incomplete (id INTEGER PRIMARY KEY, key TEXT)"


def upgrade_history(connection: sqlite3.Connection) -> None:
    _upgrade(connection, _UNSETTLED, "pages", _PAGES)


def upgrade_journal(connection: sqlite3.Connection) -> None:
    _upgrade(connection, _INCOMPLETE, "visits", _VISITS)


def _upgrade(connection: sqlite3.Connection, new_table: str, table: str, columns: Columns) -> None:
    """Later files of format 1 have some of this already."""
    execute = connection.execute
    execute("BEGIN")
    with connection:
        execute(f"CREATE TABLE IF NOT EXISTS {new_table}")
        present = {name for [name] in execute("SELECT name FROM pragma_table_info(?)", [table])}
        for name, (kind, value) in columns.items():
            if name not in present:
                execute(f"ALTER TABLE {table} ADD COLUMN {name} {kind}")
                execute(f"UPDATE {table} SET {name} = {value}")
        execute("PRAGMA user_version = 2")
