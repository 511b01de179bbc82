"""What the ``*_async`` methods give back."""

from __future__ import annotations

from typing import TypeVar

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import to_awaitable

T = TypeVar("T")


async def to_coroutine(deferred: Deferred[T]) -> T:
    """Unlike a future, it can be given to ``create_task`` and to ``Deferred.fromCoroutine``."""
    return await to_awaitable(deferred)
