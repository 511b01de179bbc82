"""Executors run leases. This one does so in the engine's own process."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from twisted.internet.defer import Deferred, fail
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._components.hooks import bind_spider
from minicrawl.core.losses import Losses
from minicrawl.core.slots import Recalled
from minicrawl.core.watchdog import Watchdog
from minicrawl.http import Request, Response
from minicrawl.logformatter import EventLog

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.core.engine")  # The name that projects filter by.


class Executor(Protocol):
    """It reports to the engine: ``downloaded`` and ``finish``, and between them each output."""

    def open(self) -> Any:
        """The other components are open. May return a Deferred."""

    def execute(self, lease: Lease) -> None: ...

    def needs_backout(self) -> bool: ...

    def requests_in_hand(self) -> list[Request]:
        """Those that are being downloaded or scraped. Only plug-ins ask."""

    def confirm_idle(self, confirm: Callable[[], None]) -> None:
        """No lease is out. Call back, now or later, unless there is other work or may soon be."""

    def drain(self, reason: str) -> None:
        """No more leases will come. Those that have not begun may be given back."""

    def close(self, reason: str) -> Any:
        """May return a Deferred."""


class LocalExecutor:
    def __init__(self, crawler: ICrawler, engine: Any) -> None:
        self._crawler = crawler
        self._engine = engine
        self._downloader = engine.downloader
        self._scraper = engine.scraper
        self._fetch = bind_spider(engine.downloader.fetch, crawler, 1)
        self._log = EventLog(crawler, logger)
        self.fetching = 0  # leases
        self.downloads = 0  # other requests
        self._scraping: set[Lease] = engine.scraper.leases
        self.watchdog = Watchdog(crawler, self._scraping)
        self.losses = Losses(crawler)
        self.losses.busy_checks.append(lambda: self.fetching or self._scraping)

    def open(self) -> None:
        """The downloader and the scraper are the engine's, which opens and closes them."""
        self.watchdog.start()

    def needs_backout(self) -> bool:
        return bool(self._downloader.needs_backout() or self._scraper.needs_backout())

    def requests_in_hand(self) -> list[Request]:
        return [*self._downloader.active, *self._scraper.slot.active]

    def confirm_idle(self, confirm: Callable[[], None]) -> None:
        confirm()

    def drain(self, reason: str) -> None:
        self._crawler.slots.recall()

    def close(self, reason: str) -> None:
        self.watchdog.stop()
        self.losses.close(reason)

    def execute(self, lease: Lease) -> None:
        assert lease.request is not None
        self.fetching += 1
        chain = self.download_once(lease.request)
        chain.addBoth(self._scrape, lease)
        chain.addBoth(self._finish, lease)

    @returns_deferred
    async def download(self, request: Request) -> Response:
        """For a request that has no lease, and goes to no callback."""
        self.downloads += 1
        try:
            result = await self.download_once(request)
            while isinstance(result, Request):
                result = await self.download_once(result)
        finally:
            self.downloads -= 1
            self._engine.wake()
        response: Response = result
        return response

    def download_once(self, request: Request) -> Deferred[Any]:
        """Gives a response, or a request to send in this one's place."""
        try:
            chain = to_deferred(self._fetch(request))
        except Exception:
            chain = fail()
        if self._crawler.listener is not None:
            chain.addBoth(self._tell_listener, request)
        return chain.addCallback(self._received, request)

    def _tell_listener(self, result: Any, request: Request) -> Any:
        self._crawler.listener.downloaded(request, result)
        return result

    def _received(self, result: Response | Request, request: Request) -> Response | Request:
        if isinstance(result, Response):
            crawler = self._crawler
            if result.request is None:
                result.request = request
            if self._log.wants("crawled"):
                self._log.write("crawled", result.request, result, crawler.spider)
            crawler.signals.send_catch_log(
                signals.response_received,
                response=result,
                request=result.request,
                spider=crawler.spider,
            )
        return result

    def _scrape(self, result: Response | Request | Failure, lease: Lease) -> Any:
        self.fetching -= 1
        self._engine.downloaded(lease)
        if isinstance(result, Request):
            return self._engine.schedule(result, lease, True)
        if isinstance(result, Failure) and isinstance(result.value, Recalled):
            return lease.give_back(result)
        lease.result = result
        self._scraping.add(lease)
        return self._scraper.scrape(lease)

    def _finish(self, outcome: Any, lease: Lease) -> None:
        if isinstance(outcome, Failure):
            self._crawler.failures.record("code", outcome, lease.url, "the engine")
            lease.fail(outcome)
        self._scraping.discard(lease)
        if lease.failure is not None:
            self.losses.add(lease, type(lease.failure.value).__name__)
        self._engine.finish(lease)
