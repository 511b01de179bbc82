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
        self._lines: list[tuple[str, str]] = []

    def add(self, loan_id: str, item: Any) -> None:
        self._exporter.export_item(item)
        self._lines.append((loan_id, self._file.getvalue().decode().rstrip()))
        self._file.seek(0)
        self._file.truncate()

    def take(self) -> list[tuple[str, str]]:
        lines, self._lines = self._lines, []
        return lines
