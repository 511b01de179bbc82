"""Gives each request its ``download_timeout``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from minicrawl import signals

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["DownloadTimeoutMiddleware"]


class DownloadTimeoutMiddleware:
    def __init__(self, timeout: float = 180) -> None:
        self._timeout = timeout

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls(crawler.settings.getfloat("DOWNLOAD_TIMEOUT"))
        crawler.signals.connect(middleware.spider_opened, signals.spider_opened)
        return middleware

    def spider_opened(self, spider: Spider) -> None:
        self._timeout = float(getattr(spider, "download_timeout", self._timeout) or 0)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if self._timeout:
            request.meta.setdefault("download_timeout", self._timeout)
