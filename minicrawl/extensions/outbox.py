"""Keeps a crawl from ending before its mail is sent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred

from minicrawl import signals
from minicrawl._remote import outbox

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["Outbox"]


class Outbox:
    """Also lends the crawl's TLS settings to any ``MailSender`` that was built without them."""

    run_in_workers = True

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._get_in_line, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Outbox:
        return cls(crawler)

    def _open(self) -> None:
        outbox.trust_by_crawl[self] = outbox.Trust.from_settings(self._crawler.settings)

    def _get_in_line(self) -> None:
        # Only now, to come after every other receiver, which may have mail of its own.
        self._crawler.signals.connect(self._close, signals.engine_stopped)

    def _close(self) -> Deferred[None]:
        return outbox.emptied().addCallback(self._forget)

    def _forget(self, _: object) -> None:
        outbox.trust_by_crawl.pop(self, None)
