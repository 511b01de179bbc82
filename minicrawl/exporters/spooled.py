"""Parquet and Excel, whose files are written when the last item is known."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from minicrawl.exporters._excel import MAX_ROWS
from minicrawl.exporters._extras import require
from minicrawl.exporters._spool import Spool
from minicrawl.exporters.base import BaseItemExporter


class SpooledExporter(BaseItemExporter):
    """Keeps the items on disk, and makes the file of them in ``finish_exporting``."""

    extra: str
    # Set by a feed, which keeps the items in its working file and calls ``write_file`` itself.
    is_staged = False

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        require(self.extra)
        super().__init__(**kwargs)
        self.file = file
        fields = self.fields_to_export or ()
        self._spool = Spool(fields.values() if isinstance(fields, Mapping) else fields)
        self._own_file: IO[bytes] | None = None

    def export_item(self, item: Any) -> None:
        if type(item) is dict:
            row = self._as_dict(item)
        else:  # A field that it declares is a column, filled or not.
            row = dict(self._get_serialized_fields(item, include_empty=True))
        self._waiting_room().write(self._spool.encode(row))

    def finish_exporting(self) -> None:
        if not self.is_staged:
            with self._waiting_room() as items, tempfile.TemporaryDirectory() as scratch:
                self.write_file(items, None, self.file, Path(scratch))

    def export_state(self) -> Any:
        return self._spool.state()

    def resume_exporting(self, state: Any) -> None:
        self._spool.restore(state)

    def check_old_file(self, old: IO[bytes]) -> None:
        """Raise, with the cause, unless ``write_file`` can keep all that it holds."""
        raise NotImplementedError

    def write_file(
        self, items: IO[bytes], old: IO[bytes] | None, out: IO[bytes], scratch: Path
    ) -> None:
        """The rows of the old file and then the items. Blocks, and needs room in ``scratch``."""
        draft = scratch / "draft"  # The libraries seek, which a pipe or a plug-in cannot.
        self._write(items, old, draft)
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, out)

    def _write(self, items: IO[bytes], old: IO[bytes] | None, path: Path) -> None:
        raise NotImplementedError

    def _waiting_room(self) -> IO[bytes]:
        if self.is_staged:
            return self.file
        if self._own_file is None:
            self._own_file = tempfile.TemporaryFile()  # noqa: SIM115 (finish_exporting closes it)
        return self._own_file


class ParquetItemExporter(SpooledExporter):
    """A column has the narrowest type that holds all its values exactly, or else is text."""

    extra = "parquet"

    def check_old_file(self, old: IO[bytes]) -> None:
        from minicrawl.exporters._parquet.writing import open_table

        open_table(old)

    def _write(self, items: IO[bytes], old: IO[bytes] | None, path: Path) -> None:
        from minicrawl.exporters._parquet.writing import write_table

        write_table(self._spool, items, old, path)


class XlsxItemExporter(SpooledExporter):
    """``rows_per_sheet`` counts items, and is by default all that a sheet holds."""

    extra = "excel"

    def __init__(self, file: IO[bytes], *, rows_per_sheet: int = MAX_ROWS - 1, **kwargs: Any):
        super().__init__(file, **kwargs)
        if not 0 < rows_per_sheet < MAX_ROWS:
            raise ValueError(f"rows_per_sheet must be from 1 to {MAX_ROWS - 1:,}")
        self.rows_per_sheet = rows_per_sheet

    def check_old_file(self, old: IO[bytes]) -> None:
        from minicrawl.exporters._excel.old import check_workbook

        check_workbook(old)

    def _write(self, items: IO[bytes], old: IO[bytes] | None, path: Path) -> None:
        from minicrawl.exporters._excel.writing import write_workbook

        write_workbook(self._spool, items, old, path, self.rows_per_sheet)
