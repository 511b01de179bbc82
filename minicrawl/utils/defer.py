"""Between coroutines, futures and Deferreds."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, TypeVar

from twisted.internet.defer import Deferred, maybeDeferred

from minicrawl._async.coroutines import is_pending, to_awaitable, to_deferred
from minicrawl._async.coroutines import to_awaitable as maybe_deferred_to_future
from minicrawl._async.coroutines import to_deferred as defer_result
from minicrawl._async.reactor import join_asyncio

__all__ = [
    "defer_result",
    "deferred_f_from_coro_f",
    "deferred_from_coro",
    "deferred_to_future",
    "ensure_awaitable",
    "maybeDeferred_coro",
    "maybe_deferred_to_future",
    "mustbe_deferred",
]

T = TypeVar("T")


def deferred_from_coro(o: Any) -> Any:
    """A Deferred for what can be awaited; anything else as it is."""
    return to_deferred(o) if is_pending(o) else o


def deferred_f_from_coro_f(coro_f: Callable[..., Awaitable[T]]) -> Callable[..., Deferred[T]]:
    return wraps(coro_f)(lambda *args, **kwargs: to_deferred(coro_f(*args, **kwargs)))


def deferred_to_future(d: Deferred[T]) -> asyncio.Future[T]:
    return d.asFuture(join_asyncio())


def ensure_awaitable(o: Any) -> Awaitable[Any]:
    return o if is_pending(o) and not isinstance(o, Deferred) else to_awaitable(to_deferred(o))


def mustbe_deferred(f: Callable[..., Any], *args: Any, **kw: Any) -> Deferred[Any]:
    return maybeDeferred(lambda: to_deferred(f(*args, **kw)))


maybeDeferred_coro = mustbe_deferred
