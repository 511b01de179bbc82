"""Slots that append to a working file, whose valid length is all that a job must remember."""

from __future__ import annotations

import io
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from twisted.internet.threads import deferToThread

from minicrawl._async.disk import sync
from minicrawl.exporters import CsvItemExporter
from minicrawl.exporters.spooled import SpooledExporter
from minicrawl.extensions.feedexport import files
from minicrawl.extensions.feedexport.merging import JsonLinesMerger
from minicrawl.extensions.feedexport.slot import FeedSlot


class CannotResume(ValueError):
    """The message says how the files differ from the job's record."""


class WorkingSlot(FeedSlot):
    path: Path  # The working file.

    def __init__(self, *args: Any, job_file: Path | None, state: dict[str, Any] | None) -> None:
        super().__init__(*args)
        self.job_file = job_file  # Files of this name, with any suffix, are this slot's own.
        self.state = state
        span: list[int] = state["span"] if state else [0, 0, 0]
        self.start, self.length, self._crc = span
        self.itemcount = self._flushed_items = state["items"] if state else 0
        self._synced: int | None = None
        self._file: io.FileIO | None = None
        self.exporter = self.config.build_exporter(self._buffer)
        if isinstance(self.exporter, CsvItemExporter):
            self.exporter.adds_columns = True
        elif isinstance(self.exporter, SpooledExporter):
            self.exporter.is_staged = True

    def open(self) -> None:
        if self.job_file is not None:
            self.job_file.parent.mkdir(parents=True, exist_ok=True)
            if self.state is None:
                self._remove_job_files()
        self._file = io.FileIO(self._create(), "a")
        if self.state is not None:
            self._file.truncate(self.length)
        if self.state is not None and self.length > self.start:
            if hasattr(self.exporter, "resume_exporting"):
                self.exporter.resume_exporting(self.state["exporter"])
        else:
            self.exporter.start_exporting()

    def record(self) -> dict[str, Any]:
        """The state that describes all that has been flushed."""
        return {
            "in_place": isinstance(self, InPlaceSlot),
            "span": [self.start, self.length, self._crc],
            "items": self.itemcount,
            "exporter": getattr(self.exporter, "export_state", lambda: None)(),
        }

    def sync(self, length: int) -> None:
        """Runs in a thread."""
        if length != self._synced:
            sync(self.path)
            if self._synced is None:
                sync(self.path.parent)
                sync(self.path.parent.parent)
            self._synced = length

    def close_file(self) -> None:
        if self._file is not None:
            self._file.close()

    def _create(self) -> Path:
        raise NotImplementedError

    def _write(self, data: bytes) -> None:
        if self._file is None or self._file.closed:  # A full batch gives up its descriptor.
            self._file = io.FileIO(self.path, "a")
        written = 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError:
            if written:
                with suppress(OSError):
                    self._file.truncate(self._file.tell() - written)
            raise
        self.length += written
        self._crc = zlib.crc32(data, self._crc)

    def _check_recorded_bytes(self) -> None:
        if not self.length:
            return
        if not self.path.exists():
            raise CannotResume(f"{self.path} is missing")
        if (size := self.path.stat().st_size) < self.length:
            raise CannotResume(f"{self.path} has {size} bytes, but the job wrote {self.length}")
        crc = 0
        with self.path.open("rb") as file:
            file.seek(self.start)
            while chunk := file.read(min(files.CHUNK, self.length - file.tell())):
                crc = zlib.crc32(chunk, crc)
        if crc != self._crc:
            raise CannotResume(f"{self.path} no longer holds what the job wrote")

    def _note(self, suffix: str) -> Path:
        assert self.job_file is not None
        return self.job_file.with_suffix(suffix)

    def _remove_job_files(self) -> None:
        # The items go first: a full batch that has none is known to be stored.
        for suffix in (".items", ".old", ".new", ".stored", ".closed", ".draft"):
            self._note(suffix).unlink(missing_ok=True)


class InPlaceSlot(WorkingSlot):
    """JSON Lines is valid after every item, so the feed itself is the working file."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.path = Path(self.storage.path).resolve()
        self._existed = self.path.exists()

    def check(self) -> None:
        files.check_writable(self.path)
        if self.state is not None:
            self._check_recorded_bytes()
            closed = self._note(".closed")
            was_closed = self._existed and files.has_content(closed)
            if was_closed and int(closed.read_text()) != self.path.stat().st_size:
                raise CannotResume(f"{self.path} has been added to since the job stopped")
        elif self._existed:
            with self.path.open("rb") as old:
                JsonLinesMerger(self.exporter).check(old)

    async def finish(self) -> None:
        self.exporter.finish_exporting()
        self.flush()
        self.close_file()
        await deferToThread(self._seal)

    def abandon(self) -> None:
        self.close_file()
        if not self._existed and self.path.is_file() and not files.has_content(self.path):
            self.path.unlink()

    def _create(self) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.state is not None:
            self._note(".closed").unlink(missing_ok=True)
            sync(self._note(".closed").parent)
        elif files.has_content(self.path):
            self.start = self.length = self.path.stat().st_size
        if self.length and self.length == self.start:
            with self.path.open("rb") as old:
                old.seek(max(self.length - 3, 0))
                tail = old.read(min(self.length, 3))
            if not tail.endswith(b"\n") and tail != b"\xef\xbb\xbf":
                self._buffer.write(b"\n")
        return self.path

    def _seal(self) -> None:
        sync(self.path)
        if self.job_file is not None:
            # Tells a resume that anything past this point is somebody else's, and is not to be cut.
            self._note(".closed").write_text(str(self.path.stat().st_size))
