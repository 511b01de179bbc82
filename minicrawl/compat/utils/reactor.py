from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.error import CannotListenError

from minicrawl._async.coroutines import to_awaitable
from minicrawl._async.reactor import get_reactor
from minicrawl._components.loading import load_object, qualified_name
from minicrawl.exceptions import ConfigurationError
from minicrawl.utils.reactor import *


def set_asyncio_event_loop_policy() -> None:
    """Twisted cannot run on the kind of loop that Windows makes by default."""
    if sys.platform == "win32":
        wanted = asyncio.WindowsSelectorEventLoopPolicy
        if not isinstance(asyncio.get_event_loop_policy(), wanted):
            asyncio.set_event_loop_policy(wanted())


def get_asyncio_event_loop_policy() -> Any:
    set_asyncio_event_loop_policy()
    return asyncio.get_event_loop_policy()


def set_asyncio_event_loop(event_loop_path: str | None) -> asyncio.AbstractEventLoop:
    """This thread's event loop. A new one is set if there is none of the named class."""
    wanted = load_object(event_loop_path) if event_loop_path else None
    with suppress(RuntimeError):
        current = asyncio.get_event_loop()
        if wanted is None or isinstance(current, wanted):
            return current
    loop: asyncio.AbstractEventLoop = (wanted or asyncio.SelectorEventLoop)()
    asyncio.set_event_loop(loop)
    return loop


def verify_installed_asyncio_event_loop(loop_path: str) -> None:
    verify_installed_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
    if not isinstance(loop := asyncio.get_event_loop(), load_object(loop_path)):
        raise ConfigurationError(
            f"{loop_path} is wanted, but the reactor is on {qualified_name(type(loop))}. "
            "Give install_reactor() the loop's path, before anything imports the reactor."
        )


def listen_tcp(portrange: Sequence[int], host: str, factory: Any) -> Any:
    """Listen on the first free port of ``[first, last]``, on ``[port]``, or on any for ``[]``."""
    if len(portrange) > 2:
        raise ValueError(f"Give one port, or the first and the last, not {portrange}.")
    listen = partial(get_reactor().listenTCP, factory=factory, interface=host)
    ports = portrange or [0]
    for port in range(ports[0], ports[-1]):
        with suppress(CannotListenError):
            return listen(port)
    return listen(ports[-1])


class CallLaterOnce:
    """However often it is scheduled before its time comes, the function is called once."""

    def __init__(self, func: Callable[..., Any], *a: Any, **kw: Any) -> None:
        self._function = partial(func, *a, **kw)
        self._timer: Any = None
        self._waiting: list[Deferred[None]] = []

    def schedule(self, delay: float = 0) -> None:
        if self._timer is None or not self._timer.active():
            self._timer = get_reactor().callLater(delay, self)

    def cancel(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()

    def __call__(self) -> Any:
        for waiter in self._waiting:
            get_reactor().callLater(0, waiter.callback, None)
        self._waiting.clear()
        return self._function()

    async def wait(self) -> None:
        """Until the next call has been made."""
        self._waiting.append(waiter := Deferred[None]())
        await to_awaitable(waiter)
