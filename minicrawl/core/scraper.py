"""The scraper: gives responses to the spider, and takes the requests and items that it yields."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import Taker, consume, is_pending, to_deferred
from minicrawl._components.hooks import bind_spider
from minicrawl._components.loading import build_from_crawler, load_component
from minicrawl.core.additions import TakesAdditions
from minicrawl.core.events import lease_scraped
from minicrawl.core.figures import OK, RAISED, landing_of, outcome_of
from minicrawl.core.items import ItemFlow, Pipelines
from minicrawl.core.lease import Lease
from minicrawl.core.quota import OverQuota
from minicrawl.core.spidermw import SpiderMiddlewareManager
from minicrawl.exceptions import CloseSpider, DownloadError, IgnoreRequest, InvalidOutput
from minicrawl.http import Request, Response
from minicrawl.logformatter import EventLog
from minicrawl.spiders._output import as_stream, is_item

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["Scraper"]

logger = logging.getLogger(__name__)

# Takes a request, and the lease of the one that led to it.
Schedule = Callable[[Request, Lease], object]

MIN_RESPONSE_SIZE = 1024
OUTPUTS_PER_TURN = 1000  # After so many, an endless callback lets the reactor run.
_LIKELY_MISTAKES = (
    *(str, bytes, int, float, list, tuple, set),
    *(GeneratorType, AsyncGeneratorType, CoroutineType, Deferred, Response),
)


class Scraper(TakesAdditions):
    def __init__(self, crawler: ICrawler, schedule: Schedule) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.schedule = schedule
        self.spidermw = SpiderMiddlewareManager.from_crawler(crawler)
        itemproc = load_component(settings["ITEM_PROCESSOR"], "ITEM_PROCESSOR")
        self.itemproc = build_from_crawler(itemproc, crawler)
        self.process_item = bind_spider(self.itemproc.process_item, crawler, 1)
        again = getattr(self.itemproc, "process_item_again", self.process_item)
        self.pipelines = Pipelines(self.process_item, again)
        self.items = ItemFlow(crawler)
        self.active_size = 0
        self.leases: set[Lease] = set()  # whose responses are here; the executor keeps it
        self.max_active_size = settings.getint("SCRAPER_SLOT_MAX_ACTIVE_SIZE")
        self._log = EventLog(crawler, logger)

    def open_spider(self, spider: Any = None) -> Deferred[Any]:
        return to_deferred(bind_spider(self.itemproc.open_spider, self.crawler)())

    def close_spider(self, spider: Any = None) -> Deferred[Any]:
        return to_deferred(bind_spider(self.itemproc.close_spider, self.crawler)())

    def needs_backout(self) -> bool:
        return self.active_size > self.max_active_size

    def scrape(self, lease: Lease) -> Deferred[None]:
        """Fires when every request has been scheduled and every item has left the pipelines."""
        result = lease.result
        call_spider: Callable[..., Any] = partial(self._call_spider, lease)
        if self.crawler.listener is not None:
            call_spider = self.crawler.listener.wrap_callback(lease, call_spider)
        chain: Deferred[Any]
        if isinstance(result, Response):
            size = max(MIN_RESPONSE_SIZE, len(result.body))
            chain = self.spidermw.build_chain(call_spider, result, self.taker(lease))
        else:
            size = MIN_RESPONSE_SIZE
            chain = Deferred().addErrback(call_spider)
            chain.addCallback(consume, self.taker(lease))
        chain.addErrback(self.spider_failed, lease)
        chain.addCallback(lease.when_items_have_left)
        chain.addBoth(self._release, lease, size)
        self.active_size += size
        chain.callback(result)
        return chain

    def _release(self, outcome: Any, lease: Lease, size: int) -> Any:
        self.active_size -= size
        if self.crawler.listener is not None:
            self.crawler.listener.scraped(lease)
        if self.crawler.signals.has_receivers(lease_scraped):
            self.crawler.signals.send_catch_log(lease_scraped, lease=lease)
        return outcome

    def _call_spider(self, lease: Lease, result: Response | Failure) -> Any:
        assert lease.request is not None
        if isinstance(result, Failure):
            lease.outcome = outcome_of(result.value)
            lease.fail(result)
            lease.is_for_errback = True
            result.request = lease.request  # type: ignore[attr-defined]
            if lease.request.errback is None:
                return result
            lease.is_handled = True
            output = lease.request.errback(result)
        else:
            # A middleware may have given the response another request, with its own callback.
            request = result.request or lease.request
            callback = request.callback or self.crawler.spider._parse
            self.crawler.failures.successes += 1
            lease.outcome = OK
            if request._meta and request._meta.get("redirect_urls"):
                lease.landing = landing_of(request, result)
            output = callback(result, **request.cb_kwargs)
        if is_pending(output):
            return to_deferred(output).addCallback(as_stream)
        return output if isinstance(output, Failure) else as_stream(output)

    def taker(self, lease: Lease) -> Taker:
        """The function that takes each output of a lease."""
        schedule = self.schedule
        until_pause = OUTPUTS_PER_TURN

        def take(output: Any) -> Deferred[Any] | None:
            nonlocal until_pause
            if isinstance(output, Request):
                lease.requests += 1
                schedule(output, lease)
            elif output is not None:
                wait = self._take_item(lease, output, self.pipelines)
                if wait is not None:
                    return wait
            until_pause -= 1
            if until_pause:
                return None
            until_pause = OUTPUTS_PER_TURN
            next_turn: Deferred[None] = Deferred()
            self.crawler.clock.callLater(0, next_turn.callback, None)
            return next_turn

        return take

    def _take_item(self, lease: Lease, item: Any, pipelines: Pipelines) -> Deferred[Any] | None:
        if isinstance(item, _LIKELY_MISTAKES) and not is_item(item):
            error = InvalidOutput(
                f"{self._spider_method(lease)} gave an object of type {type(item).__name__}. "
                "It must give requests, items or None; use `yield from` for many."
            )
            if self.items.rejects is not None:
                self.items.rejects.not_an_item(lease, item, error)
            self.spider_failed(Failure(error), lease)
            return None
        lease.items += 1
        # An errback's items count down, so that a second run does not take them for the page's.
        number = -lease.items if lease.is_for_errback else lease.items
        return self.items.admit(lease, item, number, pipelines)

    def spider_failed(self, failure: Failure, lease: Lease) -> None:
        error = failure.value
        crawler = self.crawler
        if isinstance(error, CloseSpider):
            self.items.close_for(error, lease)
            return
        result = lease.result
        download_failed = isinstance(result, Failure) and error is result.value
        lease.fail(result if download_failed else failure)  # type: ignore[arg-type]
        if isinstance(error, IgnoreRequest | OverQuota):
            return
        if not download_failed:
            self._report_spider_error(failure, lease)
            return
        about = ("download_error", failure, lease.request, crawler.spider)
        if isinstance(error, DownloadError) or hasattr(result, "in_transfer"):
            with self._log.rewording(*about, str(error)):
                crawler.failures.record("download", failure, lease.url)
        else:
            with self._log.rewording(*about, error=failure):
                crawler.failures.record("code", failure, lease.url, "a downloader middleware")

    def _report_spider_error(self, failure: Failure, lease: Lease) -> None:
        crawler = self.crawler
        about = ("spider_error", failure, lease.request, lease.result, crawler.spider)
        with self._log.rewording(*about, error=failure) if lease.request else nullcontext():
            crawler.failures.record("code", failure, lease.url, self._spider_method(lease))
        crawler.failures.start_has_raised |= lease.request is None
        if self.items.rejects is not None:
            self.items.rejects.callback_raised(lease, failure.value)
        if lease.outcome == OK:
            lease.outcome = RAISED
        crawler.stats.inc_value("spider_exceptions/count")
        crawler.stats.inc_value(f"spider_exceptions/{type(failure.value).__name__}")
        crawler.signals.send_catch_log(
            signals.spider_error, failure=failure, response=lease.result, spider=crawler.spider
        )

    def _spider_method(self, lease: Lease) -> str:
        spider = type(self.crawler.spider).__name__
        request = lease.request
        if request is None:
            return f"{spider}.start"
        use_errback = request.errback and isinstance(lease.result, Failure)
        method = request.errback if use_errback else request.callback
        return f"{spider}.{getattr(method, '__name__', 'parse')}"
