"""HTTP headers: found in any case, and sent in the case that they were written in."""

# The methods are those that Scrapy code calls, which differ from a dict's.
# mypy: disable-error-code="override"

from __future__ import annotations

from collections import UserDict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

__all__ = ["Headers"]

_get = dict.get
_set = dict.__setitem__


@lru_cache(512)
def _key_and_spelling(name: str | bytes, encoding: str = "utf-8") -> tuple[bytes, bytes | None]:
    """The key for a name, and the name's bytes if they differ from it."""
    written = _to_bytes(name, encoding)
    key = written.title()
    return key, None if written == key else written


def _to_bytes(value: Any, encoding: str) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, (str, int)):
        return str(value).encode(encoding) if isinstance(value, int) else value.encode(encoding)
    raise TypeError(f"A header must be str, bytes or int, not {type(value).__name__}")


class Headers(dict[bytes, Any]):
    """Maps each name to a list of values, all bytes. Indexing and ``get`` give the last value."""

    encoding = "utf-8"
    _spellings: dict[bytes, bytes] | None = None

    def __init__(self, seq: Any = None, encoding: str = "utf-8") -> None:
        if encoding != "utf-8":
            self.encoding = encoding
        if seq:
            self.update(seq)

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[bytes, bytes]]) -> Headers:
        """Build headers from the lines of a message."""
        grouped: dict[bytes, list[bytes]] = {}
        spellings = {}
        for name, value in pairs:
            key = name.title()
            if key in grouped:
                grouped[key].append(value)
            else:
                grouped[key] = [value]
                if key != name:
                    spellings[key] = name
        headers = cls.__new__(cls)
        dict.update(headers, grouped)
        if spellings:
            headers._spellings = spellings
        return headers

    def to_pairs(self) -> list[tuple[bytes, bytes]]:
        """One name and value for each line of a message, in the case and order given."""
        named = self._as_written() if self._spellings else dict.items(self)
        return [(name, value) for name, values in named for value in values]

    def _as_written(self) -> list[tuple[bytes, list[bytes]]]:
        spellings = self._spellings or {}
        return [(spellings.get(key, key), values) for key, values in dict.items(self)]

    def to_lists(self) -> dict[bytes, list[bytes]]:
        """A plain dict, with names as they were written."""
        return {name: list(values) for name, values in self._as_written()}

    def normkey(self, key: str | bytes) -> bytes:
        return _key_and_spelling(key, self.encoding)[0]

    def normvalue(self, value: Any) -> list[bytes]:
        if type(value) is bytes:
            return [value]
        if value is None:
            return []
        if isinstance(value, (str, bytes)) or not hasattr(value, "__iter__"):
            return [_to_bytes(value, self.encoding)]
        return [_to_bytes(each, self.encoding) for each in value]

    def _spell(self, key: bytes, spelling: bytes | None) -> None:
        if spelling:
            if self._spellings is None:
                self._spellings = {}
            self._spellings[key] = spelling
        elif self._spellings:
            self._spellings.pop(key, None)

    def __getitem__(self, key: str | bytes) -> Any:
        values = dict.__getitem__(self, self.normkey(key))
        return values[-1] if values else None

    def __setitem__(self, key: str | bytes, value: Any) -> None:
        key, spelling = _key_and_spelling(key, self.encoding)
        _set(self, key, [value] if type(value) is bytes else self.normvalue(value))
        if spelling or self._spellings:
            self._spell(key, spelling)

    def __delitem__(self, key: str | bytes) -> None:
        dict.__delitem__(self, self.normkey(key))

    def __contains__(self, key: Any) -> bool:
        return _get(self, _key_and_spelling(key, self.encoding)[0]) is not None

    has_key = __contains__

    def get(self, key: str | bytes, def_val: Any = None) -> Any:
        values = _get(self, _key_and_spelling(key, self.encoding)[0])
        if values is None:
            if def_val is None:
                return None
            values = self.normvalue(def_val)
        return values[-1] if values else None

    def getlist(self, key: str | bytes, def_val: Any = None) -> list[bytes]:
        values: list[bytes] | None = _get(self, _key_and_spelling(key, self.encoding)[0])
        return self.normvalue(def_val) if values is None else values

    def setdefault(self, key: str | bytes, def_val: Any = None) -> Any:
        key, spelling = _key_and_spelling(key, self.encoding)
        values = _get(self, key)
        if values is None:
            values = [def_val] if type(def_val) is bytes else self.normvalue(def_val)
            _set(self, key, values)
            if spelling or self._spellings:
                self._spell(key, spelling)
        return values

    def setlist(self, key: str | bytes, list_: Iterable[Any]) -> None:
        self[key] = list_

    def setlistdefault(self, key: str | bytes, default_list: Iterable[Any] = ()) -> Any:
        return self.setdefault(key, default_list)

    def appendlist(self, key: str | bytes, value: Any) -> None:
        self.setdefault(key).extend(self.normvalue(value))

    def pop(self, key: str | bytes, *default: Any) -> Any:
        return dict.pop(self, _key_and_spelling(key, self.encoding)[0], *default)

    def update(self, seq: Any) -> None:
        """Replace the headers that *seq* names. A name that it repeats keeps every value."""
        if isinstance(seq, Headers):
            seq = seq._as_written()
        elif isinstance(seq, Mapping):
            seq = seq.items()
        replaced = set()
        for name, value in seq:
            key = self.normkey(name)
            if key in replaced:
                self.appendlist(key, value)
            else:
                replaced.add(key)
                self[name] = value

    @classmethod
    def fromkeys(cls, keys: Iterable[Any], value: Any = None) -> Headers:
        return cls((key, value) for key in keys)

    def items(self) -> list[tuple[bytes, list[bytes]]]:
        return list(dict.items(self))

    def values(self) -> list[bytes | None]:
        return [self[key] for key in self]

    def to_string(self) -> bytes:
        return b"\r\n".join(b"%b: %b" % (name.title(), value) for name, value in self.to_pairs())

    def to_tuple_list(self) -> list[tuple[str, str]]:
        return [
            (self._decode(name.title()), self._decode(value)) for name, value in self.to_pairs()
        ]

    def to_unicode_dict(self) -> _TextHeaders:
        """The headers as text, with the values of each name joined by commas."""
        return _TextHeaders(
            (self._decode(name), self._decode(b",".join(values))) for name, values in self.items()
        )

    def _decode(self, data: bytes) -> str:
        return data.decode(self.encoding, "replace")

    def copy(self) -> Headers:
        twin = type(self)(None, self.encoding)
        for key, values in dict.items(self):
            _set(twin, key, values[:])
        if self._spellings:
            twin._spellings = self._spellings.copy()
        return twin

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.to_lists(), self.encoding)


class _TextHeaders(UserDict[str, str]):
    def __getitem__(self, key: str) -> str:
        return self.data[key.title()]

    def __setitem__(self, key: str, value: str) -> None:
        self.data[key.title()] = value

    def __delitem__(self, key: str) -> None:
        del self.data[key.title()]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key.title() in self.data
