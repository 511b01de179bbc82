"""Items as the lines that a JSON Lines feed would have, for those who pass them on."""

from __future__ import annotations

import io
from typing import Any

from minicrawl.exporters.json import JsonLinesItemExporter


class EncodedItem(bytes):
    """A feed writes it as it is."""

    __slots__ = ()


class LineEncoder:
    def __init__(self, encoding: str | None = None) -> None:
        self._file = io.BytesIO()
        self._exporter = JsonLinesItemExporter(self._file, encoding=encoding)

    def encode(self, item: Any) -> bytes:
        self._file.seek(0)
        self._file.truncate()
        self._exporter.export_item(item)
        return self._file.getvalue()
