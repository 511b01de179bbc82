"""The extension that hands each item to every feed, and stores the feeds at the end."""

from __future__ import annotations

import errno
import logging
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.interfaces import IDelayedCall

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred
from minicrawl.core import events
from minicrawl.core.checkpoint import Unsynced, hold_back
from minicrawl.exceptions import ConfigurationError, NotConfigured
from minicrawl.extensions.feedexport import files
from minicrawl.extensions.feedexport.earlier import ADVICE, EarlierRuns, keep_earlier_file
from minicrawl.extensions.feedexport.feed import START_ANEW, Feed
from minicrawl.extensions.feedexport.options import FeedConfig, configured_feeds, timestamp
from minicrawl.extensions.feedexport.rows import RowSlot
from minicrawl.extensions.feedexport.slot import BadItem, FeedSlot
from minicrawl.extensions.feedexport.staged import StagedSlot
from minicrawl.extensions.feedexport.storages import FileFeedStorage
from minicrawl.extensions.feedexport.working import WorkingSlot

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 0.25  # The longest that an item waits in memory.


class FeedError(OSError):
    """Items could not be written or stored. The message says what became of them."""


class _NoFeeds:
    """A job that began with feeds cannot go on without them, nor the other way round."""

    def restore_checkpoint(self, state: dict[str, Any] | None) -> None:
        _check_same_feeds(state, [])

    def checkpoint(self) -> dict[str, Any]:
        return {}

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""


def _check_same_feeds(state: dict[str, Any] | None, names: list[str]) -> None:
    if state is not None and sorted(state) != sorted(names):
        raise ConfigurationError(
            f"The job writes to {', '.join(sorted(state)) or 'no feed'}, but this run names "
            f"{', '.join(sorted(names)) or 'no feed'}. Give the same feeds as before, {START_ANEW}."
        )


def _call_each(functions: list[Callable[[], None]]) -> None:
    for function in functions:
        function()


class FeedExporter:
    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.settings = crawler.settings
        feeds = configured_feeds(crawler.settings)
        if not feeds:
            crawler.checkpoints.built_in.setdefault("feeds", _NoFeeds())
            raise NotConfigured
        self._feeds = [Feed(FeedConfig(crawler, uri, given)) for uri, given in feeds.items()]
        self.feeds = {feed.config.template: feed.config.options for feed in self._feeds}
        # Takes each item in place of the feeds, and gives them what it chooses by ``write_to``.
        self.diversion: Callable[[Any, str | None], None] | None = None
        self._row_slots: list[RowSlot] = []
        self._has_job = False
        self._is_open = False
        self._error: FeedError | None = None
        self._timer: IDelayedCall | None = None
        self._finishing: dict[FeedSlot, Deferred[None]] = {}
        # Item counts at the last checkpoint, and at the last that the job has stored.
        self._checkpointed: dict[FeedSlot, int] = {}
        self._committed: dict[FeedSlot, int] = {}
        self._earlier_runs = EarlierRuns(crawler) if self.settings["JOB_STORE_URL"] else None
        crawler.checkpoints.built_in["feeds"] = self

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> FeedExporter:
        exporter = cls(crawler)
        crawler.signals.connect(exporter.open_spider, signals.spider_opened)
        crawler.signals.connect(exporter.item_scraped, signals.item_scraped)
        crawler.signals.connect(exporter.close_spider, signals.spider_closed)
        return exporter

    @property
    def slots(self) -> list[FeedSlot]:
        return [feed.current for feed in self._feeds if feed.current is not None]

    @property
    def outputs(self) -> list[Feed]:
        return self._feeds

    def line_format(self) -> dict[str, Any] | None:
        """The arguments of a ``LineEncoder`` whose lines every feed takes, if there is one."""
        configs = [feed.config for feed in self._feeds]
        encoding = configs[0].encoding
        if all(each.takes_plain_lines and each.encoding == encoding for each in configs):
            return {"encoding": encoding}
        return None

    def destinations(self) -> list[tuple[str, int]]:
        """Where the items are, and how many. With a job, earlier runs count too."""
        return [each for feed in self._feeds for each in feed.destinations()]

    def open_spider(self, spider: Spider | None = None) -> Deferred[None] | None:
        for feed in self._feeds:
            feed.check()
        self._refuse_shared_places()
        for feed in self._feeds:
            feed.open()
            if self._earlier_runs is not None:
                self._earlier_runs.announce(feed.config.name)
        self._is_open = True
        self._row_slots = [slot for slot in self.slots if isinstance(slot, RowSlot)]
        return self._connect() if self._row_slots else None

    @returns_deferred
    async def _connect(self) -> None:
        for feed in self._feeds:
            if isinstance(feed.current, RowSlot):
                await feed.current.connect(partial(self._refuse, feed), partial(self._break, feed))

    def _refuse_shared_places(self) -> None:
        writers: dict[Hashable, Feed] = {}
        for feed in self._feeds:
            if place := feed.current and feed.current.place:
                other = writers.setdefault(place, feed)
                if other is not feed:
                    kind = "table" if feed.config.takes_rows else "file"
                    raise feed.config.error(
                        f"is the same {kind} as {other.config.name}. Give each feed its own"
                    )

    # Writing

    def item_scraped(
        self, item: Any, spider: Spider | None = None, response: Any = None
    ) -> Deferred[None] | None:
        self.write(item, getattr(response, "url", None))
        for slot in self._row_slots:
            if room := slot.wait_for_room():
                return room
        return None

    def write(self, item: Any, url: str | None = None) -> None:
        """Write an item to every feed that takes it. Failures are recorded, never raised."""
        if self._has_job:
            hold_back(self.diversion or self._write, item, url)
        else:
            (self.diversion or self._write)(item, url)

    def write_to(self, chosen: list[Feed], item: Any, url: str | None) -> None:
        """At once, and past their filters."""
        self._write(item, url, chosen)

    def _write(self, item: Any, url: str | None, chosen: list[Feed] | None = None) -> None:
        for feed in self._feeds if chosen is None else chosen:
            if feed.is_broken:
                self._leave_out(feed, item, self._error, url)
                continue
            try:
                if chosen is None and not feed.accepts(item):
                    continue
            except Exception as error:
                self._refuse(feed, item, error, url)
                continue
            try:
                slot = feed.current or feed.start_batch()
                if self._row_slots and isinstance(slot, RowSlot):
                    slot.url = url
                if slot.export(item):
                    slot.flush()
                if feed.config.batch_size and slot.is_full:
                    self._end_batch(feed, slot)
            except BadItem as error:
                self._refuse(feed, item, error.__cause__ or error, url)
            except Exception as error:
                self._break(feed, error)
        if self._timer is None:
            self._timer = self.crawler.clock.callLater(FLUSH_SECONDS, self.flush)

    def _refuse(self, feed: Feed, item: Any, error: BaseException, url: str | None) -> None:
        """A table says so after the item was written, and perhaps as late as in ``finish``."""
        self.crawler.failures.record("export", error, url, f"an item for {feed.config.name}")
        self.crawler.figures.count_unwritten(url)
        self._leave_out(feed, item, error, url)

    def _leave_out(self, feed: Feed, item: Any, error: Any, url: str | None) -> None:
        self.crawler.stats.inc_value("feedexport/unwritten_count")
        self.crawler.signals.send_catch_log(
            events.item_unwritable, item=item, error=error, url=url, feed=feed.config.name
        )

    def flush(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._timer = None
        for feed in self._feeds:
            if feed.current is not None and not feed.is_broken:
                try:
                    feed.current.flush()
                except OSError as error:
                    self._break(feed, error)

    def _end_batch(self, feed: Feed, slot: FeedSlot) -> None:
        slot.flush()
        feed.current = None
        if isinstance(slot, WorkingSlot):
            slot.close_file()
        if not (self._has_job and isinstance(slot, WorkingSlot)) and not feed.awaits_verdict(slot):
            self._start_finishing(feed, slot)

    def _break(self, feed: Feed, cause: Exception) -> None:
        feed.is_broken = True
        self.crawler.checkpoints.has_work_left = True
        is_full = getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        self._error = FeedError(
            f"Cannot write the feed {feed.config.name}: "
            f"{'the disk is full' if is_full else cause}. The crawl stops. "
            f"{'Make room' if is_full else 'Correct that'}, and run the same command "
            f"{'to resume' if self._has_job else 'again'}."
        )
        self.crawler.failures.record("export", self._error)
        if self.crawler.engine is not None:
            self.crawler.engine.close_spider(reason="feed_error")

    # Jobs

    def restore_checkpoint(self, state: dict[str, Any] | None) -> None:
        """From now on, the job decides when items are written."""
        _check_same_feeds(state, [feed.config.name for feed in self._feeds])
        self._has_job = True
        folder = Path(self.settings["JOBDIR"]).absolute() / "feeds"
        for feed in self._feeds:
            feed.join_job(folder, None if state is None else state[feed.config.name])

    def checkpoint(self) -> Unsynced | None:
        """Batches that were full at the last commit are stored now, for good."""
        self.flush()
        if self._error is not None:
            raise self._error
        if not self._has_job:
            waits = [wait for slot in self._row_slots if (wait := slot.delivery())]
            return Unsynced(None, partial(_call_each, waits)) if waits else None
        for row_slot in self._row_slots:
            row_slot.checkpoint_taken()
        state = {feed.config.name: feed.record() for feed in self._feeds}
        lengths = {}
        for feed in self._feeds:
            for slot in list(feed.slots):
                is_final = slot.is_full and self._committed.get(slot) == slot.itemcount
                if is_final and not feed.awaits_verdict(slot):
                    self._start_finishing(feed, slot)
                if isinstance(slot, WorkingSlot) and slot not in self._finishing:
                    lengths[slot] = slot.length
        self._checkpointed = {slot: slot.itemcount for slot in lengths}

        def sync() -> None:
            for slot, length in lengths.items():
                slot.sync(length)

        return Unsynced(state, sync)

    def checkpoint_committed(self) -> None:
        self._committed = self._checkpointed
        for slot in self._row_slots:
            slot.checkpoint_committed()

    # Finishing

    @returns_deferred
    async def close_spider(self, spider: Spider | None = None, reason: str = "finished") -> None:
        has_started = self._is_open and reason != "startup_failed"
        if has_started:
            self.flush()
        for feed in self._feeds:
            for slot in [each for each in feed.slots if each not in self._finishing]:
                if has_started and self._is_worth_storing(feed, slot):
                    self._start_finishing(feed, slot)
                else:
                    slot.abandon()
                    if feed.is_broken and slot.itemcount:
                        logger.error("The first %d items are in %s", slot.itemcount, slot.location)
                    if feed.is_broken:
                        self._count("failed", slot)
        await DeferredList(list(self._finishing.values()))
        await self.crawler.signals.send_catch_log_deferred(signals.feed_exporter_closed)

    def _is_worth_storing(self, feed: Feed, slot: FeedSlot) -> bool:
        if feed.is_broken:
            return False
        is_recorded = self._committed.get(slot) == slot.itemcount
        if self._has_job and isinstance(slot, WorkingSlot) and not is_recorded:
            return False  # The job will write some of these items again.
        failures = self.crawler.failures
        is_table = isinstance(slot, RowSlot)
        withholds = failures.withholds_feeds or (isinstance(slot, RowSlot) and slot.is_cut_short)
        if withholds and slot.replaces and self._has_job:
            logger.info("%s is written when the job has finished", slot.location)
            return False
        target = slot.target if isinstance(slot, StagedSlot) else None
        is_remote = (is_table or isinstance(slot, StagedSlot)) and target is None and slot.replaces
        has_old = is_remote or (target is not None and files.has_content(target))
        if not slot.itemcount and failures.are_fatal and has_old:
            logger.warning(
                "The crawl failed and gave no items, so %s is left as it was", slot.location
            )
            return False
        earlier = self._earlier_runs
        is_a_part = (
            earlier is not None and slot.replaces and earlier.have_items_of(feed.config.name)
        )
        is_nightly = feed.is_checked or self.settings.getbool("JOB_ANEW")
        if is_a_part and is_nightly:
            self._turn_part_aside(feed, slot)
            return True
        is_guarded = feed.is_checked or failures.counts["check"] or slot.has_old_file or is_remote
        if (failures.spoil_the_items or withholds) and slot.replaces and is_guarded:
            why = "is bad" if failures.spoil_the_items else "is not the end of its job"
            if not (failures.spoil_the_items or failures.withholds_feeds):
                why = "was cut short"
            logger.warning("The run %s, so %s is left as it was", why, slot.location)
            feed.location = slot.reject()
            return True
        if is_a_part and target is not None and has_old:
            keep_earlier_file(target)
        return bool(slot.itemcount) or slot.store_empty

    def _turn_part_aside(self, feed: Feed, slot: FeedSlot) -> None:
        place = slot.location
        feed.location = slot.reject(f".{timestamp('milliseconds')}.rejected")
        error = FeedError(
            f"This run has resumed a job on Redis, and has only its own items. So {place} is left "
            f"as it was, and they are in {feed.location}. {ADVICE}"
        )
        self.crawler.failures.record("export", error)

    def _start_finishing(self, feed: Feed, slot: FeedSlot) -> None:
        if slot not in self._finishing:
            self._finishing[slot] = self._finish(feed, slot)
            if slot not in feed.slots and self._finishing[slot].called:
                del self._finishing[slot]

    @returns_deferred
    async def _finish(self, feed: Feed, slot: FeedSlot) -> None:
        what, uri = f"{slot.format} feed ({slot.itemcount} items)", slot.location
        try:
            await slot.finish()
        except Exception as cause:
            slot.abandon()
            message = f"Cannot store the {what} in {uri}: {type(cause).__name__}: {cause}."
            if isinstance(cause, PermissionError) and isinstance(slot.storage, FileFeedStorage):
                again = ", and run the same command again" if self._has_job else ""
                message += f" If a program such as Excel has the file open, close it{again}."
            if slot.location != uri and slot.itemcount:
                message += f" The items are kept in {slot.location}"
            self.crawler.checkpoints.has_work_left = True
            self.crawler.failures.record("export", FeedError(message))
            self._count("failed", slot)
        else:
            stored = slot.itemcount - slot.refused_count
            logger.info("Stored %s feed (%d items) in: %s", slot.format, stored, uri)
            self._count("success", slot)
            feed.mark_stored(slot)
        await self.crawler.signals.send_catch_log_deferred(signals.feed_slot_closed, slot=slot)
        if slot not in feed.slots:
            self._finishing.pop(slot, None)

    def _count(self, outcome: str, slot: FeedSlot) -> None:
        self.crawler.stats.inc_value(f"feedexport/{outcome}_count/{type(slot.storage).__name__}")
