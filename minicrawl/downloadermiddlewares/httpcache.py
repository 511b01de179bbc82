"""Answers requests from a cache, and fills it."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import formatdate
from hashlib import sha1
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote
from weakref import WeakValueDictionary

from twisted.internet.defer import DeferredLock
from twisted.internet.error import ConnectError, ConnectionClosed

from minicrawl import signals
from minicrawl._async.blocking import can_wait, wait_for
from minicrawl._async.coroutines import is_pending, to_deferred
from minicrawl._components.loading import load_component
from minicrawl.core.events import RETRY_COUNTERS
from minicrawl.downloadermiddlewares import _variants
from minicrawl.downloadermiddlewares._caveats import Caveat
from minicrawl.exceptions import (
    ConfigurationError,
    DownloadFailedError,
    IgnoreRequest,
    NotConfigured,
    ResponseDataLossError,
)
from minicrawl.http._rendering import default_wish, wish_of
from minicrawl.middleware import WaitsInHooks

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders import Spider
    from minicrawl.statscollectors import StatsCollector

__all__ = ["HttpCacheMiddleware"]

logger = logging.getLogger(__name__)

_CONDITIONS = (b"If-None-Match", b"If-Modified-Since")
_ADDED = "_cache_conditions"
_OF_THE_BODY = (b"Content-Length", b"Content-Encoding", b"Content-Type", b"Transfer-Encoding")
_CUT_SHORT = frozenset(["dataloss", "download_stopped", "incomplete"])
_LOCAL = ("data:", "file:")
_STALE = "Stale copies from the cache that stood in for errors: %s, such as %s"


class HttpCacheMiddleware(WaitsInHooks):
    DOWNLOAD_EXCEPTIONS: tuple[type[Exception], ...] = (
        *(ConnectError, ConnectionClosed, OSError),
        *(DownloadFailedError, ResponseDataLossError),
    )
    crawler: ICrawler
    _stale: Caveat | None = None

    def __init__(self, settings: BaseSettings, stats: StatsCollector) -> None:
        if not settings.getbool("HTTPCACHE_ENABLED"):
            raise NotConfigured
        self.policy = load_component(settings["HTTPCACHE_POLICY"], "HTTPCACHE_POLICY")(settings)
        self.storage = load_component(settings["HTTPCACHE_STORAGE"], "HTTPCACHE_STORAGE")(settings)
        self.ignore_missing = settings.getbool("HTTPCACHE_IGNORE_MISSING")
        self._obeys_vary = getattr(self.policy, "obeys_vary", False)
        self._refresh_retries = settings.getbool("HTTPCACHE_REFRESH_RETRIES")
        self._default_wish = default_wish(settings)
        self.stats = stats
        self._spider: Spider | None = None
        self._turns: WeakValueDictionary[str, DeferredLock] = WeakValueDictionary()

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls(crawler.settings, crawler.stats)
        middleware.crawler = crawler
        middleware._stale = Caveat(crawler, "httpcache/stale", logger, _STALE)
        for name in ("spider_opened", "spider_closed"):
            receiver = cls.able_to_wait(getattr(middleware, name))
            crawler.signals.connect(receiver, getattr(signals, name))
        return middleware

    def spider_opened(self, spider: Spider) -> None:
        try:
            _settled(self.storage.open_spider(spider))
        except ConfigurationError:
            raise
        except Exception as error:
            raise ConfigurationError(
                f"Cannot open the cache: {error!r}. Check HTTPCACHE_STORAGE and HTTPCACHE_DIR."
            ) from error
        self._spider = spider

    def spider_closed(self, spider: Spider) -> None:
        if self._spider is not None:
            _settled(self.storage.close_spider(spider))

    def process_request(self, request: Request, spider: Spider | None = None) -> Response | None:
        meta = request.meta
        _take_back_question(request)
        meta.pop("cache_timestamp", None)
        if meta.get("dont_cache"):
            self._refuse_if_offline(request, "It goes past the cache")
            return None
        if not self.policy.should_cache_request(request):
            self._refuse_if_offline(request, "It goes past the cache")
            meta["_dont_cache"] = True
            return None
        # The stored answer may be the very one that is being retried.
        is_retry = self._refresh_retries and any(map(meta.get, RETRY_COUNTERS))
        # Or the very redirect that has led back here, as to another spelling or after a login.
        is_retry = is_retry or request.url in meta.get("redirect_urls", ())
        stored = None if is_retry and not self.ignore_missing else self._retrieve(request, spider)
        if stored is None:
            self.stats.inc_value("httpcache/miss")
            self._refuse_if_offline(request, "It is not in the cache")
            return None
        stored.flags.append("cached")
        absent = [name.decode() for name in _CONDITIONS if name not in request.headers]
        if self.ignore_missing or self.policy.is_cached_response_fresh(stored, request):
            self.stats.inc_value("httpcache/hit")
            return stored
        meta["cached_response"], meta[_ADDED] = stored, absent
        return None

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        stored = _take_back_question(request)
        is_exempt = request.meta.pop("_dont_cache", False) or request.meta.get("dont_cache")
        if is_exempt or "cached" in response.flags:
            return response
        if b"Date" not in response.headers:  # Its age is counted from this.
            response.headers[b"Date"] = formatdate(usegmt=True)
        if stored is None or not self.policy.is_cached_response_valid(stored, response, request):
            self.stats.inc_value(
                "httpcache/firsthand" if stored is None else "httpcache/invalidate"
            )
            request.meta.pop("cache_timestamp", None)
            self._store(request, response, spider)
            return response
        self.stats.inc_value("httpcache/revalidate")
        if response.status == 304:
            stored.headers.pop(b"Age", None)
            stored.headers.update(h for h in response.headers.items() if h[0] not in _OF_THE_BODY)
            self._store(request, stored, spider)
        elif response.status >= 400:
            self._mark_stale(stored, request, f"HTTP status {response.status}")
        return stored

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Response | None:
        stored = _take_back_question(request)
        if stored is None or not isinstance(exception, self.DOWNLOAD_EXCEPTIONS):
            return None
        self.stats.inc_value("httpcache/errorrecovery")
        self._mark_stale(stored, request, type(exception).__name__)
        return stored

    def _refuse_if_offline(self, request: Request, cause: str) -> None:
        if self.ignore_missing and not request.url.startswith(_LOCAL):
            self.stats.inc_value("httpcache/ignore")
            if self._stale is not None:  # Or it was built without a crawler.
                self.crawler.failures.dropped("not in the cache", request.url)
            raise IgnoreRequest(f"{cause}, and HTTPCACHE_IGNORE_MISSING is on.")

    def _mark_stale(self, stored: Response, request: Request, cause: str) -> None:
        stored.flags.append("stale")
        if self._stale is not None:
            self._stale.count(request.url, cause)

    def _retrieve(self, request: Request, spider: Spider | None) -> Response | None:
        stored: Response | None = self._ask_storage("retrieve", spider, request)
        if stored is not None and self._obeys_vary and not self._suits(stored, request):
            variant = _variants.variant_of(stored, request)
            stored = self._ask_storage("retrieve", spider, request, variant=variant)
            if stored is None or not self._suits(stored, request):
                request.meta.pop("cache_timestamp", None)
                return None
        return None if stored is None else _variants.unmarked(stored)

    def _suits(self, stored: Response, request: Request) -> bool:
        verdict = _variants.suits(stored, request)
        return self.ignore_missing if verdict is None else verdict

    def _place_for(self, request: Request, spider: Spider | None) -> str:
        """The variant to store it as; or none, if it is the first or takes the first's place."""
        first = self._ask_storage("retrieve", spider, request.copy())  # Reading changes meta.
        if first is None or _variants.suits(first, request) is not False:
            return ""
        return _variants.variant_of(first, request)

    def _store(self, request: Request, response: Response, spider: Spider | None) -> None:
        is_whole = _CUT_SHORT.isdisjoint(response.flags)
        if is_whole and self.policy.should_cache_response(response, request):
            self.stats.inc_value("httpcache/store")
            if self._obeys_vary and _variants.varies(response):
                with self._turn_at(request.url):
                    variant = self._place_for(request, spider)
                    entry = _variants.marked(response, request)
                    self._ask_storage("store", spider, request, entry, variant=variant)
            else:
                self._ask_storage("store", spider, request, response)
        else:
            self.stats.inc_value("httpcache/uncacheable")

    @contextmanager
    def _turn_at(self, url: str) -> Iterator[None]:
        """Or variants that arrive together would each be stored as the first."""
        lock = self._turns.setdefault(url, DeferredLock()) if can_wait() else DeferredLock()
        turn = lock.acquire()
        if not turn.called:
            wait_for(turn)
        try:
            yield
        finally:
            lock.release()

    def _ask_storage(
        self, verb: str, spider: Spider | None, request: Request, *more: Any, variant: str = ""
    ) -> Any:
        """A cache that fails costs no page."""
        try:
            method = getattr(self.storage, f"{verb}_response")
            key = _key_for(request, self._default_wish)
            if variant:
                key = _with_mark(key, f"_variant={variant}")
            result = _settled(method(spider or self._spider or self.crawler.spider, key, *more))
            if key is not request and verb == "retrieve" and "cache_timestamp" in key.meta:
                request.meta["cache_timestamp"] = key.meta["cache_timestamp"]
            return result
        except Exception as error:
            counter = f"httpcache/{verb}_error"
            if not self.stats.get_value(counter):
                logger.warning(
                    "The cache cannot %s %s, and is passed over: %s: %s. %s counts the rest.",
                    *(verb, request.url, type(error).__name__, error, counter),
                )
            self.stats.inc_value(counter)
            return None


def _key_for(request: Request, default_wish: Any) -> Request:
    """A rendered page is kept under another URL, which any storage tells apart."""
    wish = wish_of(request, default_wish)
    if not wish and not request.meta.get("playwright"):
        return request
    digest = sha1(json.dumps(wish, default=str).encode(), usedforsecurity=False).hexdigest()
    mark = f"_rendered={digest[:16]}"
    if fragment := request.url.partition("#")[2]:  # Scripts choose the page by it.
        mark += f"-{quote(fragment, safe='')}"
    return _with_mark(request, mark)


def _with_mark(request: Request, mark: str) -> Request:
    address = request.url.partition("#")[0]
    return request.replace(url=f"{address}{'&' if '?' in address else '?'}{mark}")


def _take_back_question(request: Request) -> Response | None:
    """Undo a revalidation, which a redirect or a retry must not inherit. Gives its response."""
    for name in request.meta.pop(_ADDED, ()):
        request.headers.pop(name, None)
    stored: Response | None = request.meta.pop("cached_response", None)
    return stored


def _settled(result: Any) -> Any:
    """A storage's methods may be async."""
    return wait_for(to_deferred(result)) if is_pending(result) else result
