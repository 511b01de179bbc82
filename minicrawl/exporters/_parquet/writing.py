"""Reads the items twice: to find the type of each column, and to write them."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyarrow.json import ParseOptions, ReadOptions, read_json
from pyarrow.parquet import ParquetFile, ParquetWriter

from minicrawl.exporters._parquet.shapes import Shape
from minicrawl.exporters._spool import Row, Spool, as_text

logger = logging.getLogger("minicrawl.exporters")

_POOL = pa.system_memory_pool()  # The default one keeps twice what is in use.
_GROUP_BYTES = 8 << 20
_BATCH_CELLS = 200_000
_BATCH_ROWS = 10_000
_BATCH_BYTES = 2 << 20
_READ_AS_BYTES = ("INTERVAL", "ENUM", "BSON")  # pyarrow cannot write these types.


def open_table(file: IO[bytes]) -> Any:
    try:
        # Spark's timestamps have microseconds. As nanoseconds, those after 2262 would wrap round.
        table = ParquetFile(
            file, pre_buffer=False, buffer_size=1 << 16, coerce_int96_timestamp_unit="us"
        )
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is not a whole Parquet file ({str(error).rstrip('.')})") from error
    names = table.schema_arrow.names
    if len(set(names)) < len(names):
        raise ValueError(f"its columns, {names}, repeat a name")
    for column in table.schema:
        if column.converted_type in _READ_AS_BYTES:
            raise ValueError(
                f"its column {column.path!r} would lose its type, {column.converted_type}"
            )
    return table


def batches_of(table: Any, columns: list[str] | None = None) -> Iterator[Any]:
    """Of about one size in memory, whether a row is a number or a whole page."""
    for number in range(table.num_row_groups):
        group = table.metadata.row_group(number)
        by_bytes = _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size)
        rows = max(1, min(by_bytes, _BATCH_CELLS // max(1, group.num_columns), _BATCH_ROWS))
        yield from table.iter_batches(rows, [number], columns, use_threads=False)


def write_table(spool: Spool, items: IO[bytes], old_file: IO[bytes] | None, path: Path) -> None:
    old = None if old_file is None else open_table(old_file)
    types = _find_types(spool, items, old)
    as_texts = [name for name, kind in types.items() if kind is None]
    if as_texts:
        logger.info("No one type holds all the values of %.300s, so they are text", as_texts)
    schema = _schema(types, pa.schema([]) if old is None else old.schema_arrow)
    # Only then is each type one of JSON's, which pyarrow's own parser reads exactly.
    is_json = old is None and not (as_texts or spool.kinds)
    old_columns = (_from_old(batch, types) for batch in (batches_of(old) if old else ()))
    new_columns = (
        (is_json and _parse(lines, schema)) or _from_rows(spool.decode(lines), types)
        for lines in _chunks(spool, items, len(types))
    )
    with ParquetWriter(path, schema, memory_pool=_POOL) as writer:
        group: list[Any] = []
        size = 0
        for columns in chain(old_columns, new_columns):
            group.append(pa.record_batch(columns, schema=schema))
            size += group[-1].nbytes
            if size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
                size = 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _find_types(spool: Spool, items: IO[bytes], old: Any) -> dict[str, Any]:
    """An old column keeps its type if the new values fit it. None stands for text."""
    old_types = {} if old is None else {each.name: _roomy(each.type) for each in old.schema_arrow}
    shapes = {name: Shape() for name in spool.names}
    kept = dict(old_types)
    for rows in map(spool.decode, _chunks(spool, items, len(shapes))):
        for name in set().union(*rows):
            values = [row.get(name) for row in rows]
            shapes[name].add(values)
            if name in kept and not _fit(values, kept[name]):
                del kept[name]
    widened = [name for name in old_types if name not in kept]
    for batch in batches_of(old, widened) if widened else ():
        for name in widened:
            shapes[name].add(batch.column(name).to_pylist())
    return {
        name: kept[name] if name in kept else shapes[name].arrow_type()
        for name in chain(old_types, shapes)
    }


def _schema(types: dict[str, Any], old: Any) -> Any:
    """What the program that wrote the old file has noted there stays, as far as it is true."""
    fields = {name: pa.field(name, _or_text(kind)) for name, kind in types.items()}
    kept = [each for each in old if _roomy(each.type) == fields[each.name].type]
    for each in kept:
        fields[each.name] = fields[each.name].with_metadata(each.metadata or {})
    return pa.schema(fields.values(), old.metadata if len(kept) == len(old) else None)


def _roomy(kind: Any) -> Any:
    """pandas numbers categories with 8 bits. With more than fit, the file could not be read."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_roomy(each.type)) for each in kind])
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_roomy(kind.value_type)))
    return kind


def _fit(values: list[Any], kind: Any) -> bool:
    try:
        stored = pa.array(values, kind).to_pylist()
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return False
    if pa.types.is_timestamp(kind):  # Where pandas is installed, they come back as its class.
        return bool(stored == values)
    # True equals 1, but is not of its shape.
    return stored == values and Shape().add(values).add(stored).arrow_type() is not None


def _chunks(spool: Spool, items: IO[bytes], width: int) -> Iterator[list[bytes]]:
    """A row takes room in every column, even if it has one field."""
    return spool.chunks(items, max(1, min(_BATCH_CELLS // max(1, width), _BATCH_ROWS)))


def _parse(lines: list[bytes], schema: Any) -> list[Any] | None:
    """Quicker than ``pa.array``, which also imports pandas wherever that is installed."""
    data = b"".join(lines)
    options = ReadOptions(use_threads=False, block_size=len(data)), ParseOptions(schema)
    try:
        [batch] = read_json(pa.BufferReader(data), *options, memory_pool=_POOL).to_batches()
    except (pa.ArrowException, ValueError):
        return None  # NaN, or a name twice in one row, as of the keys 1 and "1"
    return list(batch.columns)


def _from_rows(rows: list[Row], types: dict[str, Any]) -> list[Any]:
    return [_array([row.get(name) for row in rows], kind) for name, kind in types.items()]


def _from_old(batch: Any, types: dict[str, Any]) -> list[Any]:
    found = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = []
    for name, kind in types.items():
        if name not in found:
            columns.append(pa.nulls(len(batch), _or_text(kind)))
        elif kind is not None and _roomy(found[name].type) == kind:
            columns.append(found[name].cast(kind))
        else:
            columns.append(_array(found[name].to_pylist(), kind))
    return columns


def _array(values: list[Any], kind: Any) -> Any:
    if kind is None:
        values = [None if each is None else as_text(each) for each in values]
        kind = pa.string()
    if values.count(None) == len(values):
        # Not every type of an old file can be built from values.
        return pa.nulls(len(values), kind)
    return pa.array(values, kind, memory_pool=_POOL)


def _or_text(kind: Any) -> Any:
    return pa.string() if kind is None else kind
