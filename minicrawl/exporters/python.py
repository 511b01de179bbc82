"""Python's own formats."""

from __future__ import annotations

import json
import marshal
from collections.abc import Mapping
from typing import IO, Any

from minicrawl.exporters.base import BaseItemExporter
from minicrawl.exporters.values import (
    SCALARS,
    ScrapyJSONEncoder,
    adapt,
    as_list,
    as_mapping,
    bytes_as_text,
)

_MARSHALLED = frozenset({*SCALARS, bool, complex, bytes, bytearray, memoryview})
_as_json = ScrapyJSONEncoder().encode


class PythonItemExporter(BaseItemExporter):
    """Returns each item as nested dicts and lists, for a serialisation library to write."""

    def _configure(self, options: dict[str, Any], dont_fail: bool = False) -> None:
        super()._configure(options, dont_fail)
        self.encoding = self.encoding or "utf-8"

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field.get("serializer", self._serialize_value)(value)

    def export_item(self, item: Any) -> dict[str, Any]:
        return dict(self._get_serialized_fields(item))

    def _serialize_value(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return bytes_as_text(value, self.encoding or "utf-8")
        if (fields := as_mapping(value)) is not None:
            meta = adapt(value).get_field_meta if hasattr(value, "fields") else lambda name: {}
            return {key: self.serialize_field(meta(key), key, each) for key, each in fields.items()}
        members = as_list(value)
        return value if members is None else [self._serialize_value(each) for each in members]


class _FileExporter(BaseItemExporter):
    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.file = file


class PprintItemExporter(_FileExporter):
    def export_item(self, item: Any) -> None:
        from pprint import pformat

        self.file.write(f"{pformat(self._as_dict(item))}\n".encode())


class MarshalItemExporter(_FileExporter):
    def export_item(self, item: Any) -> None:
        self.file.write(marshal.dumps(_for_marshal(self._as_dict(item))))


def _for_marshal(value: Any) -> Any:
    """It knows only the built-in types, and writes NumPy's as their raw bytes."""
    kind = type(value)
    if kind in _MARSHALLED:
        return value
    if kind is dict:
        return {_for_marshal(key): _for_marshal(each) for key, each in value.items()}
    if kind in (list, tuple, set, frozenset):
        return kind(map(_for_marshal, value))
    return json.loads(_as_json(value))


class PickleItemExporter(_FileExporter):
    def __init__(self, file: IO[bytes], protocol: int = 4, **kwargs: Any) -> None:
        super().__init__(file, **kwargs)
        self.protocol = protocol

    def export_item(self, item: Any) -> None:
        import pickle

        self.file.write(pickle.dumps(self._as_dict(item), self.protocol))
