"""The downloader: middlewares, then the host's gate, then the handler for the URL's scheme."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.python.failure import Failure
from zope.interface import implementer

from minicrawl import signals
from minicrawl.core.downloader.facade import DownloaderFacade
from minicrawl.core.downloader.facade import _get_concurrency_delay as _get_concurrency_delay
from minicrawl.core.downloader.handlers import DownloadHandlers
from minicrawl.core.downloader.middleware import DownloaderMiddlewareManager
from minicrawl.core.events import TAKES_NO_TURN
from minicrawl.core.slots import Slot, Slots
from minicrawl.http import Request, Response
from minicrawl.interfaces import IDownloader

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["Downloader", "Slot"]


@implementer(IDownloader)
class Downloader(DownloaderFacade):
    DOWNLOAD_SLOT = "download_slot"

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.settings = crawler.settings
        self.signals = crawler.signals
        self.slots: Slots = crawler.slots
        self.handlers = DownloadHandlers(crawler)
        self.middleware = DownloaderMiddlewareManager.from_crawler(crawler)
        self._send_on = self._enter_slot
        if crawler.listener is not None:
            self._send_on = crawler.listener.wrap_transfer(self._enter_slot)
        self.active: set[Request] = set()
        self._fetching = 0  # Not len(active): one request object may be here twice.

    def fetch(self, request: Request, spider: Any = None) -> Deferred[Response | Request]:
        self.active.add(request)
        self._fetching += 1
        return self.middleware.send_through(self._send_on, request).addBoth(self._fetched, request)

    def needs_backout(self) -> bool:
        return self._fetching - self.slots.parked >= self.slots.total_concurrency

    def get_slot_key(self, request: Request, spider: Any = None) -> str:
        return self.slots.key_of(request)

    _get_slot_key = get_slot_key  # Plug-ins call it by this name.

    def close(self) -> Deferred[Any]:
        return self.handlers.close()

    def _enter_slot(self, request: Request) -> Deferred[Response]:
        meta = request.meta
        if TAKES_NO_TURN in meta:
            return self.handlers.download_request(request)
        slot = self.slots.slot(self.get_slot_key(request))
        # Noted for those who read it, unless the user chose a key of another type.
        chosen = meta.get("download_slot")
        if chosen is None or type(chosen) is type(slot.key):
            meta["download_slot"] = slot.key
        self._send(signals.request_reached_downloader, request)
        turn = self.slots.enter(request, slot)
        if turn is None:
            return self._transfer(None, request, slot)
        return turn.addCallback(self._transfer, request, slot)

    def _transfer(self, _: None, request: Request, slot: Slot) -> Deferred[Response]:
        transfer = maybeDeferred(self.handlers.download_request, request)
        return transfer.addBoth(self._transferred, request, slot)

    def _transferred(self, result: Any, request: Request, slot: Slot) -> Any:
        self.slots.leave(slot)
        if isinstance(result, Failure):
            result.in_transfer = True  # type: ignore[attr-defined]
        else:
            self._send(signals.response_downloaded, request, response=result)
        self._send(signals.request_left_downloader, request)
        # Only now, since a receiver may have put the host to sleep.
        self.slots.move_up(slot)
        return result

    def _fetched(self, result: Any, request: Request) -> Any:
        self.active.discard(request)
        self._fetching -= 1
        return result

    def _send(self, signal: object, request: Request, **more: Any) -> None:
        if self.signals.has_receivers(signal):
            self.signals.send_catch_log(signal, request=request, spider=self.crawler.spider, **more)
