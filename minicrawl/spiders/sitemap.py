"""A spider that finds its pages in sitemaps."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from twisted.internet.threads import deferToThreadPool

from minicrawl._async.reactor import get_reactor
from minicrawl._parsing.sitemaps import Sitemap, sitemap_urls_from_robots
from minicrawl.compression import GZIP_MAGIC, DecompressionError, inflate
from minicrawl.exceptions import ConfigurationError, DownloadCancelledError
from minicrawl.http import Request, Response
from minicrawl.settings import default_settings
from minicrawl.spiders import Spider
from minicrawl.urls import LinkResolver, split_url

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["SitemapSpider", "iterloc"]

logger = logging.getLogger(__name__)

# Larger ones are read in a thread. Gzip can make a thousand bytes of one.
_SMALL_BYTES = 256 * 1024
_SMALL_GZIP_BYTES = 1024

# The type, and the entries; or with no type, the sitemaps that a robots.txt file names.
_Content = tuple[str, Any]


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

    def _set_crawler(self, crawler: ICrawler) -> None:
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

    def _parse_sitemap(self, response: Response) -> Iterable[Request]:
        body = response.body
        reading = _Reading(partial(self._read, response), partial(self._requests, response))
        small = _SMALL_GZIP_BYTES if body.startswith(GZIP_MAGIC) else _SMALL_BYTES
        return iter(reading) if len(body) <= small else reading

    def _read(self, response: Response) -> _Content | None:
        if (body := self._get_sitemap_body(response)) is None:
            return None
        sitemap = Sitemap(body, source=response.url)
        return sitemap.type, sitemap.load() if sitemap.type else [*sitemap_urls_from_robots(body)]

    def _requests(self, response: Response, content: _Content | None) -> Iterator[Request]:
        if content is None:
            return
        kind, entries = content
        resolver = LinkResolver(response.url, is_local=response.url.startswith("file:"))

        def follow(address: str, callback: Any) -> Iterator[Request]:
            try:
                yield Request(resolver.target(address), callback)
            except ValueError as error:
                logger.warning("Skipped an entry of %s: %s", response.url, error)
                if hasattr(self, "crawler"):
                    cause = "a sitemap's entry that cannot be followed"
                    self.crawler.failures.dropped(cause, response.url)

        if not kind:
            if not entries:
                is_robots = split_url(response.url).path.endswith("/robots.txt")
                problem = "names no sitemap" if is_robots else "is not a sitemap"
                logger.warning("%s %s. Check sitemap_urls.", response.url, problem)
            for address in entries:
                yield from follow(address, self._parse_sitemap)
            return
        if hasattr(self, "crawler"):
            entries.damage.count(self.crawler)
        rules = self._cbs
        if kind == "sitemapindex":
            rules = [(pattern, self._parse_sitemap) for pattern in self._follow]
        for address in iterloc(self.sitemap_filter(entries), self.sitemap_alternate_links):
            # Patterns see the address as the sitemap spells it, before any escaping.
            for pattern, callback in rules:
                if pattern.search(address):
                    yield from follow(address, callback)
                    break

    def _get_sitemap_body(self, response: Response) -> bytes | None:
        """The body without any gzip around it, or None if it cannot be had."""
        if not response.body.startswith(GZIP_MAGIC):
            return response.body
        meta = response.meta if response.request else {}
        max_size = meta.get("download_maxsize", self._max_size)
        try:
            body, is_whole = inflate(response.body, "gzip", max_size)
        except (DecompressionError, DownloadCancelledError) as error:
            get_reactor().callFromThread(
                self.crawler.failures.record, "download", error, response.url
            )
            return None
        if not is_whole:
            logger.warning("The gzip data of %s broke off, so URLs may be missing.", response.url)
        if 0 < meta.get("download_warnsize", self._warn_size) < len(body):
            logger.warning(
                "%s inflates to %d bytes, over DOWNLOAD_WARNSIZE", response.url, len(body)
            )
        return body


class _Reading:
    """The engine awaits it, and it reads in a thread. A subclass may loop over it instead."""

    def __init__(self, read: Callable[[], Any], use: Callable[[Any], Iterator[Request]]) -> None:
        self._read = read
        self._use = use

    def __iter__(self) -> Iterator[Request]:
        return self._use(self._read())

    def __await__(self) -> Generator[Any, Any, Iterator[Request]]:
        reactor = get_reactor()
        reading = deferToThreadPool(reactor, reactor.getThreadPool(), self._read)
        return reading.addCallback(self._use).__await__()


def iterloc(
    entries: Iterable[dict[str, Any]] = (), alt: bool = False, *, it: Any = None
) -> Iterator[str]:
    """The URL of each entry, and with *alt* its alternates too. Scrapy calls the entries *it*."""
    for entry in entries if it is None else it:
        yield entry["loc"]
        if alt:
            yield from entry.get("alternate", ())


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value
