"""Follows HTTP redirects by the rules of the Fetch standard, and refreshes."""

from __future__ import annotations

import logging
import string
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from minicrawl._components.hooks import spider_for
from minicrawl.core.events import AFTER_POST
from minicrawl.downloadermiddlewares._detours import ADMITTED, EXEMPT, Detours
from minicrawl.downloadermiddlewares.origins import keep_secrets_home, origin_of
from minicrawl.exceptions import IgnoreRequest, NotConfigured
from minicrawl.fingerprints import fingerprint
from minicrawl.http import HtmlResponse, TextResponse
from minicrawl.http.rawheaders import has_header
from minicrawl.http.refresh import find_meta_refresh, get_header_refresh
from minicrawl.http.spelling import keep_spelling, url_to_send
from minicrawl.middleware import SharesState
from minicrawl.spidermiddlewares.referer import RefererMiddleware
from minicrawl.urls import join_url

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders import Spider

__all__ = ["BaseRedirectMiddleware", "MetaRefreshMiddleware", "RedirectMiddleware"]

logger = logging.getLogger(__name__)

REDIRECT_CODES = frozenset({301, 302, 303, 307, 308})
_BODY_HEADERS = [
    f"Content-{each}" for each in ("Type", "Length", "Encoding", "Language", "Location")
]
_WEB = ("http://", "https://")


class BaseRedirectMiddleware(SharesState):
    enabled_setting = "REDIRECT_ENABLED"
    crawler: ICrawler

    def __init__(self, settings: BaseSettings) -> None:
        if not settings.getbool(self.enabled_setting):
            raise NotConfigured
        self.max_redirect_times = settings.getint("REDIRECT_MAX_TIMES")
        self.priority_adjust = settings.getint("REDIRECT_PRIORITY_ADJUST")
        self._referer = RefererMiddleware(settings) if settings.getbool("REFERER_ENABLED") else None

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def share_state(self, crawler: ICrawler) -> None:
        Detours.of(crawler)  # The parent of workers hears of redirects without meeting one.

    def handle_referer(self, request: Request, response: Response) -> None:
        """Apply the referrer policy anew, to where ``request`` now goes."""
        if self._referer is not None:
            self._referer.follow_redirect(request, response)

    def _build_redirect_request(
        self, source_request: Request, response: Response, *, url: str, **kwargs: Any
    ) -> Request:
        # The cookies are in the jar by now, which knows where they may go.
        redirected = source_request.replace(url=url, cookies=None, **kwargs)
        keep_spelling(redirected, url)
        keep_secrets_home(source_request, redirected)
        self.handle_referer(redirected, response)
        return redirected

    def _redirect_request_using_get(
        self, request: Request, response: Response, redirect_url: str
    ) -> Request:
        redirected = self._build_redirect_request(
            request, response, url=redirect_url, method="GET", body=b""
        )
        for name in _BODY_HEADERS:
            redirected.headers.pop(name, None)
        if request.method not in ("GET", "HEAD"):
            redirected.meta[AFTER_POST] = True
        return redirected

    def _redirect(self, redirected: Request, request: Request, *more: Any, **named: Any) -> Request:
        """Count the hop. The reason comes last, with or without the spider before it."""
        reason = named["reason"] if "reason" in named else more[-1]
        before, meta = request.meta, redirected.meta
        times = before.get("redirect_times", 0) + 1
        left = before.get("redirect_ttl", self.max_redirect_times)
        passed = [*before.get("redirect_urls", ()), request.url]
        if left < 1 or times > self.max_redirect_times:
            cause = f"more redirects than REDIRECT_MAX_TIMES ({self.max_redirect_times})"
            if hasattr(self, "crawler"):
                self.crawler.failures.dropped(cause, passed[0])
            raise IgnoreRequest(cause)
        meta["redirect_times"], meta["redirect_ttl"] = times, left - 1
        meta["redirect_urls"] = passed
        meta["redirect_reasons"] = [*before.get("redirect_reasons", ()), reason]
        redirected.priority = request.priority + self.priority_adjust
        # A chain is not its own duplicate; but where it goes from there is filtered as before.
        redirected.dont_filter = request.dont_filter and not meta.pop(EXEMPT, False)
        if not redirected.dont_filter and self._is_exempt(redirected, passed):
            redirected.dont_filter = meta[EXEMPT] = True
        logger.debug("Redirected (%s) from %s to %s", reason, request, redirected)
        return redirected

    def _is_exempt(self, redirected: Request, passed: list[str]) -> bool:
        """Whether the chain comes back to a URL that it has passed, or goes through a detour."""
        if redirected.url in redirected.meta.get(ADMITTED, ()):
            return True
        identify = fingerprint
        if hasattr(self, "crawler"):
            identify = self.crawler.request_fingerprinter.fingerprint
            detours = Detours.of(self.crawler)
            detours.learn(passed, redirected.url)
            if redirected.url in detours.urls:
                return True
        here = identify(redirected)
        return any(identify(redirected.replace(url=url)) == here for url in passed)


class RedirectMiddleware(BaseRedirectMiddleware):
    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        status = response.status
        if status not in REDIRECT_CODES:
            return response
        meta = request.meta
        spider = spider or (self.crawler.spider if hasattr(self, "crawler") else None)
        if (
            meta.get("dont_redirect")
            or meta.get("handle_httpstatus_all")
            or status in meta.get("handle_httpstatus_list", ())
            or status in getattr(spider, "handle_httpstatus_list", ())
            or (url := _location(request, response)) is None
        ):
            return response
        if request.method not in ("GET", "HEAD") and (
            status == 303 or (status in (301, 302) and request.method == "POST")
        ):
            redirected = self._redirect_request_using_get(request, response, url)
        else:
            redirected = self._build_redirect_request(request, response, url=url)
        return self._redirect(redirected, request, *spider_for(self._redirect, spider), status)


class MetaRefreshMiddleware(BaseRedirectMiddleware):
    enabled_setting = "METAREFRESH_ENABLED"

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._ignore_tags = tuple(settings.getlist("METAREFRESH_IGNORE_TAGS"))
        self._maxdelay = settings.getfloat("METAREFRESH_MAXDELAY")

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        delay = url = None
        if has_header(response.headers, b"Refresh") and isinstance(response, TextResponse):
            delay, url = get_header_refresh(response)
        if not url and isinstance(response, HtmlResponse):
            delay, url = find_meta_refresh(response, self._ignore_tags)
        if not url or delay is None or delay >= self._maxdelay or not url.startswith(_WEB):
            return response
        if request.meta.get("dont_redirect") or request.method == "HEAD":
            return response
        if url.partition("#")[0] == url_to_send(request).partition("#")[0]:
            # A page that reloads itself is the page, unless it is checking for a new cookie.
            has_reloaded = request.url in request.meta.get("redirect_urls", ())
            if has_reloaded or b"Set-Cookie" not in response.headers:
                return response
        redirected = self._redirect_request_using_get(request, response, url)
        return self._redirect(
            redirected, request, *spider_for(self._redirect, spider), "meta refresh"
        )


def _location(request: Request, response: Response) -> str | None:
    """Where a redirect leads, or None if that is nowhere on the web."""
    values = response.headers.getlist("Location")
    if not values or not values[0].strip():
        return None
    # Browsers escape the header's bytes as they are, whatever their charset.
    link = quote(values[0].strip(), safe=string.punctuation + " \t")
    try:
        url = join_url(url_to_send(request), link, "utf-8")
        origin_of(url)
    except ValueError:
        return None
    if "#" not in link and "#" in request.url:
        url = f"{url}#{request.url.partition('#')[2]}"
    return url if url.startswith(_WEB) else None
