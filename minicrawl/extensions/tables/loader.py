"""The transactions that take rows from the spool to the table. They run in one thread."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from minicrawl._async.disk import sync
from minicrawl.extensions.tables.database import Database, Denied, TableError, Unavailable
from minicrawl.extensions.tables.schema import Schema
from minicrawl.extensions.tables.spool import Row, read_rows, write_lines
from minicrawl.extensions.tables.writer import BatchWriter

logger = logging.getLogger("minicrawl.extensions.tables")

_RECEIPT = "(writer text PRIMARY KEY, target text, loaded bigint, refused bigint)"


class Progress(NamedTuple):
    """Two lengths in bytes, which move in one transaction."""

    loaded: int = 0  # of the spool
    refused: int = 0  # of the file of refused rows


class Loader:
    """``writer`` names the receipt, if there has to be one. Each method is safe to repeat."""

    def __init__(
        self, database: Database, key: tuple[str, ...], spool: Path, writer: str | None
    ) -> None:
        self.spool = spool
        self.refusals = spool.with_suffix(".refused")
        self.dropped = 0  # The spool no longer has so many bytes at its start.
        self._database = database
        self._key = key
        self._writer = writer
        self._schema = Schema(database, key, ())

    def prepare(self, fixed: list[str] | None, overwrite: bool) -> list[str]:
        """Raise what would stop the rows. Gives the columns that keep their types."""
        database = self._database
        with self._transaction():
            if fixed is None:
                fixed = list(self._schema.columns)
            self._schema = Schema(database, self._key, fixed)
            self._schema.read()
            if self._schema.columns:
                rights = ["INSERT", *["SELECT", "UPDATE"] * bool(self._key)]
                database.check_rights(database.table, rights + ["DELETE"] * overwrite)
                if overwrite:
                    self._refuse_to_cascade()
                elif self._key:
                    self._prepare_key()
            else:
                with database.trial():
                    database.execute(f"CREATE TABLE {database.table} (trial text)")
            if self._writer is not None:
                self._prepare_receipts()
        return fixed

    def _refuse_to_cascade(self) -> None:
        if others := self._database.tables_changed_by_delete():
            raise TableError(
                f"-O deletes all its rows, and a foreign key would pass that on to {others[0]}. "
                "Use -o with a key, which updates them in place"
            )

    def _prepare_key(self) -> None:
        names = self._schema.find(self._key)
        if lacking := [field for field in self._key if field not in names]:
            raise TableError(f"its key is {lacking[0]!r}, and the table has no such column")
        self._schema.index([self._schema.columns[names[field]] for field in self._key])

    def _prepare_receipts(self) -> None:
        database = self._database
        create = f"CREATE TABLE {database.receipts} {_RECEIPT}"
        try:
            database.lock_receipts()
            if not database.columns(database.receipts):
                database.execute(create)
        except Denied as denial:
            raise TableError(
                f"{denial}. Rows without a key need a table of receipts, so that none is added "
                f"twice. Add &key=FIELD, or have the database's owner run: {create}"
            ) from None
        database.check_rights(database.receipts, ["SELECT", "INSERT", "UPDATE", "DELETE"])

    def resume(self, recorded: Progress, length: int) -> Progress:
        """Where a job goes on, which has ``length`` bytes in its spool."""
        with self._transaction():
            progress = self._read_receipt() or recorded
            if not self._schema.columns:  # It has been dropped, and the job has all its rows.
                progress = Progress(0, recorded.refused)
            elif progress.loaded > length:
                logger.warning(
                    "The table %s has rows that the job does not remember, as after a power cut "
                    "or a restored copy. Some of them will be added again.",
                    self._database.table,
                )
                progress = Progress(length, recorded.refused)
            self._write_receipt(progress)
        return progress

    def load_batch(self, progress: Progress, end: int) -> Progress:
        with self._transaction():
            receipt = self._read_receipt()
            if receipt is not None and receipt.loaded >= self.dropped:
                progress = receipt
            if progress.loaded < end:
                self._database.check_each_statement()
                progress, _, _ = self._write(progress, end)
                self._write_receipt(progress)
        return progress

    def load_all(self, end: int, overwrite: bool) -> Progress:
        progress = Progress()
        surplus = 0  # of refused rows over the others
        with self._transaction():
            if overwrite and self._schema.columns:
                self._database.execute(f"DELETE FROM {self._database.table}")
            if not overwrite:  # Or else rows that others refer to are gone for the moment.
                self._database.check_each_statement()
            while progress.loaded < end:
                progress, count, refused = self._write(progress, end)
                surplus += 2 * len(refused) - count
                if refused:
                    reason = refused[0][-1]
            if overwrite and surplus > 0:
                raise TableError(
                    f"it refused most of the rows, and so keeps those that it had. Of one: {reason}"
                )
        return progress

    def _write(self, progress: Progress, end: int) -> tuple[Progress, int, list[Row]]:
        dropped = self.dropped
        rows, position = read_rows(self.spool, progress.loaded - dropped, end - dropped)
        writer = BatchWriter(self._database, self._schema, self._key)
        writer.write(rows)
        length = progress.refused
        if writer.refused:
            self.refusals.touch()
            with self.refusals.open("r+b") as file:
                file.seek(length)  # What follows is from a transaction that failed.
                write_lines(file, writer.refused)
                length = file.tell()
            sync(self.refusals)
        return Progress(position + dropped, length), len(rows), writer.refused

    def discard_receipt(self) -> None:
        if self._writer is not None:
            # The rows are there, and a receipt that is left does no harm.
            with suppress(TableError, Unavailable), self._transaction():
                self._database.execute(f"DELETE {self._own_receipt}", self._writer)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._database.transaction():
                self._schema.read()
                yield
        except BaseException:
            self._schema.forget()
            raise

    @property
    def _own_receipt(self) -> str:
        return f"FROM {self._database.receipts} WHERE writer = {self._database.PARAMETER}1"

    def _read_receipt(self) -> Progress | None:
        if self._writer is None:
            return None
        rows = self._database.execute(f"SELECT loaded, refused {self._own_receipt}", self._writer)
        return Progress(*rows[0]) if rows else None

    def _write_receipt(self, progress: Progress) -> None:
        if self._writer is None:
            return
        database = self._database
        marks = ", ".join(f"{database.PARAMETER}{number}" for number in range(1, 5))
        database.execute(
            f"INSERT INTO {database.receipts} VALUES ({marks}) ON CONFLICT (writer) "
            "DO UPDATE SET loaded = excluded.loaded, refused = excluded.refused",
            self._writer,
            database.table,
            *progress,
        )
