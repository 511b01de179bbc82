"""Doing blocking work without blocking the reactor, even below a user's plain method.

Such a method expects ``super()`` to give it a value. So it runs in a greenlet, which is suspended
while a thread does the work.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl.reactor import run_on

T = TypeVar("T")

# Apart from each other and from the reactor's, so that a slow upload holds up only other uploads.
LOCAL = ThreadPoolExecutor(4, "minicrawl-local")
REMOTE = ThreadPoolExecutor(16, "minicrawl-remote")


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
