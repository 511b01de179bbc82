"""Output that a component hands to the scraper itself, by the names of Scrapy 2.11 and 2.19.

It gets a lease of its own, so the crawl waits for it, and a job stores it like any other.
"""

from __future__ import annotations

from collections.abc import Coroutine
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._async.coroutines import Stream, consume
from minicrawl._async.tasks import to_coroutine
from minicrawl._components.refusals import LeftOut
from minicrawl.core.items import Pipelines
from minicrawl.core.lease import Lease
from minicrawl.http import Request, Response
from minicrawl.spiders._output import as_stream

# A job's ledger knows a lease by its request, and errors are listed under its URL.
_STAND_IN = "about:added-item"

_CALL_IT = "Call the callback yourself, and give its output to handle_spider_output()."


def _as_it_is(outcome: Any) -> Any:
    return outcome


_PAST_THE_PIPELINES = Pipelines(_as_it_is, _as_it_is)


class ScraperSlot:
    """``scraper.slot``: a live view of what this process's scraper has in hand."""

    queue = ()  # A response never waits for the scraper.

    def __init__(self, scraper: Any) -> None:
        self._scraper = scraper
        self.needs_backout = scraper.needs_backout
        self.is_idle = scraper.is_idle

    @property
    def active(self) -> set[Request]:
        return {lease.request for lease in self._scraper.leases}

    @property
    def active_size(self) -> int:
        return int(self._scraper.active_size)

    @property
    def max_active_size(self) -> int:
        return int(self._scraper.max_active_size)

    @property
    def itemproc_size(self) -> int:
        return int(self._scraper.items.inside)


class TakesAdditions:
    """A base of ``Scraper``, whose methods these call."""

    call_spider = call_spider_async = LeftOut(_CALL_IT)
    enqueue_scrape = LeftOut(_CALL_IT)
    handle_spider_error = LeftOut("Raise the error in a callback, or log it.")

    def add_output(
        self: Any, outputs: Stream, response: Any = None, pipelines: Pipelines | None = None
    ) -> Deferred[None]:
        """Fires when the requests are scheduled, and the items have left the pipelines."""
        engine = self.crawler.engine
        lease: Lease = engine.lease_unscheduled(Request(_STAND_IN))
        lease.result = response

        def take(output: Any) -> Any:
            if isinstance(output, Request):
                return engine.crawl(output)
            if output is None:
                return None
            return self._take_item(lease, output, pipelines or self.pipelines)

        taken = consume(outputs, take).addErrback(self.spider_failed, lease)
        return taken.addCallback(lease.when_items_have_left).addBoth(lambda _: engine.finish(lease))

    def start_itemproc(self, item: Any, *, response: Response | None) -> Deferred[None]:
        return self.add_output([item], response)

    def start_itemproc_async(
        self, item: Any, *, response: Response | None
    ) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.add_output([item], response))

    def handle_spider_output(
        self, result: Any, request: Request | None, response: Any, spider: Any = None
    ) -> Deferred[None]:
        return self.add_output(as_stream(result), response)

    def handle_spider_output_async(
        self, result: Any, request: Request | None, response: Any
    ) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.handle_spider_output(result, request, response))

    def _process_spidermw_output(
        self, output: Any, request: Any = None, response: Any = None, spider: Any = None
    ) -> Deferred[None]:
        # Since Scrapy 2.13, the response comes second.
        return self.add_output([output], request if isinstance(request, Response) else response)

    def _process_spidermw_output_async(
        self, output: Any, response: Any
    ) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.add_output([output], response))

    def _itemproc_finished(
        self, output: Any, item: Any, response: Any, spider: Any = None
    ) -> Deferred[None]:
        """For a caller who has run ``itemproc.process_item``, and gives its outcome."""
        if isinstance(output, Failure):
            return self.add_output([item], response, Pipelines(lambda _: output, _as_it_is))
        return self.add_output([output], response, _PAST_THE_PIPELINES)

    @property
    def slot(self) -> ScraperSlot:
        return ScraperSlot(self)

    def is_idle(self: Any) -> bool:
        return not (self.leases or self.items.inside)

    def open_spider_async(self: Any) -> Coroutine[Any, Any, Any]:
        return to_coroutine(self.open_spider())

    def close_spider_async(self: Any) -> Coroutine[Any, Any, Any]:
        return to_coroutine(self.close_spider())
