from __future__ import annotations

from collections import OrderedDict
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self
from weakref import WeakKeyDictionary

from minicrawl.utils.datatypes import CaseInsensitiveDict


class CaselessDict(dict[Any, Any]):
    """Keeps its keys in lower case. A subclass may change ``normkey`` and ``normvalue``."""

    def __init__(self, seq: Any = None) -> None:
        self.update(seq or ())

    def normkey(self, key: Any) -> Any:
        return key.lower()

    def normvalue(self, value: Any) -> Any:
        return value

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.normkey(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(self.normkey(key), self.normvalue(value))

    def __delitem__(self, key: Any) -> None:
        super().__delitem__(self.normkey(key))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self.normkey(key))

    def has_key(self, key: Any) -> bool:
        return key in self

    def get(self, key: Any, def_val: Any = None) -> Any:
        return self[key] if self.has_key(key) else self.normvalue(def_val)

    def setdefault(self, key: Any, def_val: Any = None) -> Any:
        if key not in self:
            self[key] = def_val
        return self[key]

    def pop(self, key: Any, *args: Any) -> Any:
        return super().pop(self.normkey(key), *args)

    def update(self, seq: Any) -> None:  # type: ignore[override]
        for key, value in seq.items() if isinstance(seq, Mapping) else seq:
            self[key] = value

    def copy(self) -> Self:
        return type(self)(self)

    @classmethod
    def fromkeys(cls, keys: Iterable[Any], value: Any = None) -> Self:
        return cls(dict.fromkeys(keys, value))


class LocalCache(OrderedDict[Any, Any]):
    """Holds at most ``limit`` keys, and forgets the oldest first."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.limit = limit

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        while self.limit is not None and len(self) > self.limit:
            self.popitem(last=False)


class LocalWeakReferencedCache(WeakKeyDictionary[Any, Any]):
    """Also forgets a key that dies. A missing key reads as None."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.limit = limit

    def __setitem__(self, key: Any, value: Any) -> None:
        with suppress(TypeError):  # Such a key cannot be held weakly, so it is not cached.
            super().__setitem__(key, value)
        while self.limit is not None and len(self) > self.limit:
            del self[next(iter(self))]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if key in self else None


class SequenceExclude:
    """Contains all that a sequence does not."""

    def __init__(self, seq: Container[Any]) -> None:
        self.seq = seq

    def __contains__(self, item: Any) -> bool:
        return item not in self.seq
