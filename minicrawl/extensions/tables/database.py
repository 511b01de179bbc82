"""What a kind of database has to supply, and the SQL that is the same in all. All of it blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, NamedTuple

from minicrawl.extensions.tables.kinds import Kinds

RECEIPTS = "minicrawl_receipts"
LOCK_SECONDS = 2  # A longer wait counts as a failure, which is retried.


class TableError(Exception):
    """The table cannot go on."""


class Denied(TableError):
    """The statement is not allowed. The connection is sound."""


class RowRefused(Denied):
    """One of the statement's rows is the cause."""


class Unavailable(Exception):
    """The transaction may work later. If it failed as it was committed, it may have worked."""


class Busy(Unavailable):
    """Somebody else has a lock."""


class Column(NamedTuple):
    name: str
    type: str
    has_default: bool = False
    is_required: bool = False  # It takes no NULL, and has no default.
    comment: str | None = None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def listed(columns: Sequence[Column]) -> str:
    return ", ".join(quoted(column.name) for column in columns)


class Database(ABC):
    """One connection, for one table. ``values`` is always a list for each column."""

    # The types of the columns that we make, each with what it holds. The last holds anything.
    TYPES: ClassVar[dict[str, Kinds]]
    PARAMETER: ClassVar[str]  # what comes before the number of a statement's parameter
    may_lose_replies: ClassVar[bool]

    table: str  # These two are quoted.
    receipts: str
    _connection: Any = None  # the driver's, made when it is needed

    @abstractmethod
    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        """The rows that it gives. Raises TableError or Unavailable."""

    @abstractmethod
    def begin(self) -> None:
        """Connect if need be, and begin a transaction that keeps other crawls off the table."""

    @abstractmethod
    def columns(self, table: str) -> list[Column]:
        """Of ``self.table`` or ``self.receipts``. There are none if it does not exist."""

    @abstractmethod
    def check_rights(self, table: str, rights: list[str]) -> None: ...

    @abstractmethod
    def can_name(self, name: str, others: Sequence[str]) -> bool:
        """Whether a column can have that name, beside those."""

    @abstractmethod
    def retype(self, column: Column, wider: str) -> None: ...

    @abstractmethod
    def has_index(self, key: Sequence[Column]) -> bool: ...

    @abstractmethod
    def create_index(self, key: Sequence[Column]) -> None: ...

    @abstractmethod
    def insert(self, columns: Sequence[Column], values: list[list[Any]], clause: str) -> None:
        """``clause`` ends the statement."""

    @abstractmethod
    def update(self, columns: Sequence[Column], values: list[list[Any]], key: list[Column]) -> bool:
        """Of one row. Whether the table had it."""

    def tables_changed_by_delete(self) -> list[str]:
        """The others that a foreign key would change, if the table were emptied."""
        return []

    def check_each_statement(self) -> None:  # noqa: B027
        """Have constraints checked now that would wait for the commit."""

    def lock_receipts(self) -> None:  # noqa: B027
        """Keep the crawls of other tables from making them at the same time."""

    def comment_on(self, column: Column) -> None:  # noqa: B027
        """Store its comment. SQLite has none, and needs none: each of its types keeps a float."""

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            self.begin()
            yield
            self.execute("COMMIT")
        except BaseException:
            self.close()  # That rolls back, whatever state the connection is in.
            raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """What is denied inside is undone, and the transaction can go on."""
        self.execute("SAVEPOINT attempt")
        try:
            yield
        except Denied as denial:
            try:
                self.execute("ROLLBACK TO attempt")
            except TableError:  # A trigger has ended the whole transaction.
                raise TableError(str(denial)) from None
            self.execute("RELEASE attempt")
            raise
        self.execute("RELEASE attempt")

    @contextmanager
    def trial(self) -> Iterator[None]:
        """What is done inside is undone."""
        with self.savepoint():
            yield
            self.execute("ROLLBACK TO attempt")

    def allows(self, sql: str) -> bool:
        with suppress(Denied), self.savepoint():
            self.execute(sql)
            return True
        return False
