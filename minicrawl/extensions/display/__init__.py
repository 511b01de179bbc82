"""Shows a crawl's progress under the log, on a terminal. ``panel`` is what, ``screen`` is how."""

from __future__ import annotations

import os
import stat
import sys
import threading
from typing import TYPE_CHECKING

from minicrawl import log, signals
from minicrawl.exceptions import NotConfigured

if TYPE_CHECKING:
    from minicrawl.crawler import Crawler
    from minicrawl.settings import BaseSettings

__all__ = ["LiveDisplay"]


class LiveDisplay:
    def __init__(self, crawler: Crawler) -> None:
        is_worker = hasattr(crawler.stats, "relay")
        # From another thread, it would be drawn over the program or prompt that has the terminal.
        has_terminal = log.is_installed() and threading.current_thread() is threading.main_thread()
        if not (_is_wanted(crawler.settings) and (is_worker or has_terminal)):
            raise NotConfigured
        from minicrawl.extensions.display.panel import Panel
        from minicrawl.extensions.display.screen import Screen, give_way_to_parent

        if is_worker:
            give_way_to_parent()
        else:
            panel = Panel(crawler)
            crawler.signals.connect(lambda: Screen.show(panel), signals.engine_started)
            crawler.signals.connect(lambda: Screen.hide(panel), signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> LiveDisplay:
        return cls(crawler)


def _is_wanted(settings: BaseSettings) -> bool:
    return (
        settings.getbool("LIVE_DISPLAY_ENABLED")
        and settings.getbool("LOG_ENABLED")
        and settings.getfloat("LOGSTATS_INTERVAL") > 0
        and os.isatty(2)
        and sys.stderr.isatty()
        and os.environ.get("TERM") not in ("dumb", "unknown")
        and not _shares_the_terminal(settings)
    )


def _shares_the_terminal(settings: BaseSettings) -> bool:
    """Whether a feed, or a program such as ``less`` that reads our output, may write there too."""
    if os.isatty(1):
        feeds = [*settings.getdict("FEEDS"), settings["FEED_URI"]]
        return any(str(uri).startswith(("stdout:", "/dev/std")) for uri in feeds)
    return sys.__stdout__ is not None and stat.S_ISFIFO(os.fstat(1).st_mode)
