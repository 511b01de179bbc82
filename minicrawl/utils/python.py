"""Small helpers that have no subject of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from w3lib.util import to_bytes, to_unicode

from minicrawl.loading import qualified_name as global_object_name

__all__ = [
    "global_object_name",
    "is_listlike",
    "to_bytes",
    "to_unicode",
    "unique",
    "without_none_values",
]


def is_listlike(x: Any) -> bool:
    return isinstance(x, Iterable) and not isinstance(x, str | bytes)


def unique(list_: Iterable[Any], key: Callable[[Any], Any] = lambda x: x) -> list[Any]:
    firsts: dict[Any, Any] = {}
    for each in list_:
        firsts.setdefault(key(each), each)
    return list(firsts.values())


def without_none_values(iterable: Any) -> Any:
    if isinstance(iterable, Mapping):
        return {key: value for key, value in iterable.items() if value is not None}
    return type(iterable)(value for value in iterable if value is not None)
