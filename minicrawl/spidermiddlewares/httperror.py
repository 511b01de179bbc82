"""Keeps unsuccessful responses from callbacks that did not ask for them."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from minicrawl.exceptions import IgnoreRequest

if TYPE_CHECKING:
    from minicrawl.http import Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders import Spider

__all__ = ["HttpError", "HttpErrorMiddleware"]

logger = logging.getLogger(__name__)


class HttpError(IgnoreRequest):
    """What an errback gets for a response whose status the callback does not handle."""

    def __init__(self, response: Response, *args: Any) -> None:
        super().__init__(*args)
        self.response = response


class HttpErrorMiddleware:
    crawler: ICrawler

    def __init__(self, settings: BaseSettings) -> None:
        self.handle_httpstatus_all = settings.getbool("HTTPERROR_ALLOW_ALL")
        codes = settings.getlist("HTTPERROR_ALLOWED_CODES")
        self.handle_httpstatus_list = [int(code) for code in codes]

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        if 200 <= response.status < 300 or response.meta.get("handle_httpstatus_all"):
            return
        allowed = response.meta.get("handle_httpstatus_list")
        if allowed is None:
            if self.handle_httpstatus_all:
                return
            spider = spider or (self.crawler.spider if hasattr(self, "crawler") else None)
            allowed = getattr(spider, "handle_httpstatus_list", self.handle_httpstatus_list)
        if response.status not in allowed:
            raise HttpError(response, f"HTTP status {response.status}")

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> Iterable[Any] | None:
        if not isinstance(exception, HttpError):
            return None
        crawler = spider.crawler if spider and not hasattr(self, "crawler") else self.crawler
        crawler.stats.inc_value("httperror/response_ignored_count")
        crawler.stats.inc_value(f"httperror/response_ignored_status_count/{response.status}")
        crawler.failures.dropped(f"HTTP status {response.status}", response.url)
        logger.info("Skipped %s: the spider does not handle this status", response)
        return ()
