"""Finding leaks. The garbage collector is asked, so a crawl pays nothing until these are called."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

from minicrawl import Item, Request, Selector, Spider
from minicrawl.exceptions import NotSupported
from minicrawl.http import Response

__all__ = ["format_live_refs", "get_oldest", "iter_all", "object_ref", "print_live_refs"]

_births = count()


class object_ref:
    """Subclass this to have your own objects counted, and their order of birth known."""

    __slots__ = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__new__(cls)
        getattr(instance, "__dict__", {})["_birth"] = next(_births)
        return instance


def _live() -> list[Any]:
    kinds = (object_ref, Request, Response, Item, Selector, Spider)
    return [each for each in gc.get_objects() if issubclass(type(each), kinds)]


def iter_all(class_name: str) -> Iterator[Any]:
    return (each for each in _live() if type(each).__name__ == class_name)


def get_oldest(class_name: str) -> Any:
    try:
        return min(iter_all(class_name), key=lambda each: each._birth, default=None)
    except AttributeError:
        raise NotSupported(f"The age of a {class_name} is not kept. Use iter_all().") from None


def format_live_refs(ignore: Any = ()) -> str:
    counts = Counter(type(each).__name__ for each in _live() if not isinstance(each, ignore))
    return "".join(f"{name:<30}{number:>8}\n" for name, number in sorted(counts.items()))


def print_live_refs(ignore: Any = ()) -> None:
    print(format_live_refs(ignore))
