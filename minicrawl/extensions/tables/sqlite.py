"""A table in an SQLite file."""

from __future__ import annotations

import re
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
from minicrawl.extensions.tables.numbers import as_number, check_fits_a_float
from minicrawl.extensions.tables.spool import as_bytes, as_json

MAX_PARAMETERS = 999  # for each statement, unless one row has more
CACHED_STATEMENTS = 20

_NUMBERS = Kinds.INTEGER | Kinds.LONG | Kinds.FLOAT
_READ_AS_NUMBER = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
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

    _connection: sqlite3.Connection | None

    def __init__(self, path: Path, table: str) -> None:
        self.table = quoted(table)
        self.receipts = quoted(RECEIPTS)
        self._path = path
        self._names = {self.table: table, self.receipts: RECEIPTS}

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        try:
            return self._connect().execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            code = error.sqlite_errorcode & 0xFF
            if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise TableError(f"{error}. SQLite writes to the file and to its folder") from None
            raise _ERRORS.get(code, TableError)(str(error)) from None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self._path.is_dir() or not can_write(self._path):
                raise TableError(f"{self._path} is not a file that can be written to")
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self._path, LOCK_SECONDS, isolation_level=None, cached_statements=CACHED_STATEMENTS
            )
        return self._connection

    def begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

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
        with self.trial():  # Only a change opens the journal.
            self.execute("PRAGMA user_version = 0")

    def can_name(self, name: str, others: Sequence[str]) -> bool:
        folded = name.encode().lower()  # SQLite ignores the case of ASCII letters only.
        return all(folded != other.encode().lower() for other in others)

    def retype(self, column: Column, wider: str) -> None:
        """SQLite cannot change a type, so a copy takes the column's name."""
        name = quoted(column.name)
        copy = quoted("\tcopy")  # No field gets a name that cannot be printed.
        self.execute(f"ALTER TABLE {self.table} ADD COLUMN {copy} {wider}")
        self.execute(f"UPDATE {self.table} SET {copy} = {name} WHERE {name} IS NOT NULL")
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
        """In statements of one length, which is compiled once. Compiling costs more than a row."""
        width = len(columns)
        cells = list(chain.from_iterable(zip(*map(_converted, columns, values), strict=True)))
        step = max(1, MAX_PARAMETERS // width) * width
        marks = f"({','.join('?' * width)})"
        for start in range(0, len(cells), step):
            part = cells[start : start + step]
            self.execute(
                f"INSERT INTO {self.table} ({listed(columns)}) "
                f"VALUES {','.join([marks] * (len(part) // width))} {clause}",
                *part,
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
    affinity = _affinity_of(declared)
    if affinity == "TEXT" and kinds & (_NUMBERS | Kinds.BOOLEAN | Kinds.HUGE | Kinds.NESTED):
        # SQLite would write a float with 15 digits, and true as 1.
        return [each if each is None or isinstance(each, str) else as_json(each) for each in values]
    may_change = kinds & (Kinds.TEXT | Kinds.DECIMAL | Kinds.LONG | Kinds.HUGE)
    if affinity in ("REAL", "NUMERIC") and may_change:
        values = [_for_numbers(column, each, affinity) for each in values]
    if kinds & (Kinds.HUGE | Kinds.NESTED):
        return [as_json(each) if _is_beyond_sql(each) else each for each in values]
    return values


def _affinity_of(declared: str) -> str:
    """SQLite's own rule, by which the name of a type says what it converts."""
    if "INT" in declared:
        return "NUMERIC"
    if re.search("CHAR|CLOB|TEXT", declared):
        return "TEXT"
    if declared in ("", "ANY") or "BLOB" in declared:
        return "NONE"
    return "REAL" if re.search("REAL|FLOA|DOUB", declared) else "NUMERIC"


def _for_numbers(column: Column, value: Any, affinity: str) -> Any:
    if isinstance(value, str) and not _READ_AS_NUMBER.fullmatch(value):
        return value  # It stays text.
    number = as_number(column, value)
    if number is None or type(value) is float:
        return value
    if affinity == "NUMERIC" and -(2**63) <= number < 2**63 and number == int(number):
        return int(number)
    check_fits_a_float(column, number)
    return float(number)


def _is_beyond_sql(value: Any) -> bool:
    if type(value) is int:
        return kind_of_integer(value) is Kinds.HUGE
    return isinstance(value, list | dict)
