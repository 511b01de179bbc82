"""``scrapy.extensions.debug``: a look into a running crawl, on a signal from the system."""

from __future__ import annotations

import logging
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, Self

from minicrawl.exceptions import NotConfigured
from minicrawl.utils.engine import format_engine_status
from minicrawl.utils.trackref import format_live_refs

logger = logging.getLogger("minicrawl.extensions.debug")


def _handle(handler: Callable[[int, FrameType | None], None], *names: str) -> None:
    try:
        for name in names:
            signal.signal(signal.Signals[name], handler)
    except (KeyError, ValueError):
        raise NotConfigured("it needs SIGUSR2, which only a main thread on Unix gets.") from None


class StackTraceDump:
    """On SIGUSR2 or SIGQUIT, logs what the engine and each thread are doing."""

    def __init__(self, crawler: Any = None) -> None:
        self.crawler = crawler
        _handle(self.dump_stacktrace, "SIGUSR2", "SIGQUIT")

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls(crawler)

    def dump_stacktrace(self, signum: int, frame: FrameType | None) -> None:
        parts = [format_live_refs()]
        with suppress(AttributeError, RuntimeError):  # The engine may not have started.
            parts.insert(0, format_engine_status(self.crawler.engine))
        names = {thread.ident: thread.name for thread in threading.enumerate()}
        for number, top in sys._current_frames().items():
            parts.append(f"Thread {names.get(number, number)}:")
            parts.append("".join(traceback.format_stack(top)))
        logger.info("The state of the crawl:\n%s", "\n".join(parts))


class Debugger:
    """On SIGUSR2, opens pdb where the process stands."""

    def __init__(self) -> None:
        _handle(self._enter, "SIGUSR2")

    def _enter(self, signum: int, frame: FrameType | None) -> None:
        from pdb import Pdb

        Pdb().set_trace(frame)
