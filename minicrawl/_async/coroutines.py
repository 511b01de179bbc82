"""Where user code meets the core, which knows only Deferreds and plain iterators.

Users write coroutines and async generators that await Deferreds and asyncio libraries alike.
This module is the one adapter between the two models.
"""

from __future__ import annotations

import asyncio
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
)
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeGuard, TypeVar

from twisted.internet.defer import CancelledError, Deferred, fail, succeed
from twisted.python.failure import Failure

from minicrawl._async.reactor import is_asyncio_reactor_installed

P = ParamSpec("P")
T = TypeVar("T")
Stream = Iterable[Any] | AsyncIterable[Any]
# Takes one object from a stream. It returns an unfired Deferred to make the stream wait.
Taker = Callable[[Any], "Deferred[Any] | None"]

_END = object()
_WANTS_INPUT = object()

# A class that lacks an attribute words a whole exception to say so.
_defines: Callable[[type, str], bool] = lru_cache(256)(hasattr)


def is_pending(value: object) -> bool:
    """Whether a value is a Deferred, a coroutine, or anything else that can be awaited."""
    return _defines(type(value), "__await__")


def is_async(stream: object) -> TypeGuard[AsyncIterable[Any]]:
    return _defines(type(stream), "__aiter__")


def to_deferred(value: Any) -> Deferred[Any]:
    """A Deferred for whatever user code returned."""
    if isinstance(value, Deferred):
        return value
    if not is_pending(value):
        return fail(value) if isinstance(value, Failure) else succeed(value)
    if is_asyncio_reactor_installed():
        task = asyncio.get_event_loop().create_task(_wait_for(_Bridge(value)))
        return Deferred.fromFuture(task).addErrback(_as_ordinary_error)
    return Deferred.fromCoroutine(_wait_for(value))


def to_awaitable(deferred: Deferred[T]) -> Awaitable[T]:
    """What a coroutine can await for a Deferred, even in an asyncio task of the user's own."""
    if is_asyncio_reactor_installed():
        return deferred.asFuture(asyncio.get_event_loop())
    return deferred


def returns_deferred(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Deferred[T]]:
    """For the core's own ``async def`` steps, which await nothing but Deferreds."""

    @wraps(function)
    def start(*args: P.args, **kwargs: P.kwargs) -> Deferred[T]:
        return Deferred.fromCoroutine(function(*args, **kwargs))

    return start


def consume(stream: Stream, take: Taker) -> Deferred[None]:
    """Hand each object of a plain or async stream to ``take``. Cancel the result to stop."""
    if is_async(stream):
        return to_deferred(_consume_async(stream, take))
    finished: Deferred[None] = Deferred()
    _consume_plain(None, iter(stream), take, finished)  # type: ignore[arg-type]
    return finished


def _consume_plain(
    _: object, objects: Iterator[Any], take: Taker, finished: Deferred[None]
) -> None:
    if finished.called:
        return
    try:
        for each in objects:
            if (wait := take(each)) is not None:
                wait.addCallback(_consume_plain, objects, take, finished)
                return
        outcome = None
    except BaseException:  # As in any Deferred's callback; otherwise `finished` would never fire.
        outcome = Failure()
    if not finished.called:
        finished.callback(outcome)


async def _consume_async(stream: AsyncIterable[Any], take: Taker) -> None:
    async for each in stream:
        if (wait := take(each)) is not None:
            await wait


async def as_async(stream: Stream) -> AsyncIterator[Any]:
    if isinstance(stream, AsyncIterable):
        async for each in stream:
            yield each
    else:
        for each in stream:
            yield each


async def filter_plainly(
    plain_filter: Callable[[Iterable[Any]], Iterable[Any]], source: AsyncIterable[Any]
) -> AsyncIterator[Any]:
    """Pass an async stream through a filter that was written for plain ones, an object at a time.

    The filter runs in a greenlet, which is suspended while its next input is awaited.
    """
    from greenlet import getcurrent, greenlet

    caller, objects = getcurrent(), aiter(source)

    def inputs() -> Iterator[Any]:
        while (each := caller.switch(_WANTS_INPUT)) is not _END:
            yield each

    def run() -> object:
        for each in plain_filter(inputs()):
            caller.switch(each)
        return _END

    worker = greenlet(run)
    worker.gr_context = caller.gr_context  # It would start with no context variables.
    message = worker.switch()
    while message is not _END:
        if message is not _WANTS_INPUT:
            yield message
            message = worker.switch()
            continue
        try:
            each = await anext(objects, _END)
        except Exception as error:
            message = worker.throw(type(error), error, error.__traceback__)
        else:
            message = worker.switch(each)


async def _wait_for(awaitable: Awaitable[T]) -> T:
    try:
        return await awaitable
    except SystemExit as request:
        # An asyncio task lets this one through, and so ends the event loop with feeds unwritten.
        raise RuntimeError("sys.exit() was called; raise CloseSpider to end a crawl") from request


def _as_ordinary_error(failure: Failure) -> Failure:
    """asyncio's CancelledError is no Exception, and would get past the core's handlers."""
    if isinstance(failure.value, asyncio.CancelledError):
        raise CancelledError("an asyncio task was cancelled") from failure.value
    return failure


class _Bridge:
    """Lets a coroutine inside an asyncio task await Deferreds too."""

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self._steps = awaitable.__await__()

    def __await__(self) -> Generator[Any, Any, Any]:
        resume: Callable[[Any], Any] = self._steps.send
        value = None
        while True:
            try:
                awaited = resume(value)
            except StopIteration as end:
                return end.value
            try:
                if isinstance(awaited, Deferred):
                    yield from _until_fired(awaited)
                else:
                    yield awaited
                resume, value = self._steps.send, None
            except BaseException as error:
                resume, value = self._steps.throw, error


def _until_fired(deferred: Deferred[Any]) -> Generator[Any, Any, None]:
    """Wait without taking the result, which the resumed ``await`` reads from the Deferred."""
    fired = asyncio.get_running_loop().create_future()

    def wake(result: Any) -> Any:
        if fired.cancelled():
            return None
        fired.set_result(None)
        return result

    deferred.addBoth(wake)
    try:
        yield from fired.__await__()
    except asyncio.CancelledError:
        deferred.cancel()
        raise
