"""Chooses the download handler for a request by its URL's scheme."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, fail

from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._async.tasks import to_coroutine
from minicrawl._components.hooks import bind_spider
from minicrawl._components.loading import build_from_crawler, load_component, qualified_name
from minicrawl.core.downloader.handlers.base import construct
from minicrawl.exceptions import InvalidOutput, NotConfigured, UnsupportedURLSchemeError
from minicrawl.http import Request, Response

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["DownloadHandlers"]


class DownloadHandlers:
    """A handler is built at once if its ``lazy`` is false, and otherwise when first needed."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._handlers: dict[str, Any] = {}
        self._methods: dict[str, tuple[Any, Callable[[Request], Any]]] = {}
        self._switched_off: dict[str, str] = {}
        self._classes = {
            scheme.lower(): load_component(path, "DOWNLOAD_HANDLERS")
            for scheme, path in crawler.settings.getwithbase("DOWNLOAD_HANDLERS").items()
            if path is not None
        }
        for scheme, cls in self._classes.items():
            if not getattr(cls, "lazy", True):
                self._get_handler(scheme)

    def download_request(self, request: Request, spider: Any = None) -> Deferred[Response]:
        scheme = request.url.partition(":")[0].lower()
        try:
            handler = self._handlers.get(scheme) or self._get_handler(scheme)
            if handler is None:
                why = self._switched_off.get(scheme, "DOWNLOAD_HANDLERS has no handler for it")
                raise UnsupportedURLSchemeError(f"Unsupported URL scheme {scheme!r}: {why}.")
            owner, download = self._methods.get(scheme, (None, None))
            if download is None or owner is not handler:
                download = bind_spider(handler.download_request, self._crawler, 1)
                self._methods[scheme] = (handler, download)
            return to_deferred(download(request)).addCallback(_check_response, handler)
        except Exception:
            return fail()

    def download_request_async(self, request: Request) -> Coroutine[Any, Any, Response]:
        return to_coroutine(self.download_request(request))

    @returns_deferred
    async def close(self) -> None:
        for handler in list(self._handlers.values()):
            try:
                if hasattr(handler, "close"):
                    await to_deferred(handler.close())
            except Exception as error:
                where = f"{qualified_name(type(handler))}.close"
                self._crawler.failures.record("code", error, where=where)

    def _get_handler(self, scheme: str) -> Any:
        cls = self._classes.get(scheme)
        if cls and scheme not in self._handlers and scheme not in self._switched_off:
            has_factory = hasattr(cls, "from_crawler") or hasattr(cls, "from_settings")
            build = build_from_crawler if has_factory else construct
            try:
                self._handlers[scheme] = build(cls, self._crawler)
            except NotConfigured as reason:
                self._switched_off[scheme] = str(reason) or "its handler is not configured"
        return self._handlers.get(scheme)


def _check_response(result: object, handler: object) -> Any:
    # A Request passes too: like one from a middleware, it is scheduled.
    if isinstance(result, (Response, Request)):
        return result
    raise InvalidOutput(
        f"{qualified_name(type(handler))}.download_request returned {type(result).__name__}. "
        "It must return a Response."
    )
