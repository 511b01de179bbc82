"""The scraper: gives responses to the spider, and takes the requests and items that it yields."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import nullcontext
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import consume, is_pending, to_deferred
from minicrawl._components.hooks import bind_spider
from minicrawl._components.loading import build_from_crawler, load_component
from minicrawl._log import log_level
from minicrawl.core.quota import ItemQuota, OverQuota
from minicrawl.core.spidermw import SpiderMiddlewareManager
from minicrawl.exceptions import CloseSpider, DownloadError, DropItem, IgnoreRequest, InvalidOutput
from minicrawl.http import Request, Response
from minicrawl.logformatter import EventLog
from minicrawl.spiders._output import as_stream, is_item

if TYPE_CHECKING:
    from minicrawl._jobs.loans import Loan
    from minicrawl.interfaces import ICrawler

__all__ = ["Scraper"]

logger = logging.getLogger(__name__)

# Takes a request, and the loan of the one that led to it.
Schedule = Callable[[Request, "Loan | None"], None]

MIN_RESPONSE_SIZE = 1024
OUTPUTS_PER_TURN = 1000  # After so many, an endless callback lets the reactor run.
_LIKELY_MISTAKES = (
    *(str, bytes, int, float, list, tuple, set),
    *(GeneratorType, AsyncGeneratorType, CoroutineType, Deferred, Response),
)


class Scraper:
    def __init__(self, crawler: ICrawler, schedule: Schedule) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.schedule = schedule
        self.spidermw = SpiderMiddlewareManager.from_crawler(crawler)
        itemproc = load_component(settings["ITEM_PROCESSOR"], "ITEM_PROCESSOR")
        self.itemproc = build_from_crawler(itemproc, crawler)
        self.process_item = bind_spider(self.itemproc.process_item, crawler, 1)
        self.concurrent_items = max(1, settings.getint("CONCURRENT_ITEMS"))
        self.log = EventLog(crawler, logger)
        # A wrong level should fail now, and not at the first dropped item.
        log_level(settings["DEFAULT_DROPITEM_LOG_LEVEL"], "DEFAULT_DROPITEM_LOG_LEVEL")
        self.quota: ItemQuota | None = None
        if (limit := settings.getint("CLOSESPIDER_ITEMCOUNT")) > 0:
            self.quota = ItemQuota(
                limit, lambda: crawler.engine.close_spider(reason="closespider_itemcount")
            )
        self.active_size = 0
        self._max_active_size = settings.getint("SCRAPER_SLOT_MAX_ACTIVE_SIZE")

    def open_spider(self) -> Deferred[Any]:
        return to_deferred(bind_spider(self.itemproc.open_spider, self.crawler)())

    def close_spider(self) -> Deferred[Any]:
        return to_deferred(bind_spider(self.itemproc.close_spider, self.crawler)())

    def needs_backout(self) -> bool:
        return self.active_size > self._max_active_size

    def scrape(self, harvest: Harvest) -> Deferred[Harvest]:
        """Fires when every request has been scheduled and every item has left the pipelines."""
        result, size = harvest.result, MIN_RESPONSE_SIZE
        chain: Deferred[Any]
        if isinstance(result, Response):
            size = max(size, len(result.body))
            self.active_size += size
            chain = self.spidermw.scrape_response(harvest.call_spider, result, harvest.take)
        else:
            self.active_size += size
            chain = to_deferred(result).addErrback(harvest.call_spider)
            chain.addCallback(consume, harvest.take)
        chain.addErrback(harvest.spider_failed)
        chain.addCallback(harvest.finish)
        return chain.addBoth(self._release, size)

    def _release(self, harvest: Any, size: int) -> Any:
        self.active_size -= size
        return harvest


class Harvest:
    """What comes of one lent request; or, with no request, of the spider's start."""

    def __init__(
        self,
        scraper: Scraper,
        request: Request | None,
        result: Response | Failure | None,
        loan: Loan | None,
    ) -> None:
        self._scraper = scraper
        self._crawler = scraper.crawler
        self.request = request
        self.result = result
        self.loan = loan
        self.failure: Failure | None = None  # why the callback did not run, or did not end well
        self.is_finishing = False
        self._outputs = 0
        self._item_number = 0  # An errback's items count down, so that a job tells them apart.
        self._item_step = 1
        self._open_items = 0
        self._waiter: Deferred[Any] | None = None

    def call_spider(self, result: Response | Failure) -> Any:
        assert self.request is not None
        if isinstance(result, Failure):
            self.failure, self._item_step = result, -1
            result.request = self.request  # type: ignore[attr-defined]
            if self.request.errback is None:
                return result
            output = self.request.errback(result)
        else:
            # A middleware may have given the response another request, with its own callback.
            request = result.request or self.request
            callback = request.callback or self._crawler.spider._parse
            self._crawler.failures.successes += 1
            output = callback(result, **request.cb_kwargs)
        if is_pending(output):
            return to_deferred(output).addCallback(as_stream)
        return output if isinstance(output, Failure) else as_stream(output)

    def take(self, output: Any) -> Deferred[Any] | None:
        if isinstance(output, Request):
            self._scraper.schedule(output, self.loan)
        elif output is not None and (wait := self._take_item(output)) is not None:
            return wait
        self._outputs += 1
        if self._outputs % OUTPUTS_PER_TURN:
            return None
        breather: Deferred[None] = Deferred()
        self._crawler.clock.callLater(0, breather.callback, None)
        return breather

    def finish(self, _: object) -> Harvest | Deferred[Harvest]:
        self.is_finishing = True
        if not self._open_items:
            return self
        self._waiter = Deferred()
        return self._waiter.addCallback(self.finish)

    def spider_failed(self, failure: Failure) -> None:
        error, crawler = failure.value, self._crawler
        if isinstance(error, CloseSpider):
            crawler.engine.close_spider(reason=error.reason)
            return
        if isinstance(error, OverQuota):
            self.failure = failure
            return
        download_failed = isinstance(self.result, Failure) and error is self.result.value
        self.failure = self.result if download_failed else failure  # type: ignore[assignment]
        if isinstance(error, IgnoreRequest):
            return
        log, request, spider = self._scraper.log, self.request, crawler.spider
        if not download_failed:
            about = (failure, request, self.result, spider)
            with log.rewording("spider_error", *about, error=error) if request else nullcontext():
                crawler.failures.record("code", failure, self._url, self._spider_method())
            crawler.stats.inc_value("spider_exceptions/count")
            crawler.stats.inc_value(f"spider_exceptions/{type(error).__name__}")
            self._send(signals.spider_error, failure=failure)
        elif isinstance(error, DownloadError) or hasattr(self.result, "in_transfer"):
            with log.rewording("download_error", failure, request, spider, str(error)):
                crawler.failures.record("download", failure, self._url)
        else:
            with log.rewording("download_error", failure, request, spider, error=error):
                crawler.failures.record("code", failure, self._url, "a downloader middleware")

    def _take_item(self, item: Any) -> Deferred[Any] | None:
        if isinstance(item, _LIKELY_MISTAKES) and not is_item(item):
            error = InvalidOutput(
                f"{self._spider_method()} gave an object of type {type(item).__name__}. "
                "It must give requests, items or None; use `yield from` for many."
            )
            self.spider_failed(Failure(error))
            return None
        self._item_number += self._item_step
        return self._admit(item, self._item_number)

    def _admit(self, item: Any, number: int) -> Deferred[Any] | None:
        """Send an item into the pipelines. A Deferred means that the next one must wait for it."""
        if self.loan is not None and self.loan.has_item(number):
            return None
        quota = self._scraper.quota
        if quota is not None and quota.is_met:
            raise OverQuota  # The callback may have no end, so it is read no further.
        self._open_items += 1
        chain: Deferred[Any] = Deferred() if quota is None else quota.enter()
        chain.addCallback(self._process_item, item)
        chain.addCallbacks(self._item_scraped, self._item_failed, (number,), {}, (item, number))
        chain.addBoth(self._item_left)
        if quota is None:
            chain.callback(None)
        if self._open_items < self._scraper.concurrent_items:
            return None
        self._waiter = Deferred()
        return self._waiter

    def _process_item(self, _: None, item: Any) -> Any:
        result = self._scraper.process_item(item)
        return to_deferred(result) if is_pending(result) else result

    def _item_scraped(self, item: Any, number: int) -> Deferred[Any]:
        if self._scraper.log.wants("scraped"):
            self._scraper.log.write("scraped", item, self.result, self._crawler.spider)
        if self.loan is not None:
            self.loan.keep_item(number, item)
        if self.request is None:
            self._crawler.failures.successes += 1
        sent = self._send(signals.item_scraped, item=item)
        if self._scraper.quota is not None:
            self._scraper.quota.leave(was_scraped=True)
        return sent

    def _item_failed(self, failure: Failure, item: Any, number: int) -> Deferred[Any] | None:
        error, crawler = failure.value, self._crawler
        if isinstance(error, OverQuota):
            self.failure = failure
            return None
        if self._scraper.quota is not None:
            self._scraper.quota.leave(was_scraped=False)
        if isinstance(error, DropItem):
            if self.loan is not None:
                self.loan.keep_item(number, None)
            self._scraper.log.write("dropped", item, error, self.result, crawler.spider)
            crawler.failures.dropped("an item was dropped by a pipeline", self._url)
            return self._send(signals.item_dropped, item=item, exception=error)
        self.failure = failure
        if isinstance(error, CloseSpider):
            crawler.engine.close_spider(reason=error.reason)
        else:
            about = (item, error, self.result, crawler.spider)
            with self._scraper.log.rewording("item_error", *about, error=error):
                crawler.failures.record("code", failure, self._url, "a pipeline")
        return self._send(signals.item_error, item=item, failure=failure)

    def _item_left(self, outcome: Any) -> Any:
        self._open_items -= 1
        if (waiter := self._waiter) is not None:
            self._waiter = None
            waiter.callback(None)
        return outcome

    def _send(self, signal: object, **arguments: Any) -> Deferred[Any]:
        return self._crawler.signals.send_catch_log_deferred(
            signal, response=self.result, spider=self._crawler.spider, **arguments
        )

    @property
    def _url(self) -> str | None:
        return None if self.request is None else self.request.url

    def _spider_method(self) -> str:
        spider = type(self._crawler.spider).__name__
        if self.request is None:
            return f"{spider}.start"
        use_errback = self.request.errback and isinstance(self.result, Failure)
        method = self.request.errback if use_errback else self.request.callback
        return f"{spider}.{getattr(method, '__name__', 'parse')}"
