"""A table in PostgreSQL. A batch travels as one JSON value, which the server reads by its types."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from itertools import repeat
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.sql import Literal

from minicrawl.extensions.tables.database import (
    LOCK_SECONDS,
    RECEIPTS,
    Busy,
    Column,
    Database,
    Denied,
    RowRefused,
    TableError,
    Unavailable,
    listed,
    quoted,
)
from minicrawl.extensions.tables.kinds import ALL_KINDS, NUMBERS, Kinds
from minicrawl.extensions.tables.postgresql_values import Converter
from minicrawl.extensions.tables.spool import as_json

MAX_NAME_BYTES = 63  # The server would cut a longer name in silence.

_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_LOCK_SPACE = int.from_bytes(b"mcrl", "big")
# Without these, a connection whose other end has vanished waits for hours.
_DEFAULTS = {
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "10"),
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "fallback_application_name": "minicrawl",
}
# By how the SQLSTATE begins. The first that fits counts.
_ERRORS: dict[tuple[str, ...], type[Exception]] = {
    ("40", "55P03"): Busy,
    ("08", "25006", "25P03", "53300", "57"): Unavailable,
    ("09", "21", "22", "23", "27", "428C9", "44", "54", "P0"): RowRefused,
    ("0A", "2B", "3F", "42"): Denied,
}
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod),
        atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, attnotnull,
        col_description(attrelid, attnum)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# Their foreign keys say ON DELETE CASCADE, SET NULL or SET DEFAULT.
_DEPENDANTS = """
    SELECT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid = to_regclass($1) AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')
    ORDER BY 1
"""


class Postgresql(Database):
    TYPES: ClassVar[dict[str, Kinds]] = {
        "boolean": Kinds.BOOLEAN,
        "bigint": Kinds.INTEGER | Kinds.LONG,
        "double precision": Kinds.INTEGER | Kinds.FLOAT,
        "numeric": NUMBERS,
        "date": Kinds.DATE,
        "timestamp without time zone": Kinds.LOCAL_TIME,
        "timestamp with time zone": Kinds.ZONED_TIME,
        "jsonb": Kinds.NESTED,
        "text": ALL_KINDS,
    }
    PARAMETER = "$"
    may_lose_replies = True

    _connection: psycopg.Connection[Any] | None

    def __init__(self, server: str, parameters: dict[str, str], table: str) -> None:
        *schema, name = table.split(".", 1)
        if not all(0 < len(part.encode()) <= MAX_NAME_BYTES for part in [*schema, name]):
            raise ValueError(f"the name of a table or a schema has 1 to {MAX_NAME_BYTES} bytes")
        self.table = ".".join(map(quoted, [*schema, name]))
        self.receipts = ".".join(map(quoted, [*schema, RECEIPTS]))
        self._lock = zlib.crc32(name.encode()) >> 1
        self._converter = Converter()
        try:
            self._conninfo = make_conninfo(
                f"postgresql://{server}", **{**_DEFAULTS, **parameters, "client_encoding": "UTF8"}
            )
        except psycopg.Error as error:
            raise ValueError(_text_of(error)) from None

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        try:
            if self._connection is None:
                # A raw cursor takes no "%" in a name for a parameter. Nothing is prepared, and
                # nothing outlasts a transaction, so a pooler may stand in between.
                self._connection = psycopg.connect(
                    self._conninfo,
                    autocommit=True,
                    prepare_threshold=None,
                    cursor_factory=psycopg.RawCursor,
                )
            cursor = self._connection.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            raise _class_of(error)(_text_of(error)) from None

    def begin(self) -> None:
        self.execute(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; "
            # Or a session that we have lost would keep the lock from the next.
            "SET LOCAL idle_in_transaction_session_timeout = '60s'; "
            f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, {self._lock})"
        )

    def lock_receipts(self) -> None:
        self.execute(f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, -1)")

    def check_each_statement(self) -> None:
        self.execute("SET CONSTRAINTS ALL IMMEDIATE")

    def comment_on(self, column: Column) -> None:
        comment = Literal(column.comment).as_string()
        self.execute(f"COMMENT ON COLUMN {self.table}.{quoted(column.name)} IS {comment}")

    def columns(self, table: str) -> list[Column]:
        return [
            Column(name, declared, has_default, is_not_null and not has_default, comment)
            for name, declared, has_default, is_not_null, comment in self.execute(_COLUMNS, table)
        ]

    def check_rights(self, table: str, rights: list[str]) -> None:
        for right in rights:
            function = "has_table_privilege" if right == "DELETE" else "has_any_column_privilege"
            if not self.execute(f"SELECT {function}($1::text, $2)", table, right)[0][0]:
                raise Denied(f"this user needs GRANT {', '.join(rights)} ON {table}")
        # Some views take no rows from anybody.
        self.execute(f"EXPLAIN INSERT INTO {table} DEFAULT VALUES")

    def tables_changed_by_delete(self) -> list[str]:
        return [name for [name] in self.execute(_DEPENDANTS, self.table)]

    def can_name(self, name: str, others: Sequence[str]) -> bool:
        return len(name.encode()) <= MAX_NAME_BYTES and name not in _SYSTEM_COLUMNS

    def retype(self, column: Column, wider: str) -> None:
        # By way of JSON, which keeps each digit of a float, and has times in ISO 8601.
        name = quoted(column.name)
        self.execute(
            f"ALTER TABLE {self.table} ALTER {name} TYPE {wider} "
            f"USING (to_jsonb({name}) #>> '{{}}')::{wider}"
        )

    def has_index(self, key: Sequence[Column]) -> bool:
        return self.allows(
            f"EXPLAIN INSERT INTO {self.table} DEFAULT VALUES "
            f"ON CONFLICT ({listed(key)}) DO NOTHING"
        )

    def create_index(self, key: Sequence[Column]) -> None:
        self.execute(f"CREATE UNIQUE INDEX ON {self.table} ({listed(key)})")

    def insert(self, columns: Sequence[Column], values: list[list[Any]], clause: str) -> None:
        start = f"INSERT INTO {self.table} ({listed(columns)}) SELECT * FROM"
        self._with_rows(start, columns, values, clause)

    def update(self, columns: Sequence[Column], values: list[list[Any]], key: list[Column]) -> bool:
        terms = {each: f'{quoted(each.name)} = new."{n}"' for n, each in enumerate(columns)}
        start = f"UPDATE {self.table} AS old SET {', '.join(terms.values())} FROM"
        end = f"WHERE {' AND '.join(f'old.{terms[each]}' for each in key)} RETURNING 1"
        return bool(self._with_rows(start, columns, values, end))

    def _with_rows(
        self, start: str, columns: Sequence[Column], values: list[list[Any]], end: str
    ) -> list[Any]:
        labels = [str(number) for number in range(len(columns))]
        rows = zip(*map(self._converter.convert, columns, values), strict=True)
        records = as_json(list(map(dict, map(zip, repeat(labels), rows))))
        types = ", ".join(f'"{number}" {each.type}' for number, each in enumerate(columns))
        try:
            return self.execute(f"{start} json_to_recordset($1) AS new({types}) {end}", records)
        except RowRefused as refusal:
            if len(values[0]) > 1:
                raise
            row = {column: value for column, [value] in zip(columns, values, strict=True)}
            raise RowRefused(_with_its_column(str(refusal), row)) from None


def _with_its_column(reason: str, row: dict[Column, Any]) -> str:
    """The server names the type that it could not read, but not the column."""
    for column, value in row.items():
        if "\\u0000" in as_json(value).replace("\\\\", ""):
            return f"{column.name!r} has the character NUL, which PostgreSQL cannot store"
    of_type = [each for each in row if each.type in reason and row[each] is not None]
    likely = [each for each in of_type if f'"{row[each]}"' in reason] or of_type
    if not likely:
        return reason
    return f"{reason}, in the column {' or '.join(repr(each.name) for each in likely)}"


def _class_of(error: psycopg.Error) -> type[Exception]:
    if error.sqlstate is None:
        return Unavailable if isinstance(error, psycopg.OperationalError) else TableError
    fitting = (cls for starts, cls in _ERRORS.items() if error.sqlstate.startswith(starts))
    return next(fitting, TableError)


def _text_of(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error).strip().partition("\n")[0]
