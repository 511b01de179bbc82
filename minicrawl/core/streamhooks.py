"""The hooks of spider middlewares that take a stream of output and give one."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from functools import partial
from inspect import isasyncgen, isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from itertools import tee
from typing import Any

from minicrawl._async.coroutines import Stream, as_async, filter_plainly, is_async
from minicrawl.middleware import Hook
from minicrawl.spiders._output import as_stream


class StreamHook:
    """A hook that takes a stream and returns one. It gets the kind that it was written for."""

    def __init__(
        self, hook: Hook, method: Callable[..., Any], async_twin: Hook | None = None
    ) -> None:
        self._hook = hook
        self._async_twin = async_twin
        if isgeneratorfunction(method):
            self._run_plain = hook.call
        else:
            self._run_plain = self._run_function
        self._is_async_generator = isasyncgenfunction(method)
        self._is_coroutine = iscoroutinefunction(method)

    def __call__(self, stream: Stream, *before: Any) -> Stream:
        if self._is_async_generator:
            given = stream if isasyncgen(stream) else as_async(stream)
            return self._hook.call(*before, given)  # type: ignore[no-any-return]
        if self._is_coroutine:
            return self._run_coroutine(stream, *before)
        if not is_async(stream):
            return self._run_plain(*before, stream)  # type: ignore[no-any-return]
        if self._async_twin is not None:
            return self._async_twin.call(*before, stream)  # type: ignore[no-any-return]
        return filter_plainly(partial(self._run_plain, *before), stream)

    def _run_function(self, *arguments: Any) -> Any:
        # A hook that returns None may have looked through its input, which must still pass on.
        given, kept = tee(arguments[-1])
        return self._checked(self._hook.call(*arguments[:-1], given), kept)

    async def _run_coroutine(self, stream: Stream, *before: Any) -> AsyncIterator[Any]:
        kept = [each async for each in as_async(stream)]
        result = await self._hook.call(*before, as_async(kept))
        async for each in as_async(self._checked(result, kept)):
            yield each

    def _checked(self, result: Any, unchanged: Stream) -> Stream:
        if result is None:
            return unchanged
        if as_stream(result) is not result:
            raise self._hook.wrong_result(result, "an iterable of requests and items, or None")
        return result
