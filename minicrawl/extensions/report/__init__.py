"""Writes a page about the crawl to REPORT_FILE.

``traffic`` and ``fields`` keep the figures, in bounded memory; ``page`` and ``charts`` show them.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import NotConfigured

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["Report"]


class Report:
    """Only a switch, so that a crawl without a report imports none of the rest."""

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        if not crawler.settings["REPORT_FILE"]:
            raise NotConfigured
        from minicrawl.extensions.report.recording import Reporter, watch_downloads

        if crawler.is_worker:
            send = partial(crawler.signals.send_catch_log, Reporter.signal)
            watch_downloads(crawler, lambda download: send(news=download))
            return cls()
        return Reporter(crawler)
