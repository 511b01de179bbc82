from collections.abc import Iterable
from typing import Any

from minicrawl._components.loading import (
    build_from_crawler,
    load_object,
    walk_modules,
    walk_modules_iter,
)
from minicrawl.spiders._output import is_item

__all__ = ["arg_to_iter", "build_from_crawler", "load_object", "walk_modules", "walk_modules_iter"]


def arg_to_iter(arg: Any) -> Iterable[Any]:
    """Nothing, one value or many, as an iterable. A text or an item is one value."""
    if arg is None:
        return []
    is_one = isinstance(arg, str | bytes) or not isinstance(arg, Iterable) or is_item(arg)
    return [arg] if is_one else arg
