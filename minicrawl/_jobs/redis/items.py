"""Items on their way into a job, as the lines that a JSON Lines feed would have."""

from __future__ import annotations

import io
from typing import Any

from minicrawl.exporters import JsonLinesItemExporter


class ItemLines:
    """Plain JSON, so that an export needs none of the project's classes."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._exporter = JsonLinesItemExporter(self._file)

    def line_of(self, item: Any) -> str:
        self._file.seek(0)
        self._file.truncate()
        self._exporter.export_item(item)
        return self._file.getvalue().decode().rstrip()
