"""What download handlers have in common."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, succeed

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["BaseDownloadHandler"]


class BaseDownloadHandler:
    """Add ``download_request(request)``: plain, returning a Deferred, or ``async``."""

    lazy = False

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = self._crawler = crawler  # Plug-ins read the second.

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        return construct(cls, crawler)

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
