from __future__ import annotations

import gc
import inspect
import re
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

from parsel.utils import flatten, iflatten

from minicrawl._async.coroutines import as_async
from minicrawl._components.loading import qualified_name
from minicrawl.utils.python import is_listlike, to_bytes, to_unicode, unique, without_none_values

to_native_str = to_unicode

_END = object()
_CONTROL_CODE = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]")


def global_object_name(obj: Any) -> str:
    return qualified_name(obj)


def garbage_collect() -> None:
    gc.collect()


def binary_is_text(data: bytes) -> bool:
    return not _CONTROL_CODE.search(data)


def re_rsearch(pattern: Any, text: str, chunk_size: int = 1024) -> tuple[int, int] | None:
    """The span of the last match. The text is read from its end, in steps of so many KiB."""
    step = chunk_size * 1024
    for start in (*range(len(text) - step, 0, -step), 0):
        if matches := list(re.compile(pattern).finditer(text, start)):
            return matches[-1].span()
    return None


def memoizemethod_noargs(method: Callable[..., Any]) -> Callable[..., Any]:
    """Call a method once for each object, and keep no object alive by that."""
    results: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    @wraps(method)
    def remembered(owner: Any, *args: Any, **kwargs: Any) -> Any:
        if (result := results.get(owner, _END)) is _END:
            result = results[owner] = method(owner, *args, **kwargs)
        return result

    return remembered


def equal_attributes(obj1: Any, obj2: Any, attributes: Iterable[Any] | None) -> bool:
    """Each attribute is a name, or a function of an object. With none, they are not equal."""

    def values(owner: Any) -> list[Any]:
        return [
            each(owner) if callable(each) else getattr(owner, each, object()) for each in listed
        ]

    listed = list(attributes or ())
    return bool(listed) and values(obj1) == values(obj2)


def get_func_args_dict(func: Any, stripself: bool = False) -> Mapping[str, inspect.Parameter]:
    """The parameters that a call can still give."""
    try:
        parameters = dict(inspect.signature(func).parameters)
    except ValueError:  # A built-in that does not tell.
        return {}
    given = func.keywords if isinstance(func, partial) else ()
    if stripself and next(iter(parameters), None) == "self":
        del parameters["self"]
    return {name: each for name, each in parameters.items() if name not in given}


def get_func_args(func: Any, stripself: bool = False) -> list[str]:
    return list(get_func_args_dict(func, stripself))


def get_spec(func: Any) -> tuple[list[str], dict[str, Any]]:
    """The positional parameters: the required ones, and the others with their defaults."""
    spec = inspect.getfullargspec(func)
    required = len(spec.args) - len(spec.defaults or ())
    return spec.args[:required], dict(zip(spec.args[required:], spec.defaults or (), strict=True))


class MutableChain(Iterator[Any]):
    """Iterables in a row, to which more can be added while it is read."""

    def __init__(self, *args: Iterable[Any]) -> None:
        self._waiting = deque(map(iter, args))

    def extend(self, *iterables: Iterable[Any]) -> None:
        self._waiting += map(iter, iterables)

    def __next__(self) -> Any:
        while self._waiting:
            if (each := next(self._waiting[0], _END)) is not _END:
                return each
            self._waiting.popleft()
        raise StopIteration


class MutableAsyncChain(AsyncIterator[Any]):
    """The same, of plain and async iterables."""

    def __init__(self, *args: Any) -> None:
        self._waiting = deque(map(as_async, args))

    def extend(self, *iterables: Any) -> None:
        self._waiting += map(as_async, iterables)

    async def __anext__(self) -> Any:
        while self._waiting:
            if (each := await anext(self._waiting[0], _END)) is not _END:
                return each
            self._waiting.popleft()
        raise StopAsyncIteration
