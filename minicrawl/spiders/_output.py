"""What a callback may return, seen as a stream of requests and items."""

from __future__ import annotations

from collections.abc import AsyncIterable, Iterable
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from minicrawl._async.coroutines import Stream
from minicrawl.http import Request

_USUAL_STREAMS = (GeneratorType, list, tuple, AsyncGeneratorType)


def is_item(value: object) -> bool:
    if isinstance(value, dict):
        return True
    from itemadapter import ItemAdapter

    return ItemAdapter.is_item(value)


def as_stream(result: Any) -> Stream:
    """Nothing, one object or many, as a stream."""
    if type(result) in _USUAL_STREAMS:
        return result  # type: ignore[no-any-return]
    if result is None:
        return ()
    if isinstance(result, Request | str | bytes) or is_item(result):
        return (result,)
    return result if isinstance(result, Iterable | AsyncIterable) else (result,)
