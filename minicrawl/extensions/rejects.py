"""Keeps the items that did not get through, if ``REJECTS_FILE`` names a file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from minicrawl.exceptions import NotConfigured

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["Rejects"]


class Rejects:
    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        if not crawler.settings["REJECTS_FILE"]:
            raise NotConfigured
        from minicrawl.extensions.feedexport.rejects import RejectsFeed

        self._feed = RejectsFeed(crawler)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)
