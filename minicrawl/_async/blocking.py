"""Doing blocking work without blocking the reactor, even below a user's plain method.

Such a method expects ``super()`` to give it a value. So it runs in a greenlet, which is suspended
while a thread does the work.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._async.reactor import run_on

T = TypeVar("T")


class _Pool(ThreadPoolExecutor):
    def __init__(self, size: int, name: str) -> None:
        start_afresh = partial(super().__init__, size, name)
        start_afresh()
        if hasattr(os, "register_at_fork"):
            # A fork has none of the threads, and would wait for those that it believes idle.
            os.register_at_fork(after_in_child=start_afresh)


# Apart from each other and from the reactor's, so that a slow upload holds up only other uploads.
LOCAL = _Pool(4, "minicrawl-local")
REMOTE = _Pool(16, "minicrawl-remote")


class _Suspendable(greenlet):
    pass


def in_thread(pool: Executor, function: Callable[..., T], *args: Any, **kwargs: Any) -> Deferred[T]:
    return run_on(pool, partial(function, *args, **kwargs))


def suspendably(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a function that may ``wait_for``. Gives its result, or a Deferred if it did wait."""
    finished: Deferred[Any] = Deferred()
    worker = _Suspendable(partial(function, *args, **kwargs))
    worker.gr_context = getcurrent().gr_context

    def resume(outcome: Any) -> None:
        worker.parent = getcurrent()
        try:
            message = worker.switch([outcome])
        except BaseException:  # As in any Deferred's callback; or `finished` would never fire.
            finished.errback()
            return
        if not worker.dead:
            message.addBoth(resume)
        elif isinstance(message, Deferred):
            message.chainDeferred(finished)
        else:
            finished.callback(message)

    first = worker.switch()
    if worker.dead:
        return first
    first.addBoth(resume)
    return finished


def can_wait() -> bool:
    return isinstance(getcurrent(), _Suspendable)


def wait_for(deferred: Deferred[T]) -> T:
    """The result of a Deferred. Only for where ``can_wait()``."""
    caller = getcurrent().parent
    assert caller is not None
    [outcome] = caller.switch(deferred)
    if isinstance(outcome, Failure):
        outcome.raiseException()
    result: T = outcome
    return result


def aside(pool: Executor, function: Callable[..., T], *args: Any) -> T:
    """A blocking call's result: from a thread if the caller can wait, and else from right here."""
    return wait_for(in_thread(pool, function, *args)) if can_wait() else function(*args)
