"""A spider that finds its pages in sitemaps."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from minicrawl.compression import GZIP_MAGIC, DecompressionError, decompress
from minicrawl.exceptions import ConfigurationError, DownloadCancelledError
from minicrawl.http import Request, Response
from minicrawl.settings import default_settings
from minicrawl.sitemaps import Sitemap, sitemap_urls_from_robots
from minicrawl.spiders import Spider
from minicrawl.urls import LinkResolver, is_fetchable, split_url

if TYPE_CHECKING:
    from minicrawl.crawler import Crawler

__all__ = ["SitemapSpider", "iterloc"]

logger = logging.getLogger(__name__)


class SitemapSpider(Spider):
    """Starts from sitemaps or robots.txt files, and gives each page to its rule's callback."""

    sitemap_urls: Sequence[str] = ()
    sitemap_rules: Sequence[tuple[Any, Any]] = [("", "parse")]
    sitemap_follow: Sequence[Any] = [""]
    sitemap_alternate_links: bool = False

    _max_size: int = default_settings.DOWNLOAD_MAXSIZE
    _warn_size: int = default_settings.DOWNLOAD_WARNSIZE

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cbs = [(re.compile(rule), self._callback(name)) for rule, name in self.sitemap_rules]
        self._follow = [re.compile(pattern) for pattern in _one_or_many(self.sitemap_follow)]

    def _callback(self, name: Any) -> Any:
        if isinstance(name, str) and not hasattr(self, name):
            raise ConfigurationError(
                f"sitemap_rules names {name!r}, but {type(self).__name__} has no such method."
            )
        return getattr(self, name) if isinstance(name, str) else name

    def _set_crawler(self, crawler: Crawler) -> None:
        super()._set_crawler(crawler)
        settings = crawler.settings
        self._max_size = getattr(self, "download_maxsize", settings.getint("DOWNLOAD_MAXSIZE"))
        self._warn_size = getattr(self, "download_warnsize", settings.getint("DOWNLOAD_WARNSIZE"))

    def start_requests(self) -> Iterator[Request]:
        for url in _one_or_many(self.sitemap_urls):
            try:
                request = Request(url, self._parse_sitemap)
            except (TypeError, ValueError) as error:
                if not hasattr(self, "crawler"):
                    raise
                self.crawler.failures.record("code", error, where="sitemap_urls")
            else:
                yield request

    def sitemap_filter(self, entries: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
        """Override this to choose entries by their fields, such as ``lastmod``."""
        return entries

    def _parse_sitemap(self, response: Response) -> Iterator[Request]:
        body = self._get_sitemap_body(response)
        if body is None:
            return
        sitemap = Sitemap(body)
        if not sitemap.type:
            addresses = list(sitemap_urls_from_robots(body))
            if not addresses:
                is_robots = split_url(response.url).path.endswith("/robots.txt")
                problem = "names no sitemap" if is_robots else "is not a sitemap"
                logger.warning("%s %s. Check sitemap_urls.", response.url, problem)
            yield from (Request(url, self._parse_sitemap) for url in _resolve(addresses, response))
            return
        rules = self._cbs
        if sitemap.type == "sitemapindex":
            rules = [(pattern, self._parse_sitemap) for pattern in self._follow]
        for address in iterloc(self.sitemap_filter(sitemap), self.sitemap_alternate_links):
            # Patterns see the address as the sitemap spells it, before any escaping.
            for pattern, callback in rules:
                if pattern.search(address):
                    yield from (Request(url, callback) for url in _resolve([address], response))
                    break

    def _get_sitemap_body(self, response: Response) -> bytes | None:
        """The body without any gzip around it, or None if it cannot be had."""
        if not response.body.startswith(GZIP_MAGIC):
            return response.body
        meta = response.meta if response.request else {}
        try:
            body = decompress(response.body, "gzip", meta.get("download_maxsize", self._max_size))
        except (DecompressionError, DownloadCancelledError) as error:
            self.crawler.failures.record("download", error, response.url)
            return None
        if 0 < meta.get("download_warnsize", self._warn_size) < len(body):
            logger.warning(
                "%s inflates to %d bytes, over DOWNLOAD_WARNSIZE", response.url, len(body)
            )
        return body


def iterloc(entries: Iterable[dict[str, Any]], alt: bool = False) -> Iterator[str]:
    """The URL of each entry, and with *alt* its alternates too."""
    for entry in entries:
        yield entry["loc"]
        if alt:
            yield from entry.get("alternate", ())


def _resolve(addresses: Iterable[str], response: Response) -> Iterator[str]:
    resolver = LinkResolver(response.url, is_local=response.url.startswith("file:"))
    for address in addresses:
        try:
            url = resolver.resolve(address)
        except ValueError as error:
            logger.warning("Skipped an entry of %s: %s", response.url, error)
        else:
            if is_fetchable(url):
                yield url


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value
