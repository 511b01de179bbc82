"""Shows a crawl's progress under the log, on a terminal. ``panel`` is what, ``screen`` is how."""

from __future__ import annotations

import os
import stat
import sys
import threading
from typing import TYPE_CHECKING

from minicrawl import signals
from minicrawl._log import is_installed
from minicrawl.exceptions import NotConfigured

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

__all__ = ["LiveDisplay"]


class LiveDisplay:
    run_in_workers = True

    def __init__(self, crawler: ICrawler) -> None:
        is_worker = crawler.is_worker
        if reason := _why_not(crawler.settings, is_worker):
            raise _NotShown(reason)
        from minicrawl.extensions.display.panel import Panel
        from minicrawl.extensions.display.screen import Screen, give_way_to_parent

        if is_worker:
            give_way_to_parent()
        else:
            panel = Panel(crawler)
            crawler.signals.connect(lambda: Screen.show(panel), signals.engine_started)
            crawler.signals.connect(lambda: Screen.hide(panel), signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> LiveDisplay:
        return cls(crawler)


class _NotShown(NotConfigured):
    """Its reason is for ``minicrawl components``. As an argument, each crawl would log it."""

    def __init__(self, reason: str) -> None:
        super().__init__()
        self._reason = reason

    def __str__(self) -> str:
        return self._reason


def _why_not(settings: BaseSettings, is_worker: bool) -> str | None:
    for name in ("LIVE_DISPLAY_ENABLED", "LOG_ENABLED"):
        if not settings.getbool(name):
            return f"{name} = False"
    if settings.getfloat("LOGSTATS_INTERVAL") <= 0:
        return "LOGSTATS_INTERVAL = 0"
    if not (os.isatty(2) and sys.stderr.isatty()):
        return "standard error is not a terminal"
    if (terminal := os.environ.get("TERM")) in ("dumb", "unknown"):
        return f"TERM is {terminal}"
    if os.isatty(1):
        feeds = [*settings.getdict("FEEDS"), settings["FEED_URI"]]
        if any(str(uri).startswith(("stdout:", "/dev/std")) for uri in feeds):
            return "a feed is written to the terminal"
    elif sys.__stdout__ is not None and stat.S_ISFIFO(os.fstat(1).st_mode):
        return "standard output is a pipe, whose reader may write to the terminal"
    # From another thread, it would be drawn over the program or prompt that has the terminal.
    has_terminal = is_installed() and threading.current_thread() is threading.main_thread()
    return None if is_worker or has_terminal else "the terminal is another program's"
