"""Gives each distinct page under a URL as Markdown.

The spider remembers nothing, so that it runs alike as a job, in workers and on many machines. The
scope travels in each request's ``meta``. Pages with the same content are told apart by the
duplicate filter, which all those modes share: an item travels in a *claim*, a request for a
``data:`` URL that is the digest of the page's content, and only the first claim to a digest
reaches its callback.
"""

from __future__ import annotations

import inspect
import logging
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from minicrawl._html.content import Content
from minicrawl._html.inline import without_controls
from minicrawl._html.markdown import to_markdown
from minicrawl._parsing.sitemaps import sitemap_urls_from_robots
from minicrawl._site.scope import READ_FOR, PageFingerprinter, identity, is_inside, scope_of, tidied
from minicrawl.core.events import IS_A_GUESS
from minicrawl.exceptions import DownloadError, IgnoreRequest
from minicrawl.http import HtmlResponse, Request, Response
from minicrawl.http._rendering import default_wish, route_of
from minicrawl.linkextractors import IGNORED_EXTENSIONS, LinkExtractor
from minicrawl.spidermiddlewares.httperror import HttpError
from minicrawl.spiders.sitemap import SitemapSpider
from minicrawl.urls import join_url, split_url, strip_url, url_has_any_extension

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.interfaces import ICrawler

SCOPE = "site_scope"
# In meta, with a list of URLs: the address of a row, and its other columns.
START = "site_start"
COLUMNS = "site_columns"
_CLAIM_PRIORITY = 1_000_000
_PLAIN = {"render": False}
_NOT_PAGES = {f".{extension}" for extension in IGNORED_EXTENSIONS}
_LINKS = LinkExtractor(tags=("a", "area", "frame", "iframe"), attrs=("href", "src"))
_TARGET = re.compile(r"\]\(https?:[^()\s]*\)")
_CANONICAL = "//link[translate(normalize-space(@rel), 'CANOIL', 'canoil') = 'canonical']/@href"


class ScopeMiddleware:
    """Keeps redirects, too, from leaving the site."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> ScopeMiddleware:
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        scope = request.meta.get(SCOPE)
        if scope and not self._crawler.spider.may_visit(request.url, scope):
            raise IgnoreRequest(f"A redirect has led out of {scope}")


class SiteSpider(SitemapSpider):
    url = ""  # unless a list has the addresses
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()

    custom_settings = {
        "ROBOTSTXT_OBEY": True,
        "HTML_PARSER": "html5",
        "DEPTH_PRIORITY": 1,  # so that a limit keeps the pages nearest to the start
        "REQUEST_FINGERPRINTER_CLASS": PageFingerprinter,
        "DOWNLOADER_MIDDLEWARES": {ScopeMiddleware: 40},
    }

    def start_requests(self) -> Iterator[Request]:
        yield Request(self._tidied(self.url), self.parse_start, errback=self.start_failed)

    def _tidied(self, url: str, scope: str | None = None) -> str:
        return tidied(url, scope) + self._route(url)

    def _route(self, url: str) -> str:
        """Only in a browser is it a page of its own."""
        route = route_of(url)
        return route if route and default_wish(self.settings) else ""

    def may_visit(self, url: str, scope: str) -> bool:
        return is_inside(url, scope) and not _matches(self.exclude, url)

    def _is_wanted(self, url: str) -> bool:
        return (not self.include or _matches(self.include, url)) and not _matches(self.exclude, url)

    async def parse_start(self, response: Response) -> AsyncIterator[Request]:
        scope = response.meta[SCOPE] = scope_of(response.meta.get(START, self.url), response.url)
        level = logging.INFO if self.url else logging.DEBUG
        self.logger.log(level, "Reading the pages under %s", strip_url(scope))
        if not isinstance(response, HtmlResponse):
            self.logger.warning("%s is no HTML page. Start from one.", strip_url(response.url))
        async for request in self.parse_page(response):
            yield request
        for request in await self._find_sitemaps(scope, response):
            yield request

    async def start_failed(self, failure: Failure) -> list[Request]:
        """A folder may have no page of its own, while a sitemap lists those in it."""
        if not isinstance(failure.value, HttpError):
            failure.raiseException()
        response = failure.value.response
        self.crawler.failures.dropped(f"HTTP status {response.status}", response.url)
        scope = scope_of(response.meta.get(START, self.url), response.url)
        return await self._find_sitemaps(scope, response)

    async def _find_sitemaps(self, scope: str, start: Response) -> list[Request]:
        meta = {"dont_obey_robotstxt": True, IS_A_GUESS: True}
        robots = await self._look_at(join_url(scope, "/robots.txt"), **meta)
        named = list(sitemap_urls_from_robots(robots.body, robots.url)) if robots else []
        named = [url for url in named if url.startswith(("http://", "https://"))]
        usual = [f"{scope}sitemap.xml", *([] if named else [join_url(scope, "/sitemap.xml")])]
        return [
            *(self._sitemap(url, scope, start) for url in named),
            *(self._sitemap(url, scope, start, self.guess_failed) for url in usual),
        ]

    async def _look_at(self, url: str, **meta: Any) -> Response | None:
        try:
            response = await self.crawler.engine.download(Request(url, meta=_PLAIN | meta))
        except (DownloadError, IgnoreRequest):
            return None
        return response if response.status == 200 else None

    def _sitemap(self, url: str, scope: str, source: Response, errback: Any = None) -> Request:
        meta = {**_PLAIN, "depth_reset": True, **_row_of(source)}
        if errback is not None:
            meta[IS_A_GUESS] = True
        if COLUMNS in meta:
            meta[READ_FOR] = scope
        return Request(
            url, self.parse_sitemap, errback=errback, meta=meta, cb_kwargs={"scope": scope}
        )

    def guess_failed(self, failure: Failure) -> None:
        self.logger.debug("No sitemap: %s", failure.value)

    async def parse_sitemap(self, response: Response, scope: str) -> AsyncIterator[Request]:
        if re.match(rb"\s*<(?:!doctype )?html", response.body[:200], re.I):
            return  # Many sites answer any address with a page.
        entries: Any = self._parse_sitemap(response)
        for entry in await entries if inspect.isawaitable(entries) else entries:
            if entry.callback == self._parse_sitemap:
                yield self._sitemap(entry.url, scope, response)
            elif not url_has_any_extension(entry.url, _NOT_PAGES):
                for request in self._visit(entry.url, scope, response):
                    yield request

    def _visit(self, url: str, scope: str, source: Response) -> list[Request]:
        if not is_inside(url, scope) or _matches(self.exclude, url := self._tidied(url, scope)):
            return []
        return [Request(url, self.parse_page, meta={SCOPE: scope, **_row_of(source)})]

    async def parse_page(self, response: Response) -> AsyncIterator[Request]:
        scope = response.meta[SCOPE]
        # A script may have taken a rendered page elsewhere.
        if not isinstance(response, HtmlResponse) or not is_inside(response.url, scope):
            return
        url = self._tidied(response.url)
        original = await self._original_of(response, scope)
        if original is None and self._is_wanted(url):
            yield self._claim(response, url)
        found = (link.url for link in _LINKS.extract_links(response))
        links = dict.fromkeys(link.partition("#")[0] + self._route(link) for link in found)
        for link in [*filter(None, [original]), *links]:
            for request in self._visit(link, scope, response):
                yield request

    async def _original_of(self, response: HtmlResponse, scope: str) -> str | None:
        """The page that this one says it is a copy of, if that one will give an item."""
        url = _canonical_of(response, scope)
        if url is None or not self._is_wanted(url):
            return None
        # A template that names the front page on every page is a common mistake.
        is_other_path = split_url(identity(url)).path != split_url(identity(response.url)).path
        if is_other_path and identity(url).rstrip("/") == identity(scope).rstrip("/"):
            return None
        original = await self._look_at(url, **{SCOPE: scope})
        if not isinstance(original, HtmlResponse):
            return None
        leads_to = (original.url, _canonical_of(original, scope) or original.url)
        return None if identity(response.url) in map(identity, leads_to) else url

    def _read_page(self, response: HtmlResponse, url: str) -> tuple[dict[str, str], str]:
        """The item, and the digest of its content."""
        links = []

        def resolve(link: str) -> str:
            links.append(link)
            return response.link_resolver.resolve(link)

        title = response.xpath("normalize-space((//title[not(ancestor::svg)])[1])").get()
        title = without_controls(title or response.xpath("normalize-space(//h1)").get(""))
        markdown = to_markdown(Content(response.selector.root), resolve)
        # With links as the page spells them, which is the same wherever a copy of it lies.
        digest = sha256(repr((title, _TARGET.sub("]", markdown), links)).encode()).hexdigest()
        item = {"url": strip_url(url) + route_of(url), "title": title, "markdown": markdown}
        for name, value in response.meta.get(COLUMNS, {}).items():
            item[f"column {name}" if name in item else name] = value
        return item, digest

    def _claim(self, response: HtmlResponse, url: str) -> Request:
        item, digest = self._read_page(response, url)
        return Request(
            f"data:,{digest}",
            self.parse_claim,
            priority=_CLAIM_PRIORITY,
            meta={**_PLAIN, "depth_reset": True, "dont_cache": True},
            cb_kwargs={"item": item},
        )

    def parse_claim(self, response: Response, item: dict[str, str]) -> dict[str, str]:
        self.crawler.stats.inc_value("response_received_count", -1)  # A claim is not a page.
        return item


def _row_of(response: Response) -> dict[str, Any]:
    return {COLUMNS: response.meta[COLUMNS]} if COLUMNS in response.meta else {}


def _matches(patterns: Sequence[str], url: str) -> bool:
    return any(re.search(pattern, url) for pattern in patterns)


def _canonical_of(response: HtmlResponse, scope: str) -> str | None:
    """The canonical address, if it is another one in the scope."""
    try:
        url = response.link_resolver.resolve(response.xpath(_CANONICAL).get() or response.url)
    except ValueError:
        return None
    if not is_inside(url, scope):
        return None
    url = tidied(url, scope)
    return None if identity(url) == identity(response.url) else url
