"""Writes one batch of rows inside a transaction, and finds the ones that the table refuses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

from minicrawl.extensions.tables.database import (
    Column,
    Database,
    Denied,
    RowRefused,
    listed,
    quoted,
)
from minicrawl.extensions.tables.kinds import kinds_of
from minicrawl.extensions.tables.schema import Schema
from minicrawl.extensions.tables.spool import FIELDS, URL, Row

MAX_COLUMNS = 1500  # PostgreSQL allows 1,600, and SQLite 2,000.
MAX_CELLS = 200_000  # Rows with different fields make a batch wide, and most of it NULL.
MAX_REASON_LENGTH = 300  # A database may quote the whole value.

_fields_of = itemgetter(FIELDS)


class BatchWriter:
    def __init__(self, database: Database, schema: Schema, key: tuple[str, ...]) -> None:
        self._database = database
        self._schema = schema
        self._key = key
        self._columns: dict[str, Column] = {}  # by field
        self.refused: list[Row] = []

    def write(self, rows: list[Row]) -> None:
        keys = [_values_of(field, rows) for field in self._key]
        if any(None in each or "" in each for each in keys):
            rows = self._without(rows, self._lack_of_key)
        fields = _names_in(rows)
        if len(rows) > 1 and len(rows) * len(fields) > MAX_CELLS:
            self.write(rows[: len(rows) // 2])
            self.write(rows[len(rows) // 2 :])
            return
        if len(fields) + len(self._schema.columns) > MAX_COLUMNS:
            rows = self._within_the_columns(rows, fields)
            fields = _names_in(rows)
        kinds = {field: kinds_of(_values_of(field, rows)) for field in fields}
        self._columns, reasons = self._schema.fit(kinds)
        if reasons:
            rows = self._without(rows, lambda fields: _reason_among(reasons, fields))
        if not rows:
            return
        if not self._schema.columns:
            self._without(rows, lambda _: "it has no fields to make the table from")
        elif self._key:
            self._schema.index([self._columns[field] for field in self._key])
            self._write_by_key(rows)
        else:
            self._append(rows)

    def _lack_of_key(self, fields: dict[str, Any]) -> str | None:
        for name in self._key:
            if fields.get(name) in (None, ""):
                return f"it has no value for the key {name!r}"
        return None

    def _within_the_columns(self, rows: list[Row], names: list[str]) -> list[Row]:
        """A row that asks for too many gets none, which leaves them for the others."""
        known = set(self._schema.find(names))
        most = len(known) + max(0, MAX_COLUMNS - len(self._schema.columns))

        def excess_of(fields: dict[str, Any]) -> str | None:
            if len(known) + len(fields.keys() - known) > most:
                return (
                    f"the table would have over {MAX_COLUMNS:,} columns. "
                    "Put fields whose names vary into one nested field"
                )
            known.update(fields)
            return None

        return self._without(rows, excess_of)

    def _without(self, rows: list[Row], fault_of: Callable[[Any], str | None]) -> list[Row]:
        sound = []
        for row in rows:
            if fault := fault_of(row[FIELDS]):
                self._refuse(row, fault)
            else:
                sound.append(row)
        return sound

    def _refuse(self, row: Row, reason: str) -> None:
        self.refused.append([row[URL], row[FIELDS], reason[:MAX_REASON_LENGTH]])

    def _append(self, rows: list[Row]) -> None:
        """In their order. A field that a row lacks is NULL, unless its column has a default."""
        defaulted = {field for field, column in self._columns.items() if column.has_default}
        if not defaulted:
            self._insert(list(self._columns), rows)
            return
        for lacking, alike in groupby(rows, lambda row: defaulted - row[FIELDS].keys()):
            self._insert([field for field in self._columns if field not in lacking], list(alike))

    def _write_by_key(self, rows: list[Row]) -> None:
        """A row sets only the fields that it has, and the last row of a key has the last word."""
        required = {name for name, column in self._schema.columns.items() if column.is_required}
        for round_ in self._rounds_of(rows):
            for shape, alike in _by_shape(round_).items():
                fields = [field for field in shape if field in self._columns]
                if lacking := required - {self._columns[field].name for field in fields}:
                    for row in alike:
                        self._update(fields, row, min(lacking))
                else:
                    self._insert(fields, alike)

    def _rounds_of(self, rows: list[Row]) -> list[list[Row]]:
        """A statement may change a row only once. As text, since a column may make "7" of 7."""
        parts = [map(str, _values_of(field, rows)) for field in self._key]
        keys = list(zip(*parts, strict=True))
        if len(set(keys)) == len(keys):
            return [rows]
        seen: Counter[tuple[str, ...]] = Counter()
        rounds: dict[int, list[Row]] = {}
        for key, row in zip(keys, rows, strict=True):
            rounds.setdefault(seen[key], []).append(row)
            seen[key] += 1
        return list(rounds.values())

    def _insert(self, fields: list[str], rows: list[Row]) -> None:
        """If that fails, each half is tried, until the rows that fail are alone."""
        database = self._database
        columns = [self._columns[field] for field in fields]
        try:
            with database.savepoint():
                if columns:
                    self._send(database.insert, fields, rows, self._conflict_clause(columns))
                else:
                    for _ in rows:
                        database.execute(f"INSERT INTO {database.table} DEFAULT VALUES")
        except Denied as refusal:
            if not self._is_for_a_row(refusal, fields):
                raise
            if len(rows) == 1:
                self._refuse(rows[0], str(refusal))
                return
        else:
            return
        self._insert(fields, rows[: len(rows) // 2])
        self._insert(fields, rows[len(rows) // 2 :])

    def _is_for_a_row(self, denial: Denied, fields: list[str]) -> bool:
        """A policy or a function may deny one row in the words that deny the whole statement."""
        if isinstance(denial, RowRefused):
            return True
        columns = [self._columns[field] for field in fields]
        return bool(columns) and self._database.allows(
            f"INSERT INTO {self._database.table} ({listed(columns)}) "
            f"SELECT {', '.join(['NULL'] * len(columns))} WHERE 1 = 0 "
            f"{self._conflict_clause(columns)}"
        )

    def _conflict_clause(self, columns: list[Column]) -> str:
        if not self._key:
            return ""
        key = [self._columns[field] for field in self._key]
        names = [quoted(column.name) for column in columns if column not in key]
        changes = ", ".join(f"{name} = excluded.{name}" for name in names)
        return f"ON CONFLICT ({listed(key)}) DO {f'UPDATE SET {changes}' if names else 'NOTHING'}"

    def _update(self, fields: list[str], row: Row, lacking: str) -> None:
        """An INSERT would fail for the column that it lacks, even if its key is there."""
        key = [self._columns[field] for field in self._key]
        try:
            with self._database.savepoint():
                if not self._send(self._database.update, fields, [row], key):
                    raise RowRefused(f"it is new, and has no value for the column {lacking!r}")
        except Denied as refusal:
            if not self._is_for_a_row(refusal, fields):
                raise
            self._refuse(row, str(refusal))

    def _send(
        self, method: Callable[..., Any], fields: list[str], rows: list[Row], end: Any
    ) -> Any:
        columns = [self._columns[field] for field in fields]
        try:
            return method(columns, [_values_of(field, rows) for field in fields], end)
        except UnicodeEncodeError:
            raise RowRefused("it has a lone surrogate, which is not Unicode text") from None


def _values_of(field: str, rows: list[Row]) -> list[Any]:
    return list(map(dict.get, map(_fields_of, rows), repeat(field)))


def _names_in(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(map(_fields_of, rows))))


def _by_shape(rows: list[Row]) -> dict[tuple[str, ...], list[Row]]:
    shapes: dict[tuple[str, ...], list[Row]] = {}
    for shape, run in groupby(rows, lambda row: tuple(row[FIELDS])):
        shapes.setdefault(shape, []).extend(run)
    return shapes


def _reason_among(reasons: dict[str, str], fields: dict[str, Any]) -> str | None:
    lost = (name for name, value in fields.items() if value is not None and name in reasons)
    return next((reasons[name] for name in lost), None)
