from collections.abc import AsyncIterable
from typing import Any

from minicrawl._async.coroutines import as_async as as_async_generator

__all__ = ["as_async_generator", "collect_asyncgen"]


async def collect_asyncgen(result: AsyncIterable[Any]) -> list[Any]:
    return [each async for each in result]
