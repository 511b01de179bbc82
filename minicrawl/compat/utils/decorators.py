from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.threads import deferToThread

from minicrawl._async.reactor import get_reactor
from minicrawl.exceptions import ScrapyDeprecationWarning

Function = Callable[..., Any]


def deprecated(use_instead: Any = None) -> Function:
    """Have each call warn. It decorates as it is, or is called with what to use."""
    if callable(use_instead):
        return _warning("", use_instead)
    return partial(_warning, f" Use {use_instead}." if use_instead else "")


def _warning(advice: str, function: Function) -> Function:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        text = f"{function.__name__}() is deprecated.{advice}"
        warnings.warn(text, ScrapyDeprecationWarning, stacklevel=2)
        return function(*args, **kwargs)

    return call


def defers(func: Function) -> Callable[..., Deferred[Any]]:
    return wraps(func)(lambda *args, **kwargs: maybeDeferred(func, *args, **kwargs))


def inthread(func: Function) -> Callable[..., Deferred[Any]]:
    @wraps(func)
    def call(*args: Any, **kwargs: Any) -> Deferred[Any]:
        get_reactor()  # Or Twisted would install its own choice.
        return deferToThread(func, *args, **kwargs)

    return call
