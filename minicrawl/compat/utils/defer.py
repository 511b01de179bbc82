from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import Any

from twisted.internet.defer import Deferred, DeferredList, DeferredLock, gatherResults, succeed
from twisted.python.failure import Failure

from minicrawl._async.coroutines import as_async, to_awaitable, to_deferred
from minicrawl._async.reactor import get_reactor
from minicrawl.utils.defer import (
    deferred_f_from_coro_f,
    deferred_from_coro,
    deferred_to_future,
    ensure_awaitable,
    maybeDeferred_coro,
    mustbe_deferred,
)

Function = Callable[..., Any]
_END = object()


def maybe_deferred_to_future(d: Deferred[Any]) -> Awaitable[Any]:
    return to_awaitable(d)


def defer_result(result: Any) -> Deferred[Any]:
    return to_deferred(result)


def defer_succeed(result: Any) -> Deferred[Any]:
    """It fires in a later turn of the reactor."""
    later: Deferred[Any] = Deferred()
    get_reactor().callLater(0, later.callback, result)
    return later


def defer_fail(_failure: Failure) -> Deferred[Any]:
    return defer_succeed(_failure)  # To a Deferred, a Failure is an error however it comes.


def parallel(
    iterable: Any, count: int, callable: Function, *args: Any, **named: Any
) -> Deferred[Any]:
    """Call a function on each object, with at most ``count`` calls unfinished at a time."""
    objects, reading = as_async(iterable), DeferredLock()

    async def work() -> None:
        while (each := await reading.run(lambda: to_deferred(anext(objects, _END)))) is not _END:
            await to_deferred(callable(each, *args, **named))

    return DeferredList([Deferred.fromCoroutine(work()) for _ in range(count)])


def parallel_async(
    async_iterable: AsyncIterable[Any], count: int, callable: Function, *args: Any, **named: Any
) -> Deferred[Any]:
    return parallel(async_iterable, count, callable, *args, **named)


def process_chain(callbacks: Iterable[Function], input: Any, *a: Any, **kw: Any) -> Deferred[Any]:
    """Each function gets the result of the one before."""
    chain = succeed(input)
    for callback in callbacks:
        chain.addCallback(callback, *a, **kw)
    return chain


def process_chain_both(
    callbacks: Iterable[Function], errbacks: Iterable[Function], input: Any, *a: Any, **kw: Any
) -> Deferred[Any]:
    chain = succeed(input)
    for callback, errback in zip(callbacks, errbacks, strict=False):
        chain.addCallbacks(callback, errback, a, kw, a, kw)
    return chain


def process_parallel(callbacks: Iterable[Function], input: Any, *a: Any, **kw: Any) -> Any:
    """Each function gets the input. The result is a list of theirs, or the first failure."""
    calls = [process_chain([callback], input, *a, **kw) for callback in callbacks]
    gathered: Any = gatherResults(calls, consumeErrors=True)
    return gathered.addErrback(lambda first: first.value.subFailure)


def iter_errback(iterable: Iterable[Any], errback: Function, *a: Any, **kw: Any) -> Iterator[Any]:
    """What the iterable raises goes to the errback, and the iteration goes on if it can."""
    objects, each = iter(iterable), None
    while each is not _END:
        try:
            each = next(objects, _END)
        except Exception:
            errback(Failure(), *a, **kw)
            continue
        if each is not _END:
            yield each


async def aiter_errback(
    aiterable: AsyncIterable[Any], errback: Function, *a: Any, **kw: Any
) -> AsyncIterator[Any]:
    objects, each = aiter(aiterable), None
    while each is not _END:
        try:
            each = await anext(objects, _END)
        except Exception:
            errback(Failure(), *a, **kw)
            continue
        if each is not _END:
            yield each
