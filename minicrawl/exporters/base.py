"""What all exporters share: choosing fields, and passing them through their serializers."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Mapping
from typing import IO, Any

from minicrawl.exporters.values import adapt


class BaseItemExporter:
    # Whether what it writes may follow what another run wrote. With None, a feed finds out.
    can_append: bool | None = None

    def __init__(self, *, dont_fail: bool = False, **kwargs: Any) -> None:
        self._kwargs = kwargs
        self._configure(kwargs, dont_fail=dont_fail)

    def _configure(self, options: dict[str, Any], dont_fail: bool = False) -> None:
        """Take the common options out of ``options``, which leaves those of the format."""
        self.fields_to_export: Any = options.pop("fields_to_export", None)
        self.export_empty_fields: bool = options.pop("export_empty_fields", False)
        self.indent: int | None = options.pop("indent", None)
        self.encoding: str | None = options.pop("encoding", None)
        if options and not dont_fail:
            raise TypeError(f"{type(self).__name__} has no option {', '.join(options)}")

    def start_exporting(self) -> None:
        """Write what comes before the first item."""

    def export_item(self, item: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define export_item()")

    def finish_exporting(self) -> None:
        """Write what comes after the last item."""

    def export_state(self) -> Any:
        """What ``resume_exporting`` needs to go on from here, as values that JSON can hold."""

    def resume_exporting(self, state: Any) -> None:
        """Called in place of ``start_exporting`` when a job continues a file."""

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field["serializer"](value) if "serializer" in field else value

    def get_serialized_fields(
        self, item: Any, default_value: Any = None, include_empty: bool | None = None
    ) -> Iterable[tuple[str, Any]]:
        """The name and value of each field to export."""
        if include_empty is None:
            include_empty = self.export_empty_fields
        is_dict = type(item) is dict
        values = item if is_dict else adapt(item)
        chosen = self.fields_to_export
        if chosen is None:
            chosen = item if is_dict else dict.fromkeys([*values.field_names(), *values])
        renamed = self.fields_to_export if isinstance(self.fields_to_export, Mapping) else {}
        for name in chosen:
            title = renamed.get(name, name)
            if name in values:
                field = {} if is_dict else _field_meta(values, name)
                yield title, self.serialize_field(field, title, values[name])
            elif include_empty:
                yield title, default_value

    def _get_serialized_fields(self, *args: Any, **kwargs: Any) -> Iterable[tuple[str, Any]]:
        return self.get_serialized_fields(*args, **kwargs)

    def _as_dict(self, item: Any) -> dict[str, Any]:
        cls = type(self)
        if (
            type(item) is dict
            and self.fields_to_export is None
            and cls.serialize_field is BaseItemExporter.serialize_field
            and cls.get_serialized_fields is BaseItemExporter.get_serialized_fields
            and cls._get_serialized_fields is BaseItemExporter._get_serialized_fields
        ):
            return item
        return dict(self._get_serialized_fields(item))


def field_names(item: Any) -> Iterable[str]:
    """Every field that an item declares, whether it has a value or not."""
    names: Iterable[str] = item if type(item) is dict else adapt(item).field_names()
    return names


class TextWriter:
    """Writes text to a binary file. Unlike a TextIOWrapper, it never buffers or closes the file."""

    def __init__(self, file: IO[bytes], encoding: str | None, errors: str) -> None:
        self._file = file
        self._errors = errors
        self._is_utf8 = encoding in (None, "utf-8")
        self._encoder = codecs.getincrementalencoder(encoding or "utf-8")(errors)

    def write(self, text: str) -> None:
        if self._is_utf8:
            self._file.write(text.encode("utf-8", self._errors))
        else:
            self._file.write(self._encoder.encode(text))

    def flush(self) -> None:
        self._file.flush()

    def skip_byte_order_mark(self) -> None:
        self._encoder.encode("")


def _field_meta(adapter: Any, name: str) -> Any:
    try:
        return adapter.get_field_meta(name)
    except AttributeError:  # itemadapter before 0.11 reads a Pydantic 2 model as one of Pydantic 1.
        return {}
