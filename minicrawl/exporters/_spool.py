"""Items that wait as JSON Lines, for a format that must know every column before its first row.

JSON has no dates or decimals. So the spool notes in which columns it has met them, and reads the
text in those columns back as what it was.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import IO, Any

from minicrawl.exporters.values import ScrapyJSONEncoder, plain

Row = dict[str, Any]

MAX_COLUMNS = 16_384  # Excel's limit. Items with more have scraped text for the names of fields.
FINE_DATETIME = "fine datetime"  # with a fraction of a millisecond

_FORMAT = 1
_CHUNK_BYTES = 1 << 20
_JSON_TYPES = frozenset({str, int, float, bool, type(None), list, tuple, dict})
_SURROGATE = re.compile("[\ud800-\udfff]")
_PARSERS: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    FINE_DATETIME: datetime.fromisoformat,
    "time": time.fromisoformat,
    "decimal": Decimal,
}

_as_line = ScrapyJSONEncoder(ensure_ascii=False).encode
_as_json = ScrapyJSONEncoder(ensure_ascii=False, allow_nan=False).encode


def as_text(value: Any) -> str:
    """For a value that its column or cell has no type for: as JSON has it, without quotes."""
    value = plain(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, str | float | Decimal) else _as_json(value)


class Spool:
    def __init__(self, names: Iterable[Any] = ()) -> None:
        self.names: dict[str, None] = dict.fromkeys(map(_name, names))
        self.kinds: dict[str, list[str]] = {}  # of the columns that had more than JSON's types

    def encode(self, row: Row) -> bytes:
        """A row that is refused leaves no trace."""
        line = _line_of(row)
        if not row.keys() <= self.names.keys():
            self._add_names(json.loads(line))
        if not _JSON_TYPES.issuperset(map(type, row.values())):
            for name, value in row.items():
                if kind := _kind_of(plain(value)):
                    kinds = self.kinds.setdefault(name if type(name) is str else _name(name), [])
                    if kind not in kinds:
                        kinds.append(kind)
        return line

    def chunks(self, file: IO[bytes], most: int = 10_000) -> Iterator[list[bytes]]:
        """The lines, a few thousand at a time."""
        file.seek(0)
        while lines := file.readlines(_CHUNK_BYTES):
            for start in range(0, len(lines), most):
                yield lines[start : start + most]

    def decode(self, lines: list[bytes], but: str | None = None) -> list[Row]:
        """A column of the kind ``but`` stays text."""
        rows: list[Row] = json.loads(b"[%s]" % b",".join(lines))
        for name, kinds in self.kinds.items():
            for row in () if but in kinds else rows:
                if type(row.get(name)) is str:
                    row[name] = _parsed(row[name], kinds)
        return rows

    def state(self) -> dict[str, Any]:
        kinds = {name: list(each) for name, each in self.kinds.items()}
        return {"format": _FORMAT, "names": list(self.names), "kinds": kinds}

    def restore(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError("a newer minicrawl has written the job's feed. Upgrade this one")
        self.names = dict.fromkeys(state["names"])
        self.kinds = {name: list(each) for name, each in state["kinds"].items()}

    def _add_names(self, names: Iterable[str]) -> None:
        new = [name for name in names if name not in self.names]
        if len(self.names) + len(new) > MAX_COLUMNS:
            raise ValueError(
                f"with the field {new[-1]!r:.80}, the file would have over {MAX_COLUMNS:,} "
                "columns. Put fields whose names vary into one dict."
            )
        self.names.update(dict.fromkeys(new))


def _line_of(row: Row) -> bytes:
    line = _as_line(row) + "\n"
    try:
        return line.encode()
    except UnicodeEncodeError:  # Half an emoji, which these formats cannot hold, is spelt out.
        return _SURROGATE.sub(lambda half: rf"\\u{ord(half[0]):04x}", line).encode()


def _name(key: Any) -> str:
    """The column of a field, whose key may be a number or an enum."""
    name: str
    [name] = json.loads(_line_of({key: None}))
    return name


def _kind_of(value: Any) -> str | None:
    if isinstance(value, datetime):
        return FINE_DATETIME if value.microsecond % 1000 else "datetime"
    if isinstance(value, date | time):
        return "date" if isinstance(value, date) else "time"
    return "decimal" if isinstance(value, Decimal) else None


def _parsed(text: str, kinds: list[str]) -> Any:
    """Only what would be written as the same text again, so that "007" stays as it is."""
    for kind in kinds:
        with suppress(ValueError, ArithmeticError):
            value = _PARSERS[kind](text)
            if as_text(value) == text and (kind != "decimal" or value.is_finite()):
                return value
    return text
