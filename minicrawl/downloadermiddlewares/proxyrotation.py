"""Spreads requests over a list of proxies, and goes round those that fail or are banned."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, Self

from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectError, ConnectionClosed

from minicrawl._components.loading import build_from_crawler, load_component
from minicrawl.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from minicrawl.downloadermiddlewares.httpproxy import split_proxy
from minicrawl.downloadermiddlewares.proxylist import read_proxies
from minicrawl.downloadermiddlewares.proxypool import PooledProxy, ProxyPool
from minicrawl.exceptions import (
    CertificateError,
    ConfigurationError,
    DownloadError,
    DownloadFailedError,
    NotConfigured,
    ResponseDataLossError,
)

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["NoProxyError", "ProxyRotationMiddleware"]

logger = logging.getLogger(__name__)

_PROXY_FAULTS = (
    CertificateError,
    ConnectError,
    ConnectionClosed,
    DownloadFailedError,
    OSError,
    ResponseDataLossError,
)
# In meta: the number and address of the proxy given, and the numbers of those that have failed.
_GIVEN = "_rotated_proxy"
_TRIED = "_proxies_tried"


class NoProxyError(DownloadError):
    """Every proxy in the list is dead."""


class ProxyRotationMiddleware:
    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        if not (urls := read_proxies(settings)):
            raise NotConfigured
        self.crawler = crawler
        self._pool = ProxyPool(
            urls,
            settings.getfloat("PROXY_REST_SECONDS"),
            settings.getfloat("PROXY_REST_MAX_SECONDS"),
            crawler.clock.seconds,
        )
        self._ban_codes = {int(code) for code in settings.getlist("PROXY_BAN_CODES")}
        self._max_tries = settings.getint("PROXY_MAX_TRIES")
        self._is_sticky = settings.getbool("PROXY_STICKY_COOKIEJARS")
        self._response_is_ban, self._exception_is_ban = _load_policy(crawler)
        # A policy may read the body, which is still compressed at this point in the chain.
        decodes = self._response_is_ban and settings.getbool("COMPRESSION_ENABLED")
        self._decoder = HttpCompressionMiddleware(crawler=crawler) if decodes else None
        self._quiet_until = 0.0
        self._has_stopped = False

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_request(
        self, request: Request, spider: Spider | None = None
    ) -> Deferred[Any] | None:
        meta = request.meta
        if not request.url.startswith("http") or ("proxy" in meta and not _has_given(request)):
            meta.pop(_GIVEN, None)
            return None
        proxy = self._take(request, meta.get(_TRIED, ())) or self._take(request, ())
        if proxy is None:
            return self._wait(request).addCallback(lambda _: self.process_request(request))
        request.headers.pop("Proxy-Authorization", None)
        meta["proxy"], meta[_GIVEN] = proxy.url, [proxy.number, proxy.address]
        return None

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if (proxy := self._used_for(request)) is None or "cached" in response.flags:
            return response
        if self._decoder is not None:
            response = self._decoder.process_response(request, response)
        is_ban = self._response_is_ban(request, response) if self._response_is_ban else None
        if response.status in self._ban_codes if is_ban is None else is_ban:
            proxy.has_answered |= response.status != 407
            self.crawler.stats.inc_value("proxies/bans")
            return self._resend(request, proxy, f"a ban, status {response.status}") or response
        self._pool.credit(proxy)
        request.meta.pop(_TRIED, None)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Request | None:
        if (proxy := self._used_for(request)) is None or isinstance(exception, NoProxyError):
            return None
        is_fault = self._exception_is_ban(request, exception) if self._exception_is_ban else None
        if isinstance(exception, _PROXY_FAULTS) if is_fault is None else is_fault:
            self.crawler.stats.inc_value("proxies/failures")
            return self._resend(request, proxy, type(exception).__name__)
        return None

    def _take(self, request: Request, tried: Any) -> PooledProxy | None:
        if self._is_sticky:
            return self._pool.take_for_jar(request.meta.get("cookiejar"), tried)
        return self._pool.take(tried)

    def _used_for(self, request: Request) -> PooledProxy | None:
        if not _has_given(request):
            return None
        number, address = request.meta[_GIVEN]
        # A stored request may date from a run with another list.
        return next(
            (p for p in self._pool.proxies[number : number + 1] if p.address == address), None
        )

    def _resend(self, request: Request, proxy: PooledProxy, why: str) -> Request | None:
        if (seconds := self._pool.rest(proxy)) is not None:
            self.crawler.stats.inc_value("proxies/rests")
            logger.info("The proxy %s rests for %g s after %s", proxy, seconds, why)
        tried = [*request.meta.pop(_TRIED, ()), proxy.number]
        if len(tried) >= self._max_tries or not self._pool.has_another(tried):
            self._pool.pardon(tried)
            self._stop_if_hopeless()
            self.crawler.stats.inc_value("proxies/max_reached")
            return None
        self.crawler.stats.inc_value("proxies/resent")
        return request.replace(dont_filter=True, meta={**request.meta, _TRIED: tried})

    def _wait(self, request: Request) -> Deferred[Any]:
        """Fires when the first rest ends."""
        clock, seconds = self.crawler.clock, max(0, self._pool.seconds_until_any())
        is_hopeless = self._stop_if_hopeless()
        if not is_hopeless and clock.seconds() >= self._quiet_until:
            self._quiet_until = clock.seconds() + seconds
            logger.warning(
                "All %d proxies are resting. Requests wait for %.0f s; none goes direct.",
                len(self._pool.proxies),
                seconds,
            )
        rested: Deferred[Any] = Deferred()
        timer = clock.callLater(seconds, rested.callback, None)

        def stop_timer(result: Any) -> Any:
            if timer.active():
                timer.cancel()
            return result

        # Closing recalls a parked request that the scheduler lent, so a job keeps it.
        self.crawler.slots.park(request, rested.addBoth(stop_timer))
        if is_hopeless and timer.active():
            rested.errback(NoProxyError("All proxies are dead or banned."))
        return rested

    def _stop_if_hopeless(self) -> bool:
        if not self._has_stopped and self._pool.is_hopeless():
            self._has_stopped = True
            logger.error(
                "All %d proxies are dead or banned, so the crawl stops. "
                "Check the ones in PROXY_LIST and PROXY_LIST_FILE.",
                len(self._pool.proxies),
            )
            if self.crawler.engine is not None:
                self.crawler.engine.close_spider(reason="proxies_dead")
        return self._has_stopped


def _has_given(request: Request) -> bool:
    """Whether the request's proxy is the one that rotation gave it, and not the user's."""
    given, proxy = request.meta.get(_GIVEN), request.meta.get("proxy")
    return bool(given and proxy and split_proxy(proxy)[0] == given[1])


def _load_policy(crawler: ICrawler) -> tuple[Any, Any]:
    """The user's tests for a response and for an exception; either may be None."""
    if not (path := crawler.settings["PROXY_BAN_POLICY"]):
        return None, None
    policy = load_component(path, "PROXY_BAN_POLICY")
    if not isinstance(policy, type):
        return policy, None
    policy = build_from_crawler(policy, crawler)
    tests = getattr(policy, "response_is_ban", None), getattr(policy, "exception_is_ban", None)
    if not any(tests):
        raise ConfigurationError(
            "The class in PROXY_BAN_POLICY needs response_is_ban(request, response) "
            "or exception_is_ban(request, exception)."
        )
    return tests
