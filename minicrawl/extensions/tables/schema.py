"""Gives each field a column, by making the table, adding to it, or widening what we made."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Collection

from minicrawl.extensions.tables.database import Column, Database, Denied, TableError, quoted
from minicrawl.extensions.tables.kinds import ALL_KINDS, NUMBERS, Kinds, kind_of_integer

logger = logging.getLogger("minicrawl.extensions.tables")

MAX_STEM_BYTES = 54

# By its comment, a later run knows a column whose type came from too few values. They are stored.
_AWAITS_A_VALUE = "minicrawl gives this column a type when it gets a value"
_MAY_WIDEN = {
    name: f"minicrawl widens this {name} when a number does not fit"
    for name in ("bigint", "double precision")
}


class Schema:
    """It reads the columns anew in each transaction, since other crawls may add some."""

    def __init__(self, database: Database, key: tuple[str, ...], fixed: Collection[str]) -> None:
        self._database = database
        self._key = key
        self._fixed = set(fixed)  # the columns that were there before this run
        self._pinned: set[str] = set()  # those whose types cannot be changed
        self._users: dict[str, str] = {}  # the field of each column
        self._has_index = False
        self.columns: dict[str, Column] = {}

    def read(self) -> None:
        self.columns = {each.name: each for each in self._database.columns(self._database.table)}

    def forget(self) -> None:
        """A transaction has failed, and taken back what it did."""
        self._has_index = False

    def fit(self, fields: dict[str, Kinds]) -> tuple[dict[str, Column], dict[str, str]]:
        """The column of each field that has one, and for each of the others, why it has none."""
        names = self.find(fields)
        reasons = {}
        for field, name in names.items():
            if name not in self._pinned and fields[field]:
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
        is_usable = field and field.isprintable() and database.can_name(field, list(self.columns))
        name = field if is_usable else _alias_of(field)
        column = Column(name, self._type_for(field, kinds))
        column = column._replace(comment=_MAY_WIDEN.get(column.type) if kinds else _AWAITS_A_VALUE)
        definition = f"{quoted(name)} {column.type}"
        with database.savepoint():
            if self.columns:
                database.execute(f"ALTER TABLE {database.table} ADD COLUMN {definition}")
            else:
                database.execute(f"CREATE TABLE {database.table} ({definition})")
                self._fixed.clear()
                self.forget()
            if column.comment:
                database.comment_on(column)
        if name != field:
            logger.warning("No column can be called %r here, so it is %r", field[:100], name)
        self.columns[name] = column
        self._users[name] = field
        return name

    def _type_for(self, field: str, kinds: Kinds) -> str:
        wanted = kinds or ALL_KINDS
        found = next(name for name, held in self._database.TYPES.items() if wanted in held)
        # In a column without a type, 7 and "7" would be two keys.
        return "TEXT" if not found and field in self._key else found

    def _widen(self, column: Column, kinds: Kinds) -> None:
        wider = self._type_to_hold(column, kinds)
        if wider is None:
            return
        widened = column._replace(type=wider, comment=_MAY_WIDEN.get(wider))
        try:
            with self._database.savepoint():
                if wider != column.type:
                    self._database.retype(column, wider)
                self._database.comment_on(widened)
        except Denied as denial:
            logger.warning(
                "The column %r should be %s, but keeps its type: %s",
                column.name,
                wider or "without a type",
                denial,
            )
            self._pinned.add(column.name)
            return
        self._has_index = False
        self.columns[column.name] = widened

    def _type_to_hold(self, column: Column, kinds: Kinds) -> str | None:
        """None if the column stays as it is."""
        holds = self._database.TYPES.get(column.type)
        if holds is None:
            return None
        field = self._users[column.name]
        if column.type == "text" and column.comment == _AWAITS_A_VALUE:
            return self._type_for(field, kinds | self._kinds_in(column, holds))
        if column.name in self._fixed:
            if column.comment != _MAY_WIDEN.get(column.type, ""):
                return None
            # Queries rely on it by now, so it stays a column of numbers, even if -O has emptied it.
            kinds = kinds & NUMBERS | holds & ~Kinds.LONG
        if kinds in holds:
            return None
        return self._type_for(field, kinds | self._kinds_in(column, holds))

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
