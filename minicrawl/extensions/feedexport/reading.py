"""Reads a feed of any of our formats back, as a stream of dicts.

CSV, TSV and XML give text. The other formats give values of the types that they hold.
"""

from __future__ import annotations

import csv
import io
import json
import marshal
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import tee
from os import PathLike
from pathlib import Path
from typing import IO, Any

from lxml import etree
from w3lib.encoding import read_bom

from minicrawl._components.loading import load_object
from minicrawl._parsing.records import csv_table
from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters._arrays import JsonArray
from minicrawl.exporters._extras import require
from minicrawl.exporters.csv import unescaped
from minicrawl.extensions.feedexport.naming import COMPRESSIONS, split_name
from minicrawl.extensions.feedexport.unpickling import ValueUnpickler

Items = Iterator[dict[str, Any]]

_BATCH_ROWS = 1000
_TOP_BYTES = 65_536


class UnreadableFeed(ConfigurationError):
    """The message names the file and the cause."""


def read_feed(
    path: str | PathLike[str], format: str | None = None, encoding: str | None = None
) -> Items:
    """The name says the format, unless that is given. Text is UTF-8, or has a byte order mark."""
    named, compression = split_name(str(path))
    reader = _READERS.get(format or named)
    if reader is None:
        raise UnreadableFeed(
            f"Cannot tell the format of {path}. It must be one of {', '.join(sorted(_READERS))}."
        )
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(Path(path).open("rb"))
            if compression:
                file = stack.enter_context(load_object(COMPRESSIONS[compression]).read_back(file))
            yield from reader(file, encoding)
    except ConfigurationError:
        raise
    except UnicodeError as error:
        raise UnreadableFeed(
            f"Cannot read {path}: it is not {encoding or 'UTF-8'} text ({error}). Save it as UTF-8."
        ) from None
    except Exception as error:  # Each library has errors of its own.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise UnreadableFeed(f"Cannot read {path}: {str(cause).rstrip('.')}.") from None


def _text(file: IO[bytes], encoding: str | None, newline: str | None = None) -> IO[str]:
    marked, mark = read_bom(file.read(4))
    file.seek(len(mark or b""))
    return io.TextIOWrapper(file, marked or encoding or "utf-8", newline=newline)


def _read_lines(file: IO[bytes], encoding: str | None) -> Items:
    with _text(file, encoding) as text:
        for number, line in enumerate(text, 1):
            if line.isspace():
                continue
            try:
                item = json.loads(line.lstrip("\ufeff"))  # Joined files keep their marks.
            except ValueError:
                item = None
            if not isinstance(item, dict):
                raise ValueError(f"line {number} is not a whole JSON object")
            yield item


def _read_array(file: IO[bytes], encoding: str | None) -> Items:
    with _text(file, encoding) as text:
        for number, item in enumerate(JsonArray(text), 1):
            if not isinstance(item, dict):
                raise ValueError(f"member {number} of the array is not an object")
            yield item


def _read_csv(file: IO[bytes], encoding: str | None, delimiter: str | None = None) -> Items:
    csv.field_size_limit(2**31 - 1)  # A cell may hold a whole page.
    with _text(file, encoding, newline="") as text:
        lines, preview = tee(text)
        reader = csv_table(lines, preview, "the CSV file", delimiter, strict=True)
        del preview  # Or every line would be kept for it.
        rows = ([unescaped(cell) for cell in row] for row in reader if "".join(row).strip())
        try:
            header = next(rows, [])
            names = _checked(header)
            for row in rows:
                if not _repeats(header, row):
                    yield _named(names, row, "", f"line {reader.line_num}")
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num} is not CSV ({error})") from error


def _repeats(header: list[str], row: list[str]) -> bool:
    """Joined files keep their headers, and their marks. A lone cell may be a value."""
    return len(row) > 1 and row[-1] == header[-1] and [row[0].lstrip("\ufeff"), *row[1:]] == header


def _read_tsv(file: IO[bytes], encoding: str | None) -> Items:
    """A spreadsheet may have saved it as CSV, under its old name."""
    top = file.read(_TOP_BYTES)
    file.seek(0)
    is_csv = b"\t" not in top and re.match(rb"[^\n]*[,;]", top)
    return _read_csv(file, encoding, None if is_csv else "\t")


def _read_xml(file: IO[bytes], encoding: str | None) -> Items:
    parts = etree.iterparse(file, resolve_entities=False, huge_tree=True, remove_comments=True)
    for _, element in parts:
        root = element.getparent()
        if root is not None and root.getparent() is None:
            if not len(element) and (element.text or "").strip():
                raise ValueError(f"the item in line {element.sourceline} has no fields")
            yield _xml_fields(element)
            element.clear()
            while element.getprevious() is not None:
                del root[0]


def _xml_fields(element: Any) -> dict[str, Any]:
    fields: dict[str, list[Any]] = {}
    for child in element.iterchildren("*"):
        fields.setdefault(child.get("name", child.tag), []).append(_xml_value(child))
    return {name: values if values[1:] else values[0] for name, values in fields.items()}


def _xml_value(element: Any) -> Any:
    children = list(element.iterchildren("*"))
    if not children:
        return element.text or ""
    if all(child.tag == "value" for child in children):
        return [_xml_value(child) for child in children]
    return _xml_fields(element)


def _read_parquet(file: IO[bytes], encoding: str | None) -> Items:
    require("parquet")
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(file, pre_buffer=False)
    for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
        yield from batch.to_pylist()


def _read_excel(file: IO[bytes], encoding: str | None) -> Items:
    from minicrawl.exporters._excel.reading import open_book

    with open_book(file) as book:
        if book.other_tables:
            raise ValueError(
                f"it has several tables, on the sheets {book.name!r} and "
                f"{book.other_tables[0]!r}. Save the one with the items as a file of its own"
            )
        for sheet in book.sheets:
            _, header, rows = book.table(sheet)
            names = _checked(header)
            for row in rows:
                values = [book.value(cell) for cell in row]
                yield _named(names, values, None, f"a row of the sheet {sheet.title!r}")


def _read_pickle(file: IO[bytes], encoding: str | None) -> Items:
    return _one_after_another(file, lambda file: ValueUnpickler(file).load())


def _read_marshal(file: IO[bytes], encoding: str | None) -> Items:
    return _one_after_another(file, marshal.load)


def _one_after_another(file: Any, load: Callable[[Any], Any]) -> Items:
    number = 0
    while file.peek(1):
        number += 1
        try:
            item = load(file)
        except EOFError:
            raise ValueError(f"it breaks off in item {number}") from None
        if not isinstance(item, dict):
            raise ValueError(f"item {number} is not a dict")
        yield item


def _checked(header: list[str]) -> list[str]:
    names = [name.strip() for name in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(f"{count} columns are called {name!r}. Give each a name of its own")
    return names


def _named(names: list[str], row: Iterable[Any], empty: Any, place: str) -> dict[str, Any]:
    """A first column without a name is how data frames save their index."""
    item = dict.fromkeys(filter(None, names), empty)
    for number, value in enumerate(row):
        if number < len(names) and names[number]:
            item[names[number]] = value
        elif number and value is not None and str(value).strip():
            raise ValueError(
                f"{place} has {value!r:.60} in column {number + 1}, which has no name. "
                "Begin the table with one row that names every column"
            )
    return item


_READERS: dict[str, Callable[[IO[bytes], str | None], Items]] = {
    **dict.fromkeys(("jsonlines", "jsonl", "jl", "ndjson"), _read_lines),
    "json": _read_array,
    "csv": _read_csv,
    "tsv": _read_tsv,
    "xml": _read_xml,
    "parquet": _read_parquet,
    "xlsx": _read_excel,
    "pickle": _read_pickle,
    "marshal": _read_marshal,
}
