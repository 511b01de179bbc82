from __future__ import annotations

from asyncio import TimerHandle
from collections.abc import Callable
from typing import Any, Self

from minicrawl._async.reactor import get_reactor
from minicrawl.utils.asyncio import (
    AsyncioLoopingCall,
    create_looping_call,
    is_asyncio_available,
    run_in_thread,
    sleep,
)


class CallLaterResult:
    """A timer of either kind, which may be cancelled at any time."""

    cancel_timer: Callable[[], object] | None = None

    @classmethod
    def from_asyncio(cls, timer_handle: TimerHandle) -> Self:
        result = cls()
        result.cancel_timer = timer_handle.cancel
        return result

    @classmethod
    def from_twisted(cls, delayed_call: Any) -> Self:
        result = cls()
        result.cancel_timer = lambda: delayed_call.active() and delayed_call.cancel()
        return result

    def cancel(self) -> None:
        if self.cancel_timer is not None:
            self.cancel_timer()


def call_later(delay: float, func: Callable[..., Any], *args: Any) -> CallLaterResult:
    return CallLaterResult.from_twisted(get_reactor().callLater(delay, func, *args))
