"""Choosing and installing the Twisted reactor. Importing this module installs nothing."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from enum import Enum, auto
from functools import partial
from importlib import import_module
from threading import Thread
from typing import Any, TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectionDone
from twisted.python.failure import Failure

from minicrawl._components.loading import load_object, qualified_name
from minicrawl.exceptions import ConfigurationError

T = TypeVar("T")

_ASYNCIO_MODULE = "twisted.internet.asyncioreactor"
_loop: asyncio.AbstractEventLoop | None = None  # the one that we put the reactor on
_inherited: list[object] = []


class _Past(Enum):
    """What has happened to the reactor, of which a process has one, and which runs once."""

    NOTHING = auto()
    STOPPED = auto()
    FORKED_IDLE = auto()  # It shares its poller with the parent's, and with the other children's.
    FORKED_SPENT = auto()  # It has run in the parent, and may claim that it still does.


_past = _Past.NOTHING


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
    if not reactor_path:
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
    """Start the reactor afresh, as the same object, since modules may hold it."""
    global _loop, _past
    reactor = get_reactor()
    if _past is _Past.STOPPED:
        _close_stopped(reactor)
    else:
        # Never cleaned up, since that would take the parent's sockets out of the poller they share.
        _inherited.append(dict(vars(reactor)))
    _past = _Past.NOTHING
    vars(reactor).clear()
    if is_asyncio_reactor_installed():
        asyncio.set_event_loop(_loop := _event_loop(event_loop_path))
        reactor.__init__(_loop)
    else:
        reactor.__init__()
    return reactor


def revive_reactor(event_loop_path: str | None) -> None:
    """Renew the reactor if it cannot run again: it has run, here or before a fork."""
    if _past in (_Past.STOPPED, _Past.FORKED_SPENT):
        renew_reactor(event_loop_path)


def claim_reactor(event_loop_path: str | None) -> None:
    """For a caller that will run the reactor itself: also renew one that a fork has shared."""
    revive_reactor(event_loop_path)
    if _past is _Past.FORKED_IDLE and not _is_in_use(get_reactor()):
        renew_reactor(event_loop_path)


def note_reactor_stopped() -> None:
    global _past
    _past = _Past.STOPPED


def is_reactor_running() -> bool:
    """In this process, and not only in the one that it was forked from."""
    return is_reactor_installed() and get_reactor().running and _past is not _Past.FORKED_SPENT


def _is_in_use(reactor: Any) -> bool:
    """A program may set its work up, fork to become a daemon, and only then run the reactor."""
    sockets = set(reactor.getReaders()) - {reactor.waker}
    return bool(reactor.running or reactor.getDelayedCalls() or sockets)


def _close_stopped(reactor: Any) -> None:
    """Or a program that crawls again and again would run out of file descriptors."""
    for waker in reactor.getReaders():
        reactor.removeReader(waker)
        waker.connectionLost(Failure(ConnectionDone()))
    if _loop is not None and not _loop.is_running():
        _loop.close()


def _note_fork() -> None:
    global _past
    if _past is _Past.STOPPED or (is_reactor_installed() and get_reactor().running):
        _past = _Past.FORKED_SPENT
    elif is_reactor_installed() and _past is _Past.NOTHING:
        _past = _Past.FORKED_IDLE


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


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
