"""The format in which rows wait for their table: a line of JSON for each.

A line is ``[url, fields]``, with a third member that tags the fields whose type JSON lacks.
Refused rows are kept in a second file, as ``[url, fields, reason]``.
"""

from __future__ import annotations

import json
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from minicrawl.exporters import BaseItemExporter, JsonLinesItemExporter
from minicrawl.exporters._tagged import apply_tags, tags_of
from minicrawl.exporters.values import ScrapyJSONEncoder
from minicrawl.extensions.tables.kinds import BY_TAG

FORMAT_VERSION = 1  # of the spool, the receipts, and what a job keeps of both
BATCH_BYTES = 1024 * 1024

Row = list[Any]
URL, FIELDS = range(2)

as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class RowExporter(BaseItemExporter):
    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.url: str | None = None
        self._file = file
        self._encode = ScrapyJSONEncoder(
            ensure_ascii=False, allow_nan=False, separators=(",", ":")
        ).encode

    def export_item(self, item: Any) -> None:
        fields = self._as_dict(item)
        tags = tags_of(fields)
        line = self._encode((self.url, fields, tags) if tags else (self.url, fields))
        self._file.write(f"{line}\n".encode("utf-8", "surrogatepass"))


def write_lines(file: IO[bytes], lines: Iterable[Row]) -> None:
    file.writelines(f"{as_json(line)}\n".encode("utf-8", "surrogatepass") for line in lines)


def read_lines(path: Path, start: int, end: int) -> tuple[list[Row], int]:
    """A batch of the lines between two positions, and the position after it."""
    with path.open("rb") as file:
        file.seek(start)
        data = file.read(min(BATCH_BYTES, end - start))
        if not data.endswith(b"\n"):
            data += file.readline()
    if not data.endswith(b"\n"):
        raise OSError(f"{path} has been cut short")
    return json.loads(b"[%b]" % data[:-1].replace(b"\n", b",")), start + len(data)


def read_rows(path: Path, start: int, end: int) -> tuple[list[Row], int]:
    rows, position = read_lines(path, start, end)
    for row in rows:
        if len(row) > 2:
            apply_tags(row[FIELDS], row.pop(), BY_TAG)
    return rows, position


def copy_as_json_lines(path: Path, start: int, end: int, target: Path) -> None:
    with target.open("wb") as file:
        exporter = JsonLinesItemExporter(file, encoding="utf-8")
        while start < end:
            rows, start = read_lines(path, start, end)
            for row in rows:
                exporter.export_item(row[FIELDS])


def as_bytes(value: Any) -> bytes:
    """For a binary column: undoes what the encoder did to bytes."""
    text = value if isinstance(value, str) else as_json(value)
    if text.startswith("base64:"):
        with suppress(ValueError):
            return b64decode(text.removeprefix("base64:"), validate=True)
    return text.encode()
