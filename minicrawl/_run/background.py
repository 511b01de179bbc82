"""The reactor in a thread, for callers that block: a script's loop, the shell, a test."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from twisted.internet.defer import maybeDeferred
from twisted.internet.error import ReactorNotRestartable
from twisted.python import threadable

from minicrawl._async import reactor as reactors
from minicrawl._async.reactor import get_reactor, is_asyncio_reactor_installed, is_reactor_running
from minicrawl.settings import BaseSettings

_starting = threading.RLock()


def _unlock_in_child() -> None:
    """The thread that holds the lock at a fork does not exist in the child."""
    global _starting
    _starting = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


def submit(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Call a function on the running reactor, from any thread. It may return a Deferred."""
    future: Future[Any] = Future()

    def call() -> None:
        if future.set_running_or_notify_cancel():
            outcome = maybeDeferred(function, *args, **kwargs)
            outcome.addCallbacks(future.set_result, lambda why: future.set_exception(why.value))

    get_reactor().callFromThread(call)
    return future


def runs_here() -> bool:
    """Whether to block this thread is to block the reactor."""
    return _is_running() and threadable.isInIOThread()


def start(settings: BaseSettings) -> None:
    """Make sure that the reactor runs. Twisted's cannot restart, so it is never stopped."""
    if runs_here():
        return
    with _starting:
        if not _is_running():
            _in_thread(partial(_run_for_good, settings))


@contextmanager
def borrowed(settings: BaseSettings) -> Iterator[None]:
    """A reactor that runs in another thread for the length of the block.

    The process's reactor is put aside meanwhile, and is left as it was. So this works before it
    has started, and also inside it, which is where pytest-twisted runs every test.
    """
    with _starting:
        if _is_running() and not runs_here():
            yield
            return
        reactors.install_reactor(settings["TWISTED_REACTOR"], settings["ASYNCIO_EVENT_LOOP"])
        reactors.revive_reactor(settings["ASYNCIO_EVENT_LOOP"])
        # The same object, with other contents, since the user's modules may hold it.
        reactor, io_thread = get_reactor(), threadable.ioThread
        aside, reactor.__dict__ = reactor.__dict__, {}
        try:
            thread = _in_thread(partial(_run_once, settings))
            try:
                yield
            finally:
                reactor.callFromThread(reactor.stop)
                thread.join()
        finally:
            reactor.__dict__, threadable.ioThread = aside, io_thread


def _is_running() -> bool:
    if not is_reactor_running():
        return False
    # Nobody tells the reactor when the asyncio.run() that it had joined has ended.
    return not (threadable.isInIOThread() and reactors._loop and reactors._loop.is_closed())


def _in_thread(run: Callable[[Callable[[], None]], None]) -> threading.Thread:
    """Returns once ``run`` has called its argument, and raises what it raises before that."""
    ready: Future[None] = Future()

    def main() -> None:
        try:
            run(partial(ready.set_result, None))
        except BaseException as error:
            if ready.done():
                raise
            ready.set_exception(error)

    thread = threading.Thread(target=main, name="minicrawl-reactor", daemon=True)
    thread.start()
    ready.result()
    return thread


def _run_for_good(settings: BaseSettings, ready: Callable[[], None]) -> None:
    loop_path = settings["ASYNCIO_EVENT_LOOP"]
    reactors.install_reactor(settings["TWISTED_REACTOR"], loop_path)
    reactors.claim_reactor(loop_path)
    loop, threads = reactors._loop, settings.getint("REACTOR_THREADPOOL_MAXSIZE")
    # The loop may be another's, such as a notebook's, or one whose asyncio.run() has ended.
    if loop is None or not (loop.is_running() or loop.is_closed()):
        with suppress(ReactorNotRestartable):
            return _run(ready, threads)
    reactors.renew_reactor(loop_path)
    return _run(ready, threads)


def _run_once(settings: BaseSettings, ready: Callable[[], None]) -> None:
    reactor, loop = get_reactor(), asyncio.SelectorEventLoop()
    asyncio.set_event_loop(loop)
    try:
        reactor.__init__(*([loop] if is_asyncio_reactor_installed() else []))
        _run(ready, settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
        reactor.waker.connectionLost(None)
    finally:
        loop.close()


def _run(ready: Callable[[], None], threads: int) -> None:
    reactor = get_reactor()
    reactor.callWhenRunning(reactor.suggestThreadPoolSize, threads)
    reactor.callWhenRunning(ready)
    reactor.run(installSignalHandlers=False)
