"""The way of an item: past the quota, through the pipelines, and to those who listen for it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import is_pending, to_deferred
from minicrawl._log import log_level
from minicrawl.core.lease import Lease, Unfinished
from minicrawl.core.quota import ItemQuota, OverQuota
from minicrawl.exceptions import CloseSpider, DropItem
from minicrawl.logformatter import EventLog
from minicrawl.signalmanager import still_at_work

if TYPE_CHECKING:
    from minicrawl.core.rejects import RejectFlow
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.core.scraper")  # The name that projects filter by.

Process = Callable[[Any], Any]
Wait = Deferred[Any] | None


class Pipelines(NamedTuple):
    process: Process
    process_again: Process  # for an item that failed in them in an earlier run


class ItemFlow:
    """An item that nothing keeps waiting goes all the way without a Deferred."""

    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._log = EventLog(crawler, logger)
        self._concurrent_items = max(1, settings.getint("CONCURRENT_ITEMS"))
        # A wrong level should fail now, and not at the first dropped item.
        log_level(settings["DEFAULT_DROPITEM_LOG_LEVEL"], "DEFAULT_DROPITEM_LOG_LEVEL")
        self.quota: ItemQuota | None = None
        limit = settings.getint("CLOSESPIDER_ITEMCOUNT")
        if limit > 0:
            self.quota = ItemQuota(
                limit, lambda: crawler.engine.close_spider(reason="closespider_itemcount")
            )
        self.rejects: RejectFlow | None = None
        if settings["REJECTS_FILE"]:
            from minicrawl.core import rejects

            self.rejects = rejects.RejectFlow(crawler)
        self.wants_more = True
        self.inside = 0  # in the pipelines, or with the receivers of their signals
        self._paused: list[Deferred[None]] | None = None
        self._emptied: Deferred[None] | None = None

    @property
    def is_full(self) -> bool:
        return not self.wants_more or (self.quota is not None and self.quota.is_met)

    @property
    def only_announces(self) -> bool:
        """Whether an item that has passed the pipelines is neither counted nor logged here."""
        is_counted = self.quota is not None or self._crawler.figures.counts_fill
        return not (is_counted or self._log.wants("scraped"))

    def admit(self, lease: Lease, item: Any, number: int, pipelines: Pipelines) -> Wait:
        """Take an item. A Deferred means that the lease's next one must wait for it."""
        process = pipelines.process
        if lease.is_rerun:
            if lease.ledger.repeats_item(lease, number):
                return None
            if lease.ledger.had_failed(lease, number):
                process = pipelines.process_again
        if self.quota is None and self._paused is None and self.wants_more:
            pending = self._enter(None, lease, item, number, process)
            if pending is None:
                return None
        elif self.is_full:
            raise OverQuota  # The callback may have no end, so it is read no further.
        else:
            pending = succeed(None) if self.quota is None else self.quota.enter()
            pending.addCallback(self._wait_while_paused)
            pending.addCallbacks(self._enter, lease.fail, (lease, item, number, process))
        lease.open_items += 1
        pending.addErrback(self._broke, lease)
        pending.addCallback(lambda _: lease.item_left())
        return lease.when_an_item_leaves() if lease.open_items >= self._concurrent_items else None

    def close_for(self, wish: CloseSpider, lease: Lease) -> None:
        """A job lists the page among its failures; or, if the run is bad, keeps it queued."""
        lease.fail(Failure(Unfinished(wish.reason) if wish.failed else wish))
        self._crawler.engine.close_spider(reason=self._crawler.failures.heed(wish, lease.url))

    # For a checkpoint

    @contextmanager
    def paused(self) -> Iterator[None]:
        waiting = self._paused = []
        try:
            yield
        finally:
            self._paused = None
            for each in waiting:
                each.callback(None)

    def when_empty(self, patience: float) -> Deferred[None]:
        """Fires when no item is inside, or after so many seconds."""
        if not self.inside:
            return succeed(None)
        self._emptied = Deferred()
        return self._emptied.addTimeout(patience, self._crawler.clock, lambda *_: None)

    def _wait_while_paused(self, _: None) -> Wait:
        if self._paused is None:
            return None
        self._paused.append(Deferred())
        return self._paused[-1]

    # Inside

    def _enter(self, _: None, lease: Lease, item: Any, number: int, process: Process) -> Wait:
        self.inside += 1
        try:
            result = process(item)
        except BaseException:  # As in any Deferred's callback.
            result = Failure()
        pending: Wait = None
        try:
            if is_pending(result):
                pending = to_deferred(result).addBoth(self._came_out, lease, item, number)
            else:
                pending = self._came_out(result, lease, item, number)
        finally:
            if pending is None:
                self._leave(None)
        return None if pending is None else pending.addBoth(self._leave)

    def _leave(self, outcome: Any) -> Any:
        self.inside -= 1
        if self._emptied is not None and not self.inside and not self._emptied.called:
            self._emptied.callback(None)
        return outcome

    def _came_out(self, result: Any, lease: Lease, item: Any, number: int) -> Wait:
        has_passed = not isinstance(result, Failure)
        if has_passed:
            pending = lease.ledger.item_passed(lease, number, result, self._announce)
        else:
            pending = self._failed(result, lease, item, number)
        if self.quota is not None:
            self.quota.leave(was_scraped=has_passed)
        return pending

    def _announce(self, lease: Lease, item: Any) -> Wait:
        if self._log.wants("scraped"):
            self._log.write("scraped", item, lease.result, self._crawler.spider)
        if lease.request is None:
            self._crawler.failures.successes += 1
        self._crawler.figures.count_item(item, lease)
        return self._send(signals.item_scraped, lease, item=item)

    def _failed(self, failure: Failure, lease: Lease, item: Any, number: int) -> Wait:
        error = failure.value
        crawler = self._crawler
        if self.rejects is not None and not isinstance(error, Unfinished):
            self.rejects.item_stopped(lease, number, item, error)
        if isinstance(error, DropItem):
            lease.ledger.item_dropped(lease, number)
            self._log.write("dropped", item, error, lease.result, crawler.spider)
            crawler.failures.dropped("an item was dropped by a pipeline", lease.url)
            return self._send(signals.item_dropped, lease, item=item, exception=error)
        lease.fail(failure)
        lease.ledger.item_failed(lease, number)
        if isinstance(error, Unfinished):
            return None
        if isinstance(error, CloseSpider):
            self.close_for(error, lease)
        else:
            about = (item, error, lease.result, crawler.spider)
            with self._log.rewording("item_error", *about, error=failure):
                crawler.failures.record("code", failure, lease.url, "a pipeline")
        return self._send(signals.item_error, lease, item=item, failure=failure)

    def _broke(self, failure: Failure, lease: Lease) -> None:
        self._crawler.failures.record("code", failure, lease.url, "the engine")
        lease.fail(failure)

    def _send(self, signal: object, lease: Lease, **arguments: Any) -> Wait:
        crawler = self._crawler
        results = crawler.signals.send_catch_log(
            signal, response=lease.result, spider=crawler.spider, **arguments
        )
        return still_at_work(results)
