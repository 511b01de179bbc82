"""A table in an SQLite file."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from minicrawl._async.disk import can_write
from minicrawl.extensions.tables.database import (
    LOCK_SECONDS,
    RECEIPTS,
    Busy,
    Column,
    Database,
    Denied,
    RowRefused,
    TableError,
    listed,
    quoted,
)
from minicrawl.extensions.tables.kinds import ALL_KINDS, Kinds, kind_of_integer, kinds_of
from minicrawl.extensions.tables.spool import as_bytes, as_json

MAX_PARAMETERS = 10_000

_NUMBERS = Kinds.INTEGER | Kinds.LONG | Kinds.FLOAT
_ERRORS = {
    sqlite3.SQLITE_BUSY: Busy,
    sqlite3.SQLITE_LOCKED: Busy,
    sqlite3.SQLITE_CONSTRAINT: RowRefused,
    sqlite3.SQLITE_MISMATCH: RowRefused,
    sqlite3.SQLITE_TOOBIG: RowRefused,
    sqlite3.SQLITE_ERROR: Denied,
}


class Sqlite(Database):
    # A column without a type converts nothing, where INTEGER would make 7 of "007".
    TYPES: ClassVar[dict[str, Kinds]] = {
        "BOOLEAN": Kinds.BOOLEAN,
        "INTEGER": Kinds.INTEGER | Kinds.LONG,
        "REAL": Kinds.INTEGER | Kinds.FLOAT,
        "NUMERIC": _NUMBERS,
        "TEXT": ~(_NUMBERS | Kinds.BOOLEAN),
        "": ALL_KINDS,
    }
    PARAMETER = "?"
    may_lose_replies = False

    def __init__(self, path: Path, table: str) -> None:
        self.table = quoted(table)
        self.receipts = quoted(RECEIPTS)
        self._path = path
        self._names = {self.table: table, self.receipts: RECEIPTS}
        self._connection: sqlite3.Connection | None = None

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        try:
            return self._connect().execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise _ERRORS.get(error.sqlite_errorcode & 0xFF, TableError)(str(error)) from None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self._path.is_dir() or not can_write(self._path):
                raise TableError(f"{self._path} is not a file that can be written to")
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Each batch is a statement of another length, and a cache would fill with them.
            self._connection = sqlite3.connect(
                self._path, LOCK_SECONDS, isolation_level=None, cached_statements=0
            )
        return self._connection

    def begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def columns(self, table: str) -> list[Column]:
        rows = self.execute(
            'SELECT name, type, dflt_value, "notnull", pk FROM pragma_table_xinfo(?)',
            self._names[table],
        )
        columns = []
        for name, declared, default, is_not_null, is_primary in rows:
            has_default = default is not None or (is_primary and declared.upper() == "INTEGER")
            columns.append(Column(name, declared, has_default, is_not_null and not has_default))
        return columns

    def check_rights(self, table: str, rights: list[str]) -> None:
        self.execute(f"DELETE FROM {table} WHERE 0")

    def can_name(self, name: str, others: Sequence[str]) -> bool:
        folded = name.encode().lower()  # SQLite ignores the case of ASCII letters only.
        return all(folded != other.encode().lower() for other in others)

    def retype(self, column: Column, wider: str) -> None:
        """SQLite cannot change a type, so a copy takes the column's name."""
        name = quoted(column.name)
        copy = quoted("\tcopy")  # No field gets a name that cannot be printed.
        self.execute(f"ALTER TABLE {self.table} ADD COLUMN {copy} {wider}")
        self.execute(f"UPDATE {self.table} SET {copy} = {name}")
        for [index] in self.execute(
            "SELECT list.name FROM pragma_index_list(?) list, pragma_index_info(list.name) info "
            "WHERE info.name = ? AND list.name GLOB 'minicrawl_key_*'",
            self._names[self.table],
            column.name,
        ):
            self.execute(f"DROP INDEX {quoted(index)}")
        self.execute(f"ALTER TABLE {self.table} DROP COLUMN {name}")
        self.execute(f"ALTER TABLE {self.table} RENAME COLUMN {copy} TO {name}")

    def has_index(self, key: Sequence[Column]) -> bool:
        row = ", ".join(["NULL"] * len(key))
        return self.allows(
            f"INSERT INTO {self.table} ({listed(key)}) SELECT {row} WHERE 0 "
            f"ON CONFLICT ({listed(key)}) DO NOTHING"
        )

    def create_index(self, key: Sequence[Column]) -> None:
        # A table that was renamed has kept its index, whose name is then taken.
        [[version]] = self.execute("PRAGMA schema_version")
        self.execute(f"CREATE UNIQUE INDEX minicrawl_key_{version} ON {self.table} ({listed(key)})")

    def insert(self, columns: Sequence[Column], values: list[list[Any]], clause: str) -> None:
        rows = list(zip(*map(_converted, columns, values), strict=True))
        most = min(MAX_PARAMETERS, self._connect().getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER))
        step = max(1, most // len(columns))
        marks = f"({','.join('?' * len(columns))})"
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            self.execute(
                f"INSERT INTO {self.table} ({listed(columns)}) "
                f"VALUES {','.join([marks] * len(part))} {clause}",
                *chain.from_iterable(part),
            )

    def update(self, columns: Sequence[Column], values: list[list[Any]], key: list[Column]) -> bool:
        terms = {each: f"{quoted(each.name)} = ?{n}" for n, each in enumerate(columns, 1)}
        self.execute(
            f"UPDATE {self.table} SET {', '.join(terms.values())} "
            f"WHERE {' AND '.join(terms[each] for each in key)}",
            *chain.from_iterable(map(_converted, columns, values)),
        )
        return bool(self.execute("SELECT changes()")[0][0])


def _converted(column: Column, values: list[Any]) -> list[Any]:
    declared = column.type.upper()
    if declared == "BLOB":
        return [None if each is None else as_bytes(each) for each in values]
    kinds = kinds_of(values)
    # SQLite's own rule, by which a name gives the type.
    is_text = "INT" not in declared and any(each in declared for each in ("CHAR", "CLOB", "TEXT"))
    if is_text and kinds & (_NUMBERS | Kinds.BOOLEAN | Kinds.HUGE | Kinds.NESTED):
        # SQLite would write a float with 15 digits, and true as 1.
        return [each if each is None or isinstance(each, str) else as_json(each) for each in values]
    if kinds & Kinds.HUGE and declared not in ("", "ANY"):
        raise RowRefused(f"the column {column.name!r} would round a number that is so long")
    if kinds & (Kinds.HUGE | Kinds.NESTED):
        return [as_json(each) if _is_beyond_sql(each) else each for each in values]
    return values


def _is_beyond_sql(value: Any) -> bool:
    if type(value) is int:
        return kind_of_integer(value) is Kinds.HUGE
    return isinstance(value, list | dict)
