"""An archive's file, open for adding to. Every method blocks.

Records are only ever added, so no run destroys another's. Each run begins with a ``warcinfo``
record, and ends with a ``metadata`` record that names its own offset. A file that ends in one of
those is whole. Any other was left by a kill, and is read to find its last whole record.
"""

from __future__ import annotations

import io
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from minicrawl._archive import warc
from minicrawl._async import disk
from minicrawl.exceptions import ConfigurationError

SOFTWARE = "minicrawl"
CLOSED = "minicrawl-closed-at"  # a field of a run's last record
_TAIL_BYTES = 2048


class ArchiveFile:
    def __init__(self, path: Path, compress: bool, is_private: bool) -> None:
        self.path = path
        self._compress = compress
        self._is_new = not path.exists()
        if not (self._is_new or path.is_file()):
            raise ConfigurationError(f"The archive {path} is not a file. Name another.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = io.FileIO(path, "a+")
        self._info_id = warc.new_id()
        try:
            self._lock()
            if is_private:
                path.chmod(0o600)
        except BaseException:
            self._file.close()
            raise
        self.length = os.fstat(self._file.fileno()).st_size  # of its whole records

    def _lock(self) -> None:
        """The system lets go of it when the process dies."""
        if sys.platform == "win32":
            return
        import fcntl

        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigurationError(
                f"Another crawl is writing {self.path}. Give each crawl, and each machine of a "
                "job, an archive of its own; --replay reads several."
            ) from None

    def cut_back(self, known_length: int) -> int:
        """Remove a last record that is not whole. Gives how many bytes that were."""
        size = self.length
        if size < known_length:
            raise ConfigurationError(
                f"{self.path} has {size:,} bytes, and the job has written {known_length:,}. "
                "Put the archive back, or start anew with another JOBDIR."
            )
        with self.path.open("rb") as file:
            first = file.read(1)
            if first and first != (warc.GZIP_START[:1] if self._compress else b"W"):
                raise self._refusal("is no WARC file of the kind that its name says")
            if not size or self._was_closed(file):
                return 0
            for found in warc.scan(file, known_length):
                if isinstance(found, warc.Record):
                    if found.offset is None:
                        raise self._refusal("was compressed as a whole, and not record by record")
                elif found.is_cut_off:
                    self.length = found.offset
                elif found.offset:
                    raise self._refusal(f"is damaged at byte {found.offset:,}")
                else:
                    raise self._refusal("is no WARC file")
        self._file.truncate(self.length)
        return size - self.length

    def _refusal(self, fault: str) -> ConfigurationError:
        return ConfigurationError(f"{self.path} {fault}, so nothing is added to it. Name another.")

    def _was_closed(self, file: io.BufferedReader) -> bool:
        start = max(0, self.length - _TAIL_BYTES)
        file.seek(start)
        place = file.read().rfind(warc.GZIP_START if self._compress else b"WARC/1.1\r\n")
        try:
            last = warc.read_at(file, start + max(place, 0), 0)
        except warc.Damaged:
            return False
        return last.fields.get(CLOSED) == str(last.offset) and last.end == self.length

    def opening_record(self, facts: dict[str, str]) -> bytes:
        fields = {"WARC-Record-ID": self._info_id, "WARC-Filename": self.path.name}
        return self._record_of("warcinfo", fields, facts)

    def closing_record(self, reason: str) -> bytes:
        fields = {"WARC-Record-ID": warc.new_id(), "WARC-Refers-To": self._info_id}
        fields[CLOSED.title()] = str(self.length)
        return self._record_of("metadata", fields, {"close-reason": reason[:200]})

    def _record_of(self, kind: str, fields: dict[str, str], facts: dict[str, str]) -> bytes:
        head = {"WARC-Type": kind, "WARC-Date": warc.as_date(time.time()), **fields}
        head["Content-Type"] = "application/warc-fields"
        lines = (f"{name}: {' '.join(value.split())}\r\n" for name, value in facts.items())
        block = "".join(lines).encode(errors="backslashreplace")
        return warc.encode(head, block, compress=self._compress)

    def write(self, records: Iterable[bytes]) -> None:
        """All of them or none."""
        left = memoryview(b"".join(records))
        size = len(left)
        try:
            while left:
                left = left[self._file.write(left) :]
        except OSError:
            self._file.truncate(self.length)
            raise
        self.length += size

    def sync(self) -> None:
        disk.sync(self.path)
        if self._is_new:
            disk.sync(self.path.parent)
            self._is_new = False

    def close(self) -> None:
        self._file.close()
        if self._is_new and not self.length:
            self.path.unlink(missing_ok=True)
