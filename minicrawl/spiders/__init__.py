"""Spiders say what to fetch, and what to take from each response."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from zope.interface import implementer

from minicrawl import signals
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Request, Response
from minicrawl.interfaces import ISpider
from minicrawl.urls import url_is_from_any_domain

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders.crawl import CrawlSpider, Rule
    from minicrawl.spiders.feed import CSVFeedSpider, XMLFeedSpider
    from minicrawl.spiders.sitemap import SitemapSpider

__all__ = ["CSVFeedSpider", "CrawlSpider", "Rule", "SitemapSpider", "Spider", "XMLFeedSpider"]

SpiderT = TypeVar("SpiderT", bound="Spider")

# Loaded on first use: they build on Spider, and a crawl needs at most one.
_HOMES = {
    "CrawlSpider": "crawl",
    "Rule": "crawl",
    "SitemapSpider": "sitemap",
    "CSVFeedSpider": "feed",
    "XMLFeedSpider": "feed",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


@implementer(ISpider)
class Spider:
    """The base of all spiders. Keyword arguments, such as those of ``-a``, become attributes."""

    name: str
    start_urls: list[str]
    custom_settings: dict[Any, Any] | None = None
    crawler: ICrawler
    settings: BaseSettings

    def __init__(self, name: str | None = None, **kwargs: Any) -> None:
        if name is not None:
            self.name = name
        if not getattr(self, "name", None):
            raise ConfigurationError(
                f"{type(self).__name__} has no name. Give it a name attribute."
            )
        vars(self).update(kwargs)
        if not hasattr(self, "start_urls"):
            self.start_urls = []

    @classmethod
    def from_crawler(cls: type[SpiderT], crawler: ICrawler, *args: Any, **kwargs: Any) -> SpiderT:
        spider = cls(*args, **kwargs)
        spider._set_crawler(crawler)
        return spider

    def _set_crawler(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.settings = crawler.settings
        crawler.signals.connect(self.close, signals.spider_closed)

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        settings.update(cls.custom_settings, "spider")

    @classmethod
    def handles_request(cls, request: Request) -> bool:
        domains = [cls.name, *(getattr(cls, "allowed_domains", None) or ())]
        return url_is_from_any_domain(request.url, domains)

    @property
    def logger(self) -> logging.LoggerAdapter[logging.Logger]:
        return SpiderLoggerAdapter(logging.getLogger(self.name), {"spider": self})

    def log(self, message: Any, level: int = logging.DEBUG, **kwargs: Any) -> None:
        self.logger.log(level, message, **kwargs)

    async def start(self) -> AsyncIterator[Any]:
        """The first requests, and any items. Override this or ``start_requests``."""
        for request in self.start_requests():
            yield request

    def start_requests(self) -> Iterable[Any]:
        # `-a start_urls=URL` gives one string.
        urls = [self.start_urls] if isinstance(self.start_urls, str) else self.start_urls
        for url in urls:
            try:
                request = Request(url, dont_filter=True)
            except (TypeError, ValueError) as error:
                if not hasattr(self, "crawler"):
                    raise
                self.crawler.failures.record("code", error, where="start_urls")
            else:
                yield request

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        """The default callback. Spiders with rules put theirs here, and leave ``parse`` free."""
        return self.parse(response, **kwargs)

    def parse(self, response: Response, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"{type(self).__name__} has no parse(). Define it, or give each request a callback."
        )

    @staticmethod
    def close(spider: Spider, reason: str) -> Any:
        closed = getattr(spider, "closed", None)
        return closed(reason) if callable(closed) else None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} at {id(self):#x}>"


class SpiderLoggerAdapter(logging.LoggerAdapter):  # type: ignore[type-arg]
    def process(self, msg: Any, kwargs: Any) -> tuple[Any, Any]:
        return msg, {**kwargs, "extra": {**(kwargs.get("extra") or {}), **(self.extra or {})}}
