"""Gives a page as a browser leaves it. Only a crawl that asks for that imports it.

Theory of operation
-------------------
The browser has no network of its own. The page is downloaded like any other, and handed to a tab.
Whatever the tab asks for next is paused, downloaded by the crawl, and handed to it too, each hop of
a redirect apart. So the crawl's proxies, certificates, limits and rules hold with no second copy
of them. What is not paused, such as a pop-up, goes to a proxy that does not exist.

    reactor:  RenderMiddleware --> Renderer -------> Network --> the downloader
                                      | Visit           ^ Wanted
    thread:                        Browser --> Tab -----'

Playwright runs in a thread with a loop of its own, so any reactor will do. Only plain data crosses.
Tabs are used again, since most of a new one's cost is its process.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredSemaphore

from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._parsing.shells import is_empty_shell
from minicrawl.core.events import SENT_UNDER
from minicrawl.core.slots import Recalled
from minicrawl.downloadermiddlewares.render.auto import Learner
from minicrawl.downloadermiddlewares.render.cookies import CookieExchange
from minicrawl.downloadermiddlewares.render.messages import (
    BrowserLost,
    NoBrowser,
    Profile,
    Sight,
    Visit,
)
from minicrawl.downloadermiddlewares.render.network import Network, as_given
from minicrawl.downloadermiddlewares.render.options import Options
from minicrawl.downloadermiddlewares.retry import get_retry_request
from minicrawl.exceptions import DownloadCancelledError, DownloadError
from minicrawl.http import HtmlResponse, RenderedResponse, Request, Response
from minicrawl.http.spelling import url_to_send
from minicrawl.spiders._session import expiry_test
from minicrawl.urls import host_of

if TYPE_CHECKING:
    from minicrawl.downloadermiddlewares._caveats import Caveat
    from minicrawl.downloadermiddlewares.render.browser import Browser
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.render")

TRIES_OF_A_LOST_BROWSER = 3
MAX_LEARNERS = 1000
NO_PLAYWRIGHT = "Rendering needs Playwright. Run: pip install 'minicrawl[browser]'"
# They describe the source, which may stay the same while the page changes.
_OF_THE_SOURCE = ("Content-Length", "ETag", "Last-Modified", "Transfer-Encoding")


class Renderer:
    def __init__(self, crawler: ICrawler, incomplete: Caveat) -> None:
        self._crawler = crawler
        self._settings = crawler.settings
        self._incomplete = incomplete
        self._turns = DeferredSemaphore(self._settings.getint("RENDER_MAX_PAGES"))
        self._browser: Browser | None = None
        self._trouble: NoBrowser | None = None
        self._learners: dict[tuple[str, Any], Learner] = {}

    def close(self) -> Deferred[None] | None:
        self._trouble = NoBrowser("The crawl has closed.")
        return None if self._browser is None else self._browser.close()

    @returns_deferred
    async def render(self, page: HtmlResponse, options: Options) -> Request | Response:
        request = page.request
        assert request is not None
        learner = self._learner_for(request) if options.auto else None
        if self._can_do_without(learner, page, options):
            return page
        await self._turns.acquire()
        try:
            # Asked again, as the pages before it may have taught something.
            if self._can_do_without(learner, page, options):
                return page
            rendered = await self._render_in_some_browser(page, options)
            if learner and isinstance(rendered, RenderedResponse) and not options.wait_for:
                learner.learn(page, rendered)
        except NoBrowser as trouble:
            self._give_up(trouble, request)
            raise Recalled(str(trouble)) from None
        except DownloadError as error:
            return self._try_again(request, error)
        finally:
            self._turns.release()
        return rendered

    def _learner_for(self, request: Request) -> Learner:
        key = (host_of(request.url), getattr(request.callback, "__name__", None))
        if key not in self._learners and len(self._learners) >= MAX_LEARNERS:
            del self._learners[next(iter(self._learners))]
        return self._learners.setdefault(key, Learner())

    def _can_do_without(
        self, learner: Learner | None, page: HtmlResponse, options: Options
    ) -> bool:
        if learner is None or learner.needs_browser(page, options.wait_for):
            return False
        self._crawler.stats.inc_value("render/not_needed")
        return True

    def _give_up(self, trouble: NoBrowser, request: Request) -> None:
        if self._trouble is None:
            self._trouble = trouble
            self._crawler.failures.record("run", trouble, request.url)
            self._crawler.engine.close_spider(reason="no_browser")

    def _try_again(self, request: Request, error: DownloadError) -> Request:
        """The chain offers nobody what is raised on a response's way back."""
        may_retry = self._settings.getbool("RETRY_ENABLED") and not request.meta.get("dont_retry")
        if may_retry and not isinstance(error, DownloadCancelledError | BrowserLost):
            again = get_retry_request(request, spider=self._crawler.spider, reason=error)
            if again is not None:
                return again
        raise error

    async def _render_in_some_browser(self, page: HtmlResponse, options: Options) -> Response:
        for _ in range(TRIES_OF_A_LOST_BROWSER - 1):
            try:
                return await self._render_once(page, options)
            except BrowserLost as error:
                self._crawler.stats.inc_value("render/browser_lost")
                logger.info("%s is rendered again. %s", page, error)
        return await self._render_once(page, options)

    def _open_browser(self) -> Browser:
        if self._trouble is not None:
            raise self._trouble
        if self._browser is None:
            try:
                from minicrawl.downloadermiddlewares.render.browser import Browser
            except ModuleNotFoundError:
                raise NoBrowser(NO_PLAYWRIGHT) from None
            launch_options = self._settings.getdict("RENDER_LAUNCH_OPTIONS")
            self._browser = Browser(launch_options, self._turns.limit)
        return self._browser

    async def _render_once(self, page: HtmlResponse, options: Options) -> Response:
        request = page.request
        assert request is not None
        meta = request.meta
        timeout = options.timeout or min(
            self._settings.getfloat("RENDER_TIMEOUT"),
            float(meta.get("download_timeout") or self._settings["DOWNLOAD_TIMEOUT"]),
        )
        network = Network(self._crawler, page, options, timeout)
        _check_size(len(page.body), network.max_bytes)
        cookies = CookieExchange(self._crawler, request)
        verifies = self._settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
        is_replayed = "replayed" in page.flags
        visit = Visit(
            url=url_to_send(request) if page.url == request.url else page.url,
            page=as_given(page),
            options=options,
            profile=Profile(
                meta.get("cookiejar"),
                is_direct=not (meta.get("proxy") or meta.get("bindaddress") or is_replayed),
                verifies=bool(meta.get("download_verify_certificates", verifies)),
                is_local=page.ip_address is not None and not page.ip_address.is_global,
            ),
            user_agent=(request.headers.get("User-Agent") or b"").decode("latin-1"),
            cookies=cookies.for_browser(),
            timeout=timeout,
            fetch=network.fetch,
        )
        try:
            sight = await self._open_browser().show(visit)
        finally:
            network.close()
        if network.refusal is not None:
            raise network.refusal
        if sight.error is not None and not await self._shows_an_expiry(network, sight, request):
            raise sight.error
        response = self._response_of(network, sight, options)
        if sight.cookies is not None:
            response.headers.pop("Set-Cookie", None)
            for line in cookies.take_back(sight.cookies):
                response.headers.appendlist("Set-Cookie", line)
        if network.passed and response.url != request.url:
            meta["redirect_urls"] = [*meta.get("redirect_urls", ()), *network.passed]
            reasons = ["browser"] * len(network.passed)
            meta["redirect_reasons"] = [*meta.get("redirect_reasons", ()), *reasons]
        return response

    async def _shows_an_expiry(self, network: Network, sight: Sight, request: Request) -> bool:
        """A sign-in form lacks what was waited for, and the session has to see it."""
        looks_expired = expiry_test(self._crawler.spider) if SENT_UNDER in request.meta else None
        if looks_expired is None or sight.html is None:
            return False
        page = _rendered(network, sight)
        page.request = request
        return bool(await to_deferred(looks_expired(page)))

    def _response_of(self, network: Network, sight: Sight, options: Options) -> Response:
        if sight.html is None:  # The page has led to a file.
            return network.page.replace(request=None)
        response = _rendered(network, sight)
        _check_size(len(response.body), network.max_bytes)
        self._crawler.stats.inc_value("render/pages")
        missing = network.missing
        if network.failed and not missing and is_empty_shell(sight.html):
            missing = network.failed
        if missing and not options.wait_for:
            url, cause = missing[0]
            response.flags.append("incomplete")
            self._incomplete.count(url, cause)
        return response


def _rendered(network: Network, sight: Sight) -> RenderedResponse:
    page = network.page
    headers = page.headers.copy()
    for name in _OF_THE_SOURCE:
        headers.pop(name, None)
    headers["Content-Type"] = "text/html; charset=utf-8"
    return RenderedResponse(
        url=sight.url if sight.url.startswith("http") else page.url,
        status=page.status,
        headers=headers,
        body=(sight.html or "").encode(errors="replace"),
        encoding="utf-8",
        flags=[*page.flags, "rendered"],
        certificate=page.certificate,
        ip_address=page.ip_address,
        protocol=page.protocol,
        screenshot=sight.screenshot,
        script_result=sight.script_result,
        json_replies=network.json_replies,
    )


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise DownloadCancelledError(
            f"The page has {size:,} bytes, and one that is rendered may have {limit:,}. "
            "That is DOWNLOAD_MAXSIZE, and never more than 64 MiB."
        )
