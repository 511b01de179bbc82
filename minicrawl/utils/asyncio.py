"""Timers and threads for coroutines. They work under any reactor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from twisted.internet.task import LoopingCall, deferLater
from twisted.internet.threads import deferToThreadPool

from minicrawl._async.coroutines import to_awaitable, to_deferred
from minicrawl._async.reactor import get_reactor
from minicrawl._async.reactor import is_asyncio_reactor_installed as is_asyncio_available

__all__ = [
    "AsyncioLoopingCall",
    "CallLaterResult",
    "call_later",
    "create_looping_call",
    "is_asyncio_available",
    "run_in_thread",
    "sleep",
]

T = TypeVar("T")


class AsyncioLoopingCall(LoopingCall):
    """A ``LoopingCall`` whose function may be a coroutine function."""

    def __init__(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        get_reactor()  # Or Twisted would install its own choice.
        super().__init__(lambda: to_deferred(func(*args, **kwargs)))


create_looping_call = AsyncioLoopingCall


class CallLaterResult:
    def __init__(self, delay: float, func: Callable[..., Any], *args: Any) -> None:
        self._call = get_reactor().callLater(delay, func, *args)

    def cancel(self) -> None:
        if self._call.active():
            self._call.cancel()


call_later = CallLaterResult


async def sleep(seconds: float) -> None:
    await to_awaitable(deferLater(get_reactor(), seconds))


async def run_in_thread(func: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    reactor = get_reactor()
    work = deferToThreadPool(reactor, reactor.getThreadPool(), func, *args, **kwargs)
    return await to_awaitable(work)
