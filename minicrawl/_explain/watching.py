"""What the trace and the record share in watching hooks and their streams."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from minicrawl._async.coroutines import Stream, is_async
from minicrawl.core.events import Call
from minicrawl.spidermiddlewares.depth import DepthMiddleware
from minicrawl.spidermiddlewares.urllength import UrlLengthMiddleware

# The hooks that take one thing and give one answer.
PLAIN_HOOKS = (
    *("process_request", "process_response", "process_exception"),
    *("process_spider_input", "process_spider_exception", "process_item"),
)


def tap(stream: Any, see: Callable[[Any], None], end: Callable[[], None] | None = None) -> Stream:
    """A stream of the same kind, plain or async, that shows each object on its way."""
    return (_tap_async if is_async(stream) else _tap_plain)(stream, see, end)


def _tap_plain(stream: Any, see: Call, end: Call | None) -> Iterator[Any]:
    try:
        for each in stream:
            see(each)
            yield each
    finally:
        if end is not None:
            end()


async def _tap_async(stream: Any, see: Call, end: Call | None) -> AsyncIterator[Any]:
    try:
        async for each in stream:
            see(each)
            yield each
    finally:
        if end is not None:
            end()


def reason_to_filter(middleware: object) -> str:
    """Why a built-in spider middleware keeps requests back; nothing if it never does."""
    if type(middleware) is DepthMiddleware and middleware.maxdepth > 0:
        return f"too deep for DEPTH_LIMIT ({middleware.maxdepth})"
    if type(middleware) is UrlLengthMiddleware:
        return f"too long for URLLENGTH_LIMIT ({middleware.maxlength})"
    return ""


def raiser_of(error: BaseException) -> str:
    """The class, or else the function, whose code a caught exception first passed through."""
    called = error.__traceback__ and error.__traceback__.tb_next
    if called is None:
        return ""
    owner = called.tb_frame.f_locals.get("self")
    return called.tb_frame.f_code.co_name if owner is None else type(owner).__name__
