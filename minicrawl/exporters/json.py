"""JSON and JSON Lines."""

from __future__ import annotations

import codecs
import json
from functools import cached_property
from typing import IO, Any

from minicrawl.exporters.base import BaseItemExporter, TextWriter
from minicrawl.exporters.values import ScrapyJSONEncoder


def _escape(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error("minicrawl.jsonescape", _escape)


class _JsonExporter(BaseItemExporter):
    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(dont_fail=True, **kwargs)
        self.file = file
        defaults: dict[str, Any] = {"ensure_ascii": not self.encoding, "allow_nan": False}
        self.encoder = ScrapyJSONEncoder(**(defaults | self._kwargs))

    @cached_property
    def _text(self) -> TextWriter:
        # Made late, since subclasses set the encoding after __init__, or never call it.
        return TextWriter(self.file, self.encoding, "minicrawl.jsonescape")


class JsonLinesItemExporter(_JsonExporter):
    def export_item(self, item: Any) -> None:
        self._text.write(self.encoder.encode(self._as_dict(item)) + "\n")

    def resume_exporting(self, state: Any) -> None:
        self._text.skip_byte_order_mark()


class JsonItemExporter(_JsonExporter):
    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(file, **kwargs)
        self.first_item = True
        if self.indent is not None and self.indent > 0:
            self.encoder.indent = self.indent
            self.encoder.item_separator = self.encoder.item_separator.rstrip()

    def start_exporting(self) -> None:
        self._text.write("[")
        self._beautify_newline()

    def export_item(self, item: Any) -> None:
        text = self.encoder.encode(self._as_dict(item))
        self._add_comma_after_first()
        self._text.write(text)

    def finish_exporting(self) -> None:
        self._beautify_newline()
        self._text.write("]")

    def export_state(self) -> Any:
        return self.first_item

    def resume_exporting(self, state: Any) -> None:
        self._text.skip_byte_order_mark()
        self.first_item = state

    # Subclasses written for Scrapy call these two.

    def _add_comma_after_first(self) -> None:
        if not self.first_item:
            self._text.write("," if self.indent is None else ",\n")
        self.first_item = False

    def _beautify_newline(self) -> None:
        if self.indent is not None:
            self._text.write("\n")
