from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from minicrawl._async.coroutines import as_async
from minicrawl.utils.asyncgen import collect_asyncgen


def as_async_generator(it: Any) -> AsyncIterator[Any]:
    return as_async(it)
