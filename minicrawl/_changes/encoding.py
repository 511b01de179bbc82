"""An item's fields as JSON text. Dates and decimals keep their types, which some feeds have."""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from minicrawl.exporters import BaseItemExporter
from minicrawl.exporters.values import ScrapyJSONEncoder

_TAG = "\0type"
_READERS: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "decimal": Decimal,
    "bytes": b64decode,
}


class _TaggingEncoder(ScrapyJSONEncoder):
    def default(self, o: Any) -> Any:
        for kind in (datetime, date, time):
            if isinstance(o, kind):
                return {_TAG: [kind.__name__, o.isoformat()]}
        if isinstance(o, Decimal) and o.is_finite():
            return {_TAG: ["decimal", str(o)]}
        if isinstance(o, bytes | bytearray):
            return {_TAG: ["bytes", b64encode(o).decode()]}
        return super().default(o)


def _untagged(fields: dict[str, Any]) -> Any:
    if _TAG in fields:
        with suppress(ArithmeticError, KeyError, TypeError, ValueError):  # A site's own field.
            kind, text = fields[_TAG]
            return _READERS[kind](text)
    return fields


dumps = _TaggingEncoder(allow_nan=False, separators=(",", ":")).encode
_typed_loads = json.JSONDecoder(object_hook=_untagged).decode
_serialized_fields = BaseItemExporter().get_serialized_fields


def loads(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = _typed_loads(text) if "\\u0000" in text else json.loads(text)
    return fields


def fields_of(item: Any) -> dict[str, Any]:
    """As a feed would have them, after their serializers."""
    return item if type(item) is dict else dict(_serialized_fields(item))
