"""A table in PostgreSQL. A batch travels as one JSON value, which the server reads by its types."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import make_conninfo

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
from minicrawl.extensions.tables.kinds import ALL_KINDS, Kinds, ZonedTimeText, kinds_of
from minicrawl.extensions.tables.spool import as_bytes, as_json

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
        atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, attnotnull
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


class Postgresql(Database):
    TYPES: ClassVar[dict[str, Kinds]] = {
        "boolean": Kinds.BOOLEAN,
        "bigint": Kinds.INTEGER | Kinds.LONG,
        "double precision": Kinds.INTEGER | Kinds.FLOAT,
        "numeric": Kinds.INTEGER | Kinds.LONG | Kinds.HUGE | Kinds.FLOAT | Kinds.DECIMAL,
        "date": Kinds.DATE,
        "timestamp without time zone": Kinds.LOCAL_TIME,
        "timestamp with time zone": Kinds.ZONED_TIME,
        "jsonb": Kinds.NESTED,
        "text": ALL_KINDS,
    }
    PARAMETER = "$"
    may_lose_replies = True

    def __init__(self, server: str, parameters: dict[str, str], table: str) -> None:
        *schema, name = table.split(".", 1)
        self.table = ".".join(map(quoted, [*schema, name]))
        self.receipts = ".".join(map(quoted, [*schema, RECEIPTS]))
        self._lock = zlib.crc32(name.encode()) >> 1
        self._connection: psycopg.Connection[Any] | None = None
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

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def columns(self, table: str) -> list[Column]:
        return [
            Column(name, declared, has_default, is_not_null and not has_default)
            for name, declared, has_default, is_not_null in self.execute(_COLUMNS, table)
        ]

    def check_rights(self, table: str, rights: list[str]) -> None:
        for right in rights:
            function = "has_table_privilege" if right == "DELETE" else "has_any_column_privilege"
            if not self.execute(f"SELECT {function}($1::text, $2)", table, right)[0][0]:
                raise Denied(f"this user needs GRANT {', '.join(rights)} ON {table}")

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
        rows = zip(*map(_converted, columns, values), strict=True)
        records = as_json([dict(zip(labels, row, strict=True)) for row in rows])
        types = ", ".join(f'"{number}" {each.type}' for number, each in enumerate(columns))
        try:
            return self.execute(f"{start} json_to_recordset($1) AS new({types}) {end}", records)
        except RowRefused as refusal:
            if len(values[0]) > 1:
                raise
            row = {column: value for column, [value] in zip(columns, values, strict=True)}
            raise RowRefused(_with_its_column(str(refusal), row)) from None


def _converted(column: Column, values: list[Any]) -> list[Any]:
    if column.type == "bytea":
        return [None if each is None else f"\\x{as_bytes(each).hex()}" for each in values]
    if column.type in ("smallint", "integer", "bigint") and Kinds.FLOAT in kinds_of(values):
        return [int(each) if type(each) is float and each.is_integer() else each for each in values]
    if column.type.startswith("timestamp") and column.type.endswith("without time zone"):
        return [_in_utc(each) if type(each) is ZonedTimeText else each for each in values]
    return values


def _in_utc(text: str) -> str:
    """The server would drop the offset, and keep the hour."""
    try:
        return datetime.fromisoformat(text).astimezone(UTC).isoformat()
    except OverflowError as error:
        raise RowRefused(f"{text} has no time in UTC") from error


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
