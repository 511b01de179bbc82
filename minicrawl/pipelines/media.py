"""The base of pipelines that download what an item points to, each address once."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict

from twisted.internet.defer import Deferred, DeferredList
from twisted.python.failure import Failure

from minicrawl._async.blocking import suspendably
from minicrawl._async.coroutines import is_async, returns_deferred, to_deferred
from minicrawl._components.hooks import accepts, names, with_item
from minicrawl._log.omissions import item_incomplete
from minicrawl.core.lease import Unfinished
from minicrawl.http.request import NO_CALLBACK
from minicrawl.settings import BaseSettings, Settings
from minicrawl.spiders._output import as_stream

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["FileException", "FileInfo", "MediaPipeline"]

logger = logging.getLogger(__name__)


class FileInfo(TypedDict):
    url: str
    path: str
    checksum: str | None
    status: str


class FileException(Exception):
    """One file cannot be had. Its item goes on without it."""


class MediaPipeline:
    LOG_FAILED_RESULTS = True
    run_in_workers = True
    crawler: ICrawler

    class SpiderInfo:
        """The state of the downloads, by request fingerprint."""

        def __init__(self, spider: Spider) -> None:
            self.spider = spider
            self.downloading: set[bytes] = set()
            self.downloaded: dict[bytes, Any] = {}
            self.waiting: defaultdict[bytes, list[Deferred[Any]]] = defaultdict(list)

    def __init__(
        self, download_func: Any = None, settings: Any = None, *, crawler: ICrawler | None = None
    ) -> None:
        if crawler is not None:
            self.crawler, settings = crawler, crawler.settings
        self._settings = settings if isinstance(settings, BaseSettings) else Settings(settings)
        self.download_func = download_func
        self.allow_redirects = self._settings.getbool(self._key_for_pipe("MEDIA_ALLOW_REDIRECTS"))
        self._denied_schemes = self._settings.getlist(self._key_for_pipe("MEDIA_DENY_SCHEMES"))

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        pipeline = cls._build(crawler.settings, crawler)
        pipeline.crawler = crawler
        return pipeline

    @classmethod
    def _build(cls, settings: BaseSettings, crawler: ICrawler | None, *args: Any) -> Any:
        """Give a constructor of any dialect the crawler or the settings."""
        prefers_settings = names(cls, "settings") and not names(cls, "crawler")
        if crawler and accepts(cls, "crawler") and not prefers_settings:
            return cls(*args, crawler=crawler)
        more: dict[str, Any] = {"settings": settings} if accepts(cls, "settings") else {}
        return cls(*args, **more)

    def _key_for_pipe(self, key: str, base_class_name: Any = None, settings: Any = None) -> str:
        """A subclass may have settings of its own, which begin with its name."""
        own = f"{type(self).__name__.upper()}_{key}"
        return key if (settings or self._settings).get(own) is None else own

    def open_spider(self, spider: Spider | None = None) -> None:
        spider = spider or self.crawler.spider
        self.crawler = getattr(self, "crawler", None) or spider.crawler
        self.spiderinfo = self.SpiderInfo(spider)

    @returns_deferred
    async def process_item(self, item: Any, spider: Spider | None = None) -> Any:
        if not hasattr(self, "spiderinfo"):  # A subclass has an open_spider of its own.
            MediaPipeline.open_spider(self, spider)
        info = self.spiderinfo
        requests: Any = as_stream(await to_deferred(self.get_media_requests(item, info)))
        requests = await to_deferred(_listed(requests)) if is_async(requests) else list(requests)
        outcomes = [self._process_request(request, info, item) for request in requests]
        results = await DeferredList(outcomes, consumeErrors=True)
        for succeeded, outcome in results:
            if not succeeded and outcome.check(Unfinished):
                outcome.raiseException()
        if not all(succeeded for succeeded, _ in results):
            self.crawler.signals.send_catch_log(item_incomplete, item=item)
        return await to_deferred(self.item_completed(results, item, info))

    def _process_request(self, request: Request, info: SpiderInfo, item: Any) -> Deferred[Any]:
        key = self.crawler.request_fingerprinter.fingerprint(request)
        errback, request.errback, request.callback = request.errback, None, NO_CALLBACK
        outcome: Deferred[Any] = Deferred()
        if key in info.downloaded:
            outcome.callback(_own_copy(info.downloaded[key]))
        else:
            info.waiting[key].append(outcome)
            if key not in info.downloading:
                info.downloading.add(key)
                self._obtain(request, info, item).addBoth(self._share, key, info)
        return (
            outcome.addErrback(lambda failed: to_deferred(errback(failed))) if errback else outcome
        )

    @returns_deferred
    async def _obtain(self, request: Request, info: SpiderInfo, item: Any) -> Any:
        in_transfer = False
        try:
            known = await to_deferred(with_item(self.media_to_download, item)(request, info))
            if known is not None:
                return known
            in_transfer = True
            response = await self._download(request, info)
            in_transfer = False
            downloaded = with_item(self.media_downloaded, item)
            return await call_hook(downloaded, response, request, info)
        except Exception:
            failure: Any = Failure()
        if in_transfer:
            failure.in_transfer = True
        return await to_deferred(self.media_failed(failure, request, info))

    def _download(self, request: Request, info: SpiderInfo) -> Deferred[Response]:
        # The address comes from a page, and these would be read with the user's own rights.
        if (scheme := request.url.partition(":")[0].lower()) in self._denied_schemes:
            raise FileException(f"To fetch it, take {scheme!r} out of MEDIA_DENY_SCHEMES.")
        if not self.allow_redirects:
            request.meta["handle_httpstatus_all"] = True
        transfer: Deferred[Response]
        if self.download_func is None:
            transfer = self.crawler.engine.download(request)
        else:
            transfer = to_deferred(self.download_func(request, info.spider))
        return transfer

    def _share(self, result: Any, key: bytes, info: SpiderInfo) -> None:
        if isinstance(result, Failure) and (error := result.value) is not None:
            # It is kept for the whole crawl, and its frames hold the response.
            error.__cause__ = error.__context__ = None
            result = Failure(error.with_traceback(None))
        info.downloading.discard(key)
        info.downloaded[key] = result
        for waiter in info.waiting.pop(key):
            waiter.callback(_own_copy(result))

    # What subclasses override. Each may return a Deferred, or be async.

    def get_media_requests(self, item: Any, info: SpiderInfo) -> Any:
        """The requests for an item's media."""

    def media_to_download(self, request: Request, info: SpiderInfo, *, item: Any = None) -> Any:
        """None to download; anything else is the result."""

    def media_downloaded(
        self, response: Response, request: Request, info: SpiderInfo, *, item: Any = None
    ) -> Any:
        """The result for a response."""
        return response

    def media_failed(self, failure: Failure, request: Request, info: SpiderInfo) -> Any:
        return failure

    def file_path(
        self, request: Request, response: Any = None, info: Any = None, *, item: Any = None
    ) -> Any:
        """Where a pipeline that stores its media puts this one."""

    def item_completed(self, results: list[tuple[bool, Any]], item: Any, info: SpiderInfo) -> Any:
        """Gets ``(True, result)`` or ``(False, failure)`` for each request, in their order."""
        for succeeded, value in results:
            if not succeeded and self.LOG_FAILED_RESULTS:
                logger.error("%s failed: %r", type(self).__name__, value.value)
        return item


@returns_deferred
async def call_hook(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a method that a user may have written, and that may wait for a disk or an upload."""
    outcome = await to_deferred(suspendably(method, *args, **kwargs))
    return await to_deferred(outcome)  # It may have waited, and then returned a coroutine.


def _own_copy(result: Any) -> Any:
    return dict(result) if type(result) is dict else result


async def _listed(stream: Any) -> list[Any]:
    return [each async for each in stream]
