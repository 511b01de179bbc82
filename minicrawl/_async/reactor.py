"""Choosing and installing the Twisted reactor. Importing this module installs nothing."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from importlib import import_module
from threading import Thread
from typing import Any, TypeVar

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._components.loading import load_object, qualified_name
from minicrawl.exceptions import ConfigurationError

T = TypeVar("T")

_ASYNCIO_MODULE = "twisted.internet.asyncioreactor"
_loop: asyncio.AbstractEventLoop | None = None  # the one that we put the reactor on
_inherited: list[object] = []


def get_reactor() -> Any:
    """The installed reactor; the default one is installed if there is none."""
    if not is_reactor_installed():
        install_reactor(f"{_ASYNCIO_MODULE}.AsyncioSelectorReactor")
    return sys.modules["twisted.internet.reactor"]


def is_reactor_installed() -> bool:
    return "twisted.internet.reactor" in sys.modules


def is_asyncio_reactor_installed() -> bool:
    return type(sys.modules.get("twisted.internet.reactor")).__module__ == _ASYNCIO_MODULE


def install_reactor(reactor_path: str | None, event_loop_path: str | None = None) -> None:
    """Install the named reactor, or Twisted's own choice for None, unless one is installed."""
    global _loop
    if is_reactor_installed():
        return
    if reactor_path is None:
        import_module("twisted.internet.reactor")
        return
    module = sys.modules[load_object(reactor_path).__module__]
    if module.__name__ == _ASYNCIO_MODULE:
        _loop = _event_loop(event_loop_path)
        asyncio.set_event_loop(_loop)
        module.install(_loop)
    else:
        module.install()


def renew_reactor(event_loop_path: str | None) -> Any:
    """After a fork: start the reactor afresh, as the same object, since modules may hold it."""
    global _loop
    reactor = get_reactor()
    # Never cleaned up, since that would take the parent's sockets out of the poller they share.
    _inherited.append(dict(vars(reactor)))
    vars(reactor).clear()
    if is_asyncio_reactor_installed():
        asyncio.set_event_loop(_loop := _event_loop(event_loop_path))
        reactor.__init__(_loop)
    else:
        reactor.__init__()
    return reactor


def verify_installed_reactor(reactor_path: str) -> None:
    installed = type(get_reactor())
    if installed is not load_object(reactor_path):
        raise ConfigurationError(
            f"{reactor_path} is wanted, but {qualified_name(installed)} is already installed. "
            "Move `from twisted.internet import reactor` into the functions that use it, "
            "or call install_reactor() before that import."
        )


def join_asyncio() -> asyncio.AbstractEventLoop:
    """The reactor's event loop. Inside ``asyncio.run()``, the reactor is started on that loop."""
    reactor, loop = get_reactor(), asyncio.get_event_loop()
    if not is_asyncio_reactor_installed() or _loop not in (None, loop):
        raise ConfigurationError(
            "Twisted's reactor is not on this event loop, and a process has only one reactor. "
            "Run all crawls inside one asyncio.run(), and import no reactor before it."
        )
    if loop.is_running() and not reactor.running:
        # Nobody will stop this reactor, so its idle threads must not keep the process alive.
        reactor.getThreadPool().threadFactory = partial(Thread, daemon=True)
        # Twisted documents no way to start on a loop that already runs; this is what run() does.
        reactor.startRunning(installSignalHandlers=False)
    return loop


def run_on(executor: Executor, function: Callable[[], T]) -> Deferred[T]:
    """For work that must not queue behind name look-ups in the reactor's own threads."""
    result: Deferred[T] = Deferred()
    reactor = get_reactor()

    def run() -> None:
        try:
            reactor.callFromThread(result.callback, function())
        except Exception:
            reactor.callFromThread(result.errback, Failure())

    executor.submit(run)
    return result


def _event_loop(path: str | None) -> asyncio.AbstractEventLoop:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        pass
    loop: asyncio.AbstractEventLoop = load_object(path or asyncio.SelectorEventLoop)()
    return loop
