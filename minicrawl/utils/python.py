"""Small helpers that have no subject of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from minicrawl._components.loading import qualified_name as global_object_name

__all__ = [
    "global_object_name",
    "is_listlike",
    "to_bytes",
    "to_unicode",
    "unique",
    "without_none_values",
]


def to_bytes(text: str | bytes, encoding: str | None = None, errors: str = "strict") -> bytes:
    return text if isinstance(text, bytes) else _checked(text).encode(encoding or "utf-8", errors)


def to_unicode(text: str | bytes, encoding: str | None = None, errors: str = "strict") -> str:
    return text.decode(encoding or "utf-8", errors) if isinstance(text, bytes) else _checked(text)


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected str or bytes, not {type(text).__name__}")
    return text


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
