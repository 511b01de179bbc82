"""Gives each field a column, by making the table, adding to it, or widening what this run made."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Collection

from minicrawl.extensions.tables.database import Column, Database, Denied, TableError, quoted
from minicrawl.extensions.tables.kinds import ALL_KINDS, Kinds, kind_of_integer

logger = logging.getLogger("minicrawl.extensions.tables")

MAX_COLUMNS = 1500  # PostgreSQL allows 1,600, and SQLite 2,000.
MAX_STEM_BYTES = 54


class Schema:
    """It reads the columns anew in each transaction, since other crawls may add some."""

    def __init__(self, database: Database, key: tuple[str, ...], fixed: Collection[str]) -> None:
        self._database = database
        self._key = key
        self._fixed = set(fixed)  # the columns that keep their types
        self._filled: set[str] = set()
        self._users: dict[str, str] = {}  # the field of each column
        self._has_index = False
        self.columns: dict[str, Column] = {}

    def read(self) -> None:
        self.columns = {each.name: each for each in self._database.columns(self._database.table)}

    def forget(self) -> None:
        """A transaction has failed, and taken back what it did."""
        self._has_index = False
        self._filled.clear()

    def fit(self, fields: dict[str, Kinds]) -> tuple[dict[str, Column], dict[str, str]]:
        """The column of each field that has one, and for each of the others, why it has none."""
        names = self.find(fields)
        reasons = {}
        for field, name in names.items():
            if name not in self._fixed and fields[field]:
                self._widen(self.columns[name], fields[field])
        for field in fields:
            if field not in names:
                try:
                    names[field] = self._add(field, fields[field])
                except Denied as denial:
                    if not self.columns:
                        raise
                    reasons[field] = f"a column for {field!r} cannot be added: {denial}"
        return {field: self.columns[names[field]] for field in fields if field in names}, reasons

    def find(self, fields: Collection[str]) -> dict[str, str]:
        """The names of the columns that these fields have already."""
        names = {field: field for field in fields if field in self.columns}
        self._users.update(names)
        for field in fields:
            if field not in names and (name := self._find_another(field)):
                names[field] = name
                self._users[name] = field
        return names

    def _find_another(self, field: str) -> str | None:
        if (alias := _alias_of(field)) in self.columns:
            return alias
        # Who wrote CREATE TABLE in SQL gave no thought to the case of the names.
        alike = (name for name in self.columns if name.casefold() == field.casefold())
        free = (name for name in alike if self._users.get(name, field) == field)
        return next((name for name in free if name in self._fixed), None)

    def index(self, key: list[Column]) -> None:
        database = self._database
        if not self._has_index and not database.has_index(key):
            try:
                database.create_index(key)
            except Denied as denial:
                raise TableError(
                    f"its key needs a unique index on {', '.join(self._key)}, "
                    f"which cannot be made: {denial}"
                ) from None
        self._has_index = True

    def _add(self, field: str, kinds: Kinds) -> str:
        database = self._database
        if len(self.columns) >= MAX_COLUMNS:
            raise Denied(f"the table has {MAX_COLUMNS:,}. Put such fields into one nested field")
        is_usable = field and field.isprintable() and database.can_name(field, list(self.columns))
        name = field if is_usable else _alias_of(field)
        column = Column(name, self._type_for(kinds))
        definition = f"{quoted(name)} {column.type}"
        with database.savepoint():
            if self.columns:
                database.execute(f"ALTER TABLE {database.table} ADD COLUMN {definition}")
            else:
                database.execute(f"CREATE TABLE {database.table} ({definition})")
                self._fixed.clear()
                self.forget()
        if name != field:
            logger.warning("No column can be called %r here, so it is %r", field[:100], name)
        self.columns[name] = column
        self._users[name] = field
        return name

    def _type_for(self, kinds: Kinds) -> str:
        wanted = kinds or ALL_KINDS
        return next(name for name, held in self._database.TYPES.items() if wanted in held)

    def _widen(self, column: Column, kinds: Kinds) -> None:
        holds = self._database.TYPES.get(column.type)
        if holds is None:
            return
        # A column that has had only NULL is of the widest type. That must not make text of numbers.
        is_open = holds == ALL_KINDS and column.type and column.name not in self._filled
        if kinds in holds and not is_open:
            return
        wider = self._type_for(kinds | self._kinds_in(column, holds))
        self._filled.add(column.name)
        if wider == column.type:
            return
        try:
            with self._database.savepoint():
                self._database.retype(column, wider)
        except Denied as denial:
            logger.warning("The column %r keeps its type: %s", column.name, denial)
            self._fixed.add(column.name)
            return
        self._has_index = False
        self.columns[column.name] = column._replace(type=wider)

    def _kinds_in(self, column: Column, holds: Kinds) -> Kinds:
        name = quoted(column.name)
        rows = f"FROM {self._database.table} WHERE {name} IS NOT NULL"
        if not self._database.execute(f"SELECT 1 {rows} LIMIT 1"):
            return Kinds.NONE
        if holds != Kinds.INTEGER | Kinds.LONG:
            return holds
        [[least, most]] = self._database.execute(f"SELECT min({name}), max({name}) {rows}")
        if not (type(least) is int and type(most) is int):  # Another program writes there too.
            return ALL_KINDS
        return kind_of_integer(least) | kind_of_integer(most)


def _alias_of(field: str) -> str:
    """A name that any database takes, and that is the same in each run."""
    stem = "".join(each if each.isprintable() else "_" for each in field[:MAX_STEM_BYTES])
    stem = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    return f"{stem}_{zlib.crc32(field.encode(errors='surrogatepass')):08x}"
