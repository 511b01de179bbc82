"""Whether a spider has the hooks of a session, or older methods that only share their names."""

from __future__ import annotations

from collections.abc import Callable
from inspect import isasyncgenfunction, isfunction, isgeneratorfunction, signature
from typing import TYPE_CHECKING, Any

from minicrawl._components.hooks import can_call

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

_MIDDLEWARES = {
    "minicrawl._session.middlewares.SessionGate": 10,
    "minicrawl._session.middlewares.SessionCheck": 990,
}


def opens_session(spider: Any) -> bool:
    hook = getattr(spider, "open_session", None)
    if hook is None or not can_call(hook) or signature(hook).parameters:
        return False
    return not _uses_itself(spider, "open_session")


def expiry_test(spider: Any) -> Callable[..., Any] | None:
    hook: Any = getattr(spider, "session_expired", None)
    if not can_call(hook, "response") or isgeneratorfunction(hook) or isasyncgenfunction(hook):
        return None
    return hook  # type: ignore[no-any-return]


def is_test_idle(spider: Any) -> bool:
    """Whether it has a ``session_expired`` that nothing will call."""
    if expiry_test(spider) is None or opens_session(spider):
        return False
    return not _uses_itself(spider, "session_expired")


def add_session_middlewares(spider: Any, settings: BaseSettings) -> None:
    # Signing in goes past the cache, and a crawl that works from the cache alone sends nothing.
    is_offline = all(map(settings.getbool, ["HTTPCACHE_ENABLED", "HTTPCACHE_IGNORE_MISSING"]))
    if opens_session(spider) and (settings["REPLAY_FILES"] or not is_offline):
        name = "DOWNLOADER_MIDDLEWARES_BASE"
        settings.set(name, _MIDDLEWARES | settings.getdict(name), settings.getpriority(name) or 0)


def _uses_itself(spider: Any, name: str) -> bool:
    """A method that the spider's other methods call is its own helper, and no hook."""
    return any(
        isfunction(method) and key != name and name in method.__code__.co_names
        for cls in type(spider).__mro__
        for key, method in vars(cls).items()
    )
