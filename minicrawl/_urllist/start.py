"""Starts a crawl from a list. A spider that reads ``start_urls`` itself finds the list there."""

from __future__ import annotations

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Sequence
from inspect import isfunction, unwrap
from itertools import islice
from types import CodeType
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl._async.blocking import LOCAL, in_thread
from minicrawl._async.coroutines import to_awaitable
from minicrawl._urllist.columns import ColumnsMiddleware, meta_of, steers_the_crawl
from minicrawl._urllist.listing import STDIN, BadRow, Row, UrlList
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Request
from minicrawl.spiders.sitemap import SitemapSpider

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.urls")

ROWS_AT_ONCE = 500
_NEXT_TO_THE_SPIDER = 10_000
_STARTS = ("start", "start_requests")
_names_a_sitemap = re.compile(r"(?:/robots\.txt|\.xml|\.gz|sitemap[^/]*)(?:[?#]|\Z)", re.I).search


class TakesRows(ABC):
    """A built-in spider that makes the request for a row itself."""

    @abstractmethod
    def request_for_row(self, row: Row) -> Request:
        """Raises ValueError if the row's address is not for this spider."""


def start_from_list(crawler: ICrawler) -> None:
    """To be called before the settings are frozen."""
    settings = crawler.settings
    if not settings["URLS_FILE"]:
        raise ConfigurationError("--urls-column (URLS_COLUMN) is for a list. Give --urls too.")
    urls = StartUrls(crawler)
    spider = crawler.spider
    crawler.signals.connect(urls.close, signals.engine_stopped)
    if not crawler.is_worker:
        urls.announce()
    if _reads_start_urls(spider):
        spider.start_urls = urls
        name = "SPIDER_MIDDLEWARES_BASE"
        chain = settings.getdict(name) | {ColumnsMiddleware: _NEXT_TO_THE_SPIDER}
        settings.set(name, chain, settings.getpriority(name) or 0)
    elif crawler.start_from is None:
        crawler.start_from = urls.requests
        if not crawler.is_worker and any(name in _STARTS for name, _ in _own_methods(spider)):
            logger.info("The spider's own start does not read start_urls, so the list replaces it")


class StartUrls(Sequence[str]):
    """The list's addresses. Each use reads the file again."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._list: UrlList | None = None
        self._length: int | None = None
        self._reported = 0  # rows, in the longest reading so far

    def __repr__(self) -> str:
        return f"<the addresses in {self._crawler.settings['URLS_FILE']}>"

    def __deepcopy__(self, memo: object) -> StartUrls:
        return self

    def _opened(self) -> UrlList:
        if self._list is None:
            settings = self._crawler.settings
            name = str(settings["URLS_FILE"])
            if name == STDIN and self._crawler.is_worker:
                raise ConfigurationError(
                    "A callback reads start_urls, and a worker has no standard input. "
                    "Give --urls a file."
                )
            column = settings["URLS_COLUMN"]
            self._list = UrlList(name, None if column is None else str(column))
        return self._list

    def announce(self) -> None:
        listing = self._opened()
        self._crawler.checkpoints.inputs["--urls"] = listing.digest()
        for level, text in listing.notes:
            logger.log(level, "%s", text)
        if not isinstance(self._crawler.spider, TakesRows):
            for name in filter(steers_the_crawl, listing.names):
                logger.warning(
                    "meta[%r] steers the crawl, so that column is in meta[%r]",
                    name,
                    f"column {name}",
                )

    def close(self) -> None:
        if self._list is not None:
            self._list.close()

    # In place of the spider's start

    async def requests(self) -> AsyncIterator[Request]:
        rows = self._opened().rows()

        def read_more() -> list[Row | BadRow]:
            return list(islice(rows, ROWS_AT_ONCE))

        while batch := await to_awaitable(in_thread(LOCAL, read_more)):
            for row in batch:
                if isinstance(row, BadRow):
                    self._skip(row)
                    continue
                try:
                    request = _request_for(self._crawler.spider, row)
                except ValueError as error:
                    self._skip(BadRow(f"{row.url[:200]} in the list", str(error)))
                else:
                    yield request

    def _skip(self, row: BadRow) -> None:
        logger.warning("Skipped %s: %s", *row)
        self._crawler.stats.inc_value("urls/skipped")
        self._crawler.failures.dropped("a row of the list without a usable address", row.place)

    # As the spider's start_urls

    def __iter__(self) -> Iterator[str]:
        columns = self._crawler.engine and self._crawler.get_spider_middleware(ColumnsMiddleware)
        for number, row in enumerate(self._opened().rows(), 1):
            if isinstance(row, Row):
                if columns:
                    columns.took(row)
                yield row.url
            elif number > self._reported:
                self._reported = number
                self._skip(row)
        if columns:
            columns.took(None)

    def _quietly(self) -> Iterator[str]:
        return (row.url for row in self._opened().rows() if isinstance(row, Row))

    def __bool__(self) -> bool:
        return True  # A list without addresses is refused.

    def __contains__(self, url: object) -> bool:
        return any(each == url for each in self._quietly())

    def __len__(self) -> int:
        if self._length is None:
            self._length = sum(1 for _ in self._quietly())
        return self._length

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return list(self)[place]
        url = next(islice(self, place + len(self) if place < 0 else place, None), None)
        if url is None:
            raise IndexError("the list of URLs is not so long")
        return url


def _request_for(spider: Any, row: Row) -> Request:
    if isinstance(spider, TakesRows):
        return spider.request_for_row(row)
    callback = None
    if isinstance(spider, SitemapSpider):
        by_rule = (method for pattern, method in spider._cbs if pattern.search(row.url))
        callback = spider._parse_sitemap if _names_a_sitemap(row.url) else next(by_rule, None)
    return Request(row.url, callback, meta=meta_of(row.columns), dont_filter=True)


def _own_methods(spider: Any) -> Iterator[tuple[str, CodeType]]:
    for cls in type(spider).__mro__:
        if not cls.__module__.startswith("minicrawl."):
            for name, member in vars(cls).items():
                if isfunction(member) and isfunction(method := unwrap(member)):
                    yield name, method.__code__


def _reads_start_urls(spider: Any) -> bool:
    """Whether it has a start of its own, which gets at them: itself, by super() or later."""
    methods = [(name, _names_in(code)) for name, code in _own_methods(spider)]
    starts = [(name, names) for name, names in methods if name in _STARTS]
    if not starts:
        return False
    own = {name for name, _ in starts}
    calls_ours = any(
        names & set(_STARTS) if "super" in names else names & (set(_STARTS) - own)
        for _, names in starts
    )
    if calls_ours and not isinstance(spider, SitemapSpider):
        return True
    building = ("__init__", "from_crawler")
    return any("start_urls" in names for name, names in methods if name not in building)


def _names_in(code: CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*map(_names_in, inner))
