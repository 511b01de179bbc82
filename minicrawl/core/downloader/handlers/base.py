"""What download handlers have in common."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, succeed

from minicrawl.settings import BaseSettings

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["BaseDownloadHandler"]


class BaseDownloadHandler:
    """Add ``download_request(request)``: plain, returning a Deferred, or ``async``."""

    lazy = False

    def __init__(self, settings: Any = None, crawler: Any = None) -> None:
        """It takes ``(crawler)``, or as in Scrapy 2.11 ``(settings, crawler)``."""
        if crawler is None and not isinstance(settings, BaseSettings):
            crawler = settings
        self.crawler: ICrawler = crawler
        self._crawler = crawler  # Plug-ins read this one.

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        handler = construct(cls, crawler)
        handler.crawler = crawler  # Also for a subclass that takes the settings alone.
        return handler

    def download_request(self, request: Any) -> Any:
        raise NotImplementedError(f"Give {type(self).__name__} a download_request(request).")

    def close(self) -> Deferred[None]:
        return succeed(None)


def construct(cls: Any, crawler: ICrawler) -> Any:
    """Call a constructor of any dialect: (), (crawler), (settings) or (settings, crawler)."""
    names = list(inspect.signature(cls).parameters)
    if "settings" not in names:
        return cls(crawler) if names else cls()
    if "crawler" in names:
        return cls(settings=crawler.settings, crawler=crawler)
    return cls(crawler.settings)
