"""CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import codecs
import csv
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import IO, Any

from minicrawl.exporters.base import BaseItemExporter, TextWriter, field_names
from minicrawl.exporters.values import (
    SCALARS,
    ScrapyJSONEncoder,
    adapt,
    as_list,
    as_mapping,
    plain,
)

logger = logging.getLogger(__name__)

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@]\s*\S")
_NUMBER = re.compile(r"\s*[-+][.,]?\d[\d.,]*([eE][-+]?\d+)?%?\s*")


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def unescaped(cell: str) -> str:
    """A cell's text without the quote that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


class _CellEncoder(ScrapyJSONEncoder):
    def default(self, o: Any) -> Any:
        try:
            return super().default(o)
        except TypeError:
            return list(o) if isinstance(o, Iterator) else str(o)


_as_json = _CellEncoder(ensure_ascii=False, allow_nan=False).encode


class CsvItemExporter(BaseItemExporter):
    """Other keyword arguments go to ``csv.writer``."""

    # Set by a feed, which can correct the header afterwards; a plain file cannot.
    adds_columns = False

    def __init__(
        self,
        file: IO[bytes],
        include_headers_line: bool = True,
        join_multivalued: str = ",",
        errors: str | None = None,
        *,
        escape_formulas: bool = True,
        bom: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(dont_fail=True, **kwargs)
        self.encoding = self.encoding or "utf-8"
        if bom and not codecs.lookup(self.encoding).name.startswith("utf-8"):
            raise ValueError(f"the bom option is for UTF-8, not {self.encoding}")
        self.include_headers_line = include_headers_line
        self.escape_formulas = escape_formulas
        self.bom = bom
        # All that Unicode's own encodings refuse is half an emoji, which JSON APIs do send.
        is_unicode = codecs.lookup(self.encoding).name.startswith("utf-")
        self._errors = errors or ("backslashreplace" if is_unicode else "strict")
        self.stream = TextWriter(file, "utf-8-sig" if bom else self.encoding, self._errors)
        self.csv_writer = csv.writer(self.stream, **self._kwargs)
        self.has_late_columns = False
        self._join_multivalued = join_multivalued
        self._headers_not_written = True
        self._known_fields: set[str] | None = None  # None when the user chose the columns.

    @property
    def header(self) -> list[str]:
        fields = self.fields_to_export or ()
        names = fields.values() if isinstance(fields, Mapping) else fields
        return [self._cell(str(plain(name))) for name in names]

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field["serializer"](value) if "serializer" in field else self._join_if_needed(value)

    def export_item(self, item: Any) -> None:
        if self._headers_not_written:
            self._write_headers_and_set_fields_to_export(item)
            self._headers_not_written = False
        if self._known_fields is not None:
            self._note_new_fields(item, self._known_fields)
        fields = self._get_serialized_fields(item, default_value="", include_empty=True)
        self.csv_writer.writerow(self._build_row(value for _, value in fields))

    def finish_exporting(self) -> None:
        if self._headers_not_written and self.fields_to_export and self.include_headers_line:
            self.csv_writer.writerow(self.header)

    def export_state(self) -> Any:
        found = None if self._known_fields is None else list(self.fields_to_export)
        return [self._headers_not_written, self.has_late_columns, found]

    def resume_exporting(self, state: Any) -> None:
        self.stream.skip_byte_order_mark()
        self._headers_not_written, self.has_late_columns, found = state
        if found is not None:
            self.fields_to_export, self._known_fields = list(found), set(found)

    def _write_headers_and_set_fields_to_export(self, item: Any) -> None:
        if not self.fields_to_export:
            self.fields_to_export = self._writable(list(field_names(item)))
            self._known_fields = set(self.fields_to_export)
        if self.include_headers_line:
            self.csv_writer.writerow(self.header)

    def _build_row(self, values: Iterable[Any]) -> Iterable[Any]:
        return [self._cell(value) for value in values]

    def _note_new_fields(self, item: Any, known: set[str]) -> None:
        names = item if type(item) is dict else adapt(item)
        if known.issuperset(names):
            return
        new = self._writable([name for name in names if name not in known])
        known.update(new)
        if self.adds_columns:
            self.fields_to_export += new
            self.has_late_columns = True
        else:
            logger.warning(
                "The CSV header is written already, so these fields are left out: %s. "
                "Name every column in fields_to_export.",
                ", ".join(map(str, new)),
            )

    def _writable(self, names: list[Any]) -> list[Any]:
        """A column that the header cannot hold must fail its one item, not the whole file."""
        for name in names:
            if not isinstance(name, (*SCALARS, Enum)):
                raise TypeError(f"a CSV column cannot be named {name!r}; use text")
            str(name).encode(self.encoding or "utf-8", self._errors)
        return names

    def _join_if_needed(self, value: Any) -> Any:
        """Join a list of words, unless splitting it again would give another list."""
        separator = self._join_multivalued
        if not isinstance(value, list | tuple):
            return value
        words: list[Any] = [each if isinstance(each, bytes) else plain(each) for each in value]
        if all(
            isinstance(each, str) and each and not (separator and separator in each)
            for each in words
        ):
            return separator.join(words)
        return value

    def _cell(self, value: Any) -> Any:
        if type(value) is not str:
            value = plain(value)
        if not isinstance(value, str):
            if isinstance(value, SCALARS):
                return value
            if (fields := as_mapping(value)) is not None:
                return _as_json(fields)
            if (members := as_list(value)) is not None:
                return _as_json(members)
            if not _is_formula(str(value)):
                return value  # The writer's QUOTE_NONNUMERIC must still see a Decimal.
            value = str(value)
        if self.escape_formulas and _is_formula(value):
            return "'" + value
        return value


class TsvItemExporter(CsvItemExporter):
    """Tabs between the cells. One that holds a tab, a quote or a line break is quoted."""

    def __init__(self, file: IO[bytes], *args: Any, delimiter: str = "\t", **kwargs: Any) -> None:
        super().__init__(file, *args, delimiter=delimiter, **kwargs)
