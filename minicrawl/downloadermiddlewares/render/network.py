"""Downloads what one page asks for, through the crawl's middlewares."""

from __future__ import annotations

import json
import re
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import CancelledError, Deferred

from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._async.reactor import get_reactor
from minicrawl._components.hooks import bind_spider
from minicrawl._log.failures import describe
from minicrawl.core.events import TAKES_NO_TURN
from minicrawl.downloadermiddlewares.origins import origin_of
from minicrawl.downloadermiddlewares.redirect import REDIRECT_CODES
from minicrawl.downloadermiddlewares.render.messages import Given, Leave, Role, Wanted
from minicrawl.downloadermiddlewares.render.options import Options
from minicrawl.exceptions import IgnoreRequest
from minicrawl.http import HtmlResponse, Request, Response
from minicrawl.http.cookies import site_of
from minicrawl.http.request import NO_CALLBACK
from minicrawl.urls import host_of

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

MAX_BYTES = 64 * 1024 * 1024  # A body goes to the browser as one message.
MAX_PARTS = 2000

_ROUTE_META = ("proxy", "_auth_proxy", "_auth_checksum", "_scheme_proxy", "bindaddress")
_INHERITED_META = (
    *(*_ROUTE_META, "download_verify_certificates", "download_warnsize"),
    *("dont_obey_robotstxt", "allow_offsite", "dont_retry", "max_retry_times"),
)
# The browser has the cookies and follows the redirects. Only the whole page is cached or judged.
_OWN_META = dict.fromkeys(
    ("dont_merge_cookies", "dont_redirect", "dont_cache", "dont_sign_in"), True
)
# The page's other headers, such as an API key, go with what it asks of its own origin.
_OF_ONE_REQUEST = re.compile(
    rb"accept(-encoding)?$|content-|cookie$|referer$|origin$|host$|range$|if-|sec-", re.IGNORECASE
)
_OF_THE_TRANSFER = (b"content-length", b"transfer-encoding", b"alt-svc")
_MAKES_CONTENT = ("script", "xhr", "fetch")


class Network:
    def __init__(self, crawler: ICrawler, page: Response, options: Options, timeout: float) -> None:
        assert page.request is not None
        self.page = page  # the last that the tab was given, or was to be
        self.passed: list[str] = []
        self.refusal: Exception | None = None
        self.json_replies: list[dict[str, Any]] = []
        self.missing: list[tuple[str, str]] = []  # parts that the page surely needed, and why
        self.failed: list[tuple[str, str]] = []  # these, and those that sound pages lack too
        self._crawler = crawler
        self._request = page.request
        self._options = options
        self._timeout = timeout
        self._fetch = bind_spider(crawler.engine.downloader.fetch, crawler, 1)
        self._downloads: dict[Deferred[Any], Wanted] = {}
        self._count = 0
        self._is_open = True
        self.max_bytes = _max_bytes(crawler, self._request)

    def fetch(self, wanted: Wanted) -> Future[Given | None]:
        """For the browser's thread."""
        future: Future[Given | None] = Future()
        get_reactor().callFromThread(self._begin, wanted, future)
        return future

    def close(self) -> None:
        self._is_open = False
        for download, wanted in list(self._downloads.items()):
            self._note_missing(wanted, "it had not come yet")
            download.cancel()

    def _begin(self, wanted: Wanted, future: Future[Given | None]) -> None:
        def answer(result: Any) -> None:
            with suppress(InvalidStateError):  # The visit is over.
                if result is None or isinstance(result, Given):
                    future.set_result(result)
                else:
                    future.set_exception(Leave())

        if self._is_open:
            get = self._get_page if wanted.role is Role.PAGE else self._get_part
            get(wanted).addBoth(answer)

    @returns_deferred
    async def _get_page(self, wanted: Wanted) -> Given | None:
        if self._request.meta.get("dont_redirect") and not self._options.actions:
            return None
        passed = [*self.passed, self.page.url]
        try:
            most = self._crawler.settings.getint("REDIRECT_MAX_TIMES")
            if len(passed) > most + len(self._options.actions):
                cause = f"more redirects than REDIRECT_MAX_TIMES ({most})"
                self._crawler.failures.dropped(cause, self._request.url)
                raise IgnoreRequest(cause)
            response = await self._download(wanted, passed)
        except Exception as error:
            if self._is_open:
                self.refusal = error
            raise
        if response.status in (204, 205):  # The tab stays where it is.
            return as_given(response)
        self.page = response
        self.passed = passed
        if not (response.status in REDIRECT_CODES or isinstance(response, HtmlResponse)):
            raise Leave
        return as_given(response)

    @returns_deferred
    async def _get_part(self, wanted: Wanted) -> Given | None:
        self._count += 1
        if self._count > MAX_PARTS:
            self._note_missing(wanted, f"the page asked for more than {MAX_PARTS} parts")
            return None
        try:
            response = await self._download(wanted, [])
        except Exception as error:
            if self._is_open:
                self._crawler.stats.inc_value("render/failed_parts")
                self._note_missing(wanted, describe(error))
            return None
        if response.status >= 400:
            self._note_missing(wanted, f"HTTP status {response.status}", response.status)
        self._keep_json(wanted, response)
        return as_given(response)

    async def _download(self, wanted: Wanted, passed: list[str]) -> Response:
        if not wanted.url.startswith(("http://", "https://")):
            raise IgnoreRequest("A page may ask only for http: and https: addresses.")
        result: Any = self._request_for(wanted, passed)
        self._crawler.stats.inc_value("render/parts")
        while isinstance(result, Request):  # a retry
            if not self._is_open:
                raise CancelledError
            download = to_deferred(self._fetch(result))
            self._downloads[download] = wanted
            try:
                result = await download
            finally:
                del self._downloads[download]
        response: Response = result
        return response

    def _request_for(self, wanted: Wanted, passed: list[str]) -> Request:
        page = self._request
        meta = {key: page.meta[key] for key in _INHERITED_META if key in page.meta} | _OWN_META
        meta.update(render=False, download_timeout=self._timeout, download_maxsize=self.max_bytes)
        if wanted.role is Role.PAGE:
            meta["redirect_urls"] = [*page.meta.get("redirect_urls", ()), *passed]
            meta["depth"] = page.meta.get("depth", 0)
            if "download_slot" in page.meta:
                meta["download_slot"] = page.meta["download_slot"]
        else:
            meta[TAKES_NO_TURN] = True
        if wanted.role is Role.PART:
            meta["allow_offsite"] = True  # Scripts are commonly kept on other hosts.
        request = Request(
            wanted.url,
            NO_CALLBACK,
            method=wanted.method,
            headers=wanted.headers,
            body=wanted.body,
            meta=meta | {"verbatim_url": True},
            dont_filter=page.dont_filter and host_of(wanted.url) == host_of(page.url),
        )
        is_home = origin_of(wanted.url) == origin_of(page.url)
        for name, values in page.headers.items():
            lower = name.lower()
            if lower in (b"user-agent", b"accept-language", b"proxy-authorization"):
                request.headers[name] = values
            elif is_home and not _OF_ONE_REQUEST.match(name):
                request.headers.setdefault(name, values)
        return request

    def _note_missing(self, wanted: Wanted, cause: str, status: int | None = None) -> None:
        if wanted.kind not in _MAKES_CONTENT:
            return
        self.failed.append((wanted.url, cause))
        is_own = site_of(host_of(wanted.url)) == site_of(host_of(self.page.url))
        is_down = status is not None and (status >= 500 or status == 429)
        # Elsewhere it is mostly trackers that are out of reach, but search services that are down.
        if (is_own and status in (None, 403)) or (is_down and (is_own or wanted.kind != "script")):
            self.missing.append((wanted.url, cause))

    def _keep_json(self, wanted: Wanted, response: Response) -> None:
        pattern = self._options.json
        is_data = wanted.kind in ("xhr", "fetch")
        if pattern is not None and is_data and re.search(pattern, wanted.url):
            with suppress(ValueError, RecursionError):
                value = json.loads(response.body)
                self.json_replies.append(
                    {"url": wanted.url, "status": response.status, "json": value}
                )


def _max_bytes(crawler: ICrawler, request: Request) -> int:
    default = getattr(crawler.spider, "download_maxsize", crawler.settings["DOWNLOAD_MAXSIZE"])
    return min(MAX_BYTES, int(request.meta.get("download_maxsize", default) or MAX_BYTES))


def as_given(response: Response) -> Given:
    headers = response.headers.copy()
    body = response.body
    if isinstance(response, HtmlResponse):  # So that the browser reads the text that we would.
        is_xhtml = b"xhtml" in (headers.get("Content-Type") or b"")
        if not is_xhtml:
            headers["Content-Type"] = f"text/html; charset={response.encoding}"
        headers.pop("Content-Disposition", None)
    pairs = [
        (name.decode("latin-1"), value.decode(errors="replace"))
        for name, value in headers.to_pairs()
        if name.lower() not in _OF_THE_TRANSFER
    ]
    return Given(response.status, pairs, body)
