"""Importing this gives RetryMiddleware its old EXCEPTIONS_TO_RETRY, to read or to override."""

from __future__ import annotations

from typing import Any

from minicrawl.downloadermiddlewares.retry import RetryMiddleware
from minicrawl.settings import Settings


class _FromSettings:
    def __get__(self, middleware: Any, owner: type) -> Any:
        # The class has no settings, nor has a subclass that never called __init__.
        own = getattr(middleware, "__dict__", {}).get("exceptions_to_retry")
        return RetryMiddleware(Settings()).exceptions_to_retry if own is None else own


def _let_an_override_win(cls: Any) -> None:
    if "EXCEPTIONS_TO_RETRY" in vars(cls):
        cls.exceptions_to_retry = property(
            lambda self: tuple(self.EXCEPTIONS_TO_RETRY), lambda self, from_settings: None
        )


RetryMiddleware.EXCEPTIONS_TO_RETRY = _FromSettings()  # type: ignore[attr-defined]
RetryMiddleware.__init_subclass__ = classmethod(_let_an_override_win)  # type: ignore[assignment,method-assign]
