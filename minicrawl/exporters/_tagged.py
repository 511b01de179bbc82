"""JSON has dates, times and decimals as text. A tag for each such field says what it was."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from minicrawl.exporters.base import BaseItemExporter
from minicrawl.exporters.values import ScrapyJSONEncoder, plain

_UNTAGGED = frozenset({str, int, float, bool, type(None), list, dict})
_PARSERS: dict[str, Callable[[str], Any]] = {
    "decimal": Decimal,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "local": datetime.fromisoformat,
    "zoned": datetime.fromisoformat,
}


def tags_of(fields: dict[str, Any]) -> dict[str, str] | None:
    if _UNTAGGED.issuperset(map(type, fields.values())):
        return None
    return {name: tag for name, value in fields.items() if (tag := _tag_of(plain(value)))}


def _tag_of(value: Any) -> str | None:
    if isinstance(value, datetime):
        return "local" if value.utcoffset() is None else "zoned"
    if isinstance(value, date | time):
        return "date" if isinstance(value, date) else "time"
    return "decimal" if isinstance(value, Decimal) else None


def apply_tags(
    fields: dict[str, Any], tags: dict[str, str], parsers: dict[str, Callable[[str], Any]]
) -> None:
    for name, tag in tags.items():
        if type(fields[name]) is str:  # A decimal that is not finite has become null.
            fields[name] = parsers[tag](fields[name])


class TaggingEncoder(BaseItemExporter):
    """Gives an item as ``fields`` in JSON, or as ``[fields, tags]`` if it has any tags."""

    def __init__(self) -> None:
        super().__init__()
        self._encode = ScrapyJSONEncoder(allow_nan=False).encode

    def encode(self, item: Any) -> str:
        fields = self._as_dict(item)
        tags = tags_of(fields)
        return self._encode([fields, tags] if tags else fields)


def decode_item(line: bytes) -> dict[str, Any]:
    stored = json.loads(line)
    fields: dict[str, Any] = stored
    if type(stored) is list:
        fields, tags = stored
        apply_tags(fields, tags, _PARSERS)
    return fields
