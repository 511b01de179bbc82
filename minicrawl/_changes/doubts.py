"""Counts the trouble that may cost a job in Redis items, and that is not among its failures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from minicrawl import signals
from minicrawl._changes.visits import FAILED, UNSOUND, state_of, state_of_filtered
from minicrawl._log.omissions import item_incomplete, page_damaged
from minicrawl.core import events
from minicrawl.core.figures import DOUBTFUL

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

page_doubted = object()  # A signal.

# Figures. Together they may mean that an item was dropped for a file that failed.
INCOMPLETE = "incomplete"
DROPPED = "dropped"


class DoubtReporter:
    """In the process that runs the callbacks, since only that one has the responses."""

    run_in_workers = True

    def __init__(self, crawler: ICrawler) -> None:
        self._signals = crawler.signals
        crawler.signals.connect(self._judge_lease, events.lease_scraped)
        crawler.signals.connect(self._judge_redirect, events.replacement_dropped)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def _judge_lease(self, lease: Lease) -> None:
        if lease.failure is None and state_of(lease) in (FAILED, UNSOUND):
            self._signals.send_catch_log(page_doubted)

    def _judge_redirect(self, request: Request) -> None:
        if state_of_filtered(request) == FAILED:
            self._signals.send_catch_log(page_doubted)


class DoubtCounter:
    """Among the figures, which the server adds up over all machines and runs."""

    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        self._figures = crawler.figures
        connect = crawler.signals.connect
        connect(self._count_doubtful, page_doubted)
        connect(self._count_doubtful, page_damaged)
        connect(self._count_incomplete, item_incomplete)
        connect(self._count_dropped, signals.item_dropped)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def _count_doubtful(self) -> None:
        self._figures.run[DOUBTFUL] += 1

    def _count_incomplete(self) -> None:
        self._figures.run[INCOMPLETE] += 1

    def _count_dropped(self) -> None:
        self._figures.run[DROPPED] += 1
