"""Adds each item that was dropped, invalid or unwritable to ``REJECTS_FILE``.

It is a feed of its own, so it has any format and a job cuts it back. It only ever appends, since a
bad run is the one whose rejects matter most.
"""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred
from minicrawl._log import counted
from minicrawl.core import events
from minicrawl.core.checkpoint import Unsynced
from minicrawl.core.rejects import Reject, describe_reject
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.feedexport.extension import FeedError, FeedExporter
from minicrawl.extensions.feedexport.feed import Feed
from minicrawl.extensions.feedexport.naming import options_from_name, split_name
from minicrawl.extensions.feedexport.options import FeedConfig, known_formats, takes_rows
from minicrawl.extensions.feedexport.slot import BadItem, FeedSlot
from minicrawl.extensions.feedexport.storages import FileFeedStorage
from minicrawl.extensions.feedexport.working import WorkingSlot

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.extensions.rejects")

# The FEED_* settings are meant for the items.
_OPTIONS = {"fields": None, "encoding": "utf-8", "batch_item_count": 0, "uri_params": None}


def _place_of(slot: FeedSlot) -> Path | str:
    storage = slot.storage
    return Path(storage.path).resolve() if isinstance(storage, FileFeedStorage) else slot.uri


class RejectsFeed:
    def __init__(self, crawler: ICrawler) -> None:
        name = str(crawler.settings["REJECTS_FILE"])
        if takes_rows(crawler.settings, name):
            raise ConfigurationError("--rejects takes a file, such as rejects.jsonl, not a table.")
        formats = known_formats(crawler.settings)
        compression = split_name(name)[1]
        as_lines = f"rejects.jsonl.{compression}" if compression else "rejects.jsonl"
        named = options_from_name(name, formats) or options_from_name(as_lines, ["jsonl"])
        uri = "stdout:" if name == "-" else name
        self._crawler = crawler
        self._feed = Feed(FeedConfig(crawler, uri, {**named, **_OPTIONS}))
        self._has_job = False
        self._is_open = False
        self._error: FeedError | None = None
        crawler.checkpoints.built_in["rejects"] = self
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._keep, events.item_rejected)
        crawler.signals.connect(self._keep_unwritable, events.item_unwritable)

    def _open(self) -> None:
        feeds = self._crawler.get_extension(FeedExporter)
        self._feed.check()
        self._refuse_a_feeds_file(feeds.slots if feeds else [])
        self._feed.open()
        self._is_open = True
        # A table may refuse a row for as long as the feeds are being stored.
        last = signals.feed_exporter_closed if feeds else signals.spider_closed
        self._crawler.signals.connect(self._close, last)
        self._crawler.signals.connect(self._close, signals.engine_stopped)

    def _refuse_a_feeds_file(self, others: list[FeedSlot]) -> None:
        own = {_place_of(slot) for slot in self._feed.slots}
        if own.intersection(map(_place_of, others)):
            raise self._feed.config.error("is also given to --rejects. Give each its own file")

    def _keep_unwritable(self, item: Any, error: Exception, url: str | None, feed: str) -> None:
        now = self._crawler.clock.seconds()
        self._keep(describe_reject("unwritable", item, error, url, now, feed))

    def _keep(self, reject: Reject) -> None:
        slot = self._feed.current
        if slot is None or not self._is_open or self._error is not None:
            return
        try:
            slot.export(reject)
            slot.flush()
        except BadItem as error:
            cause = error.__cause__ or error
            self._crawler.failures.record("export", cause, reject["url"], "a rejected item")
        except OSError as error:
            self._fail(error)
            self._crawler.engine.close_spider(reason="feed_error")
        else:
            self._crawler.stats.inc_value(f"rejects/{reject['kind']}_count")

    def _fail(self, cause: Exception, more: str = "") -> None:
        self._error = FeedError(
            f"Cannot write the rejects to {self._feed.location}: {cause}.{more}"
        )
        self._crawler.checkpoints.has_work_left = True
        self._crawler.failures.record("export", self._error)

    # Jobs

    def restore_checkpoint(self, state: dict[str, Any] | None) -> None:
        """Unlike a feed, it may be added to a job that has begun, or get another name."""
        self._has_job = True
        folder = Path(self._crawler.settings["JOBDIR"]).absolute() / "feeds"
        self._feed.join_job(folder, (state or {}).get(self._feed.config.name))

    def checkpoint(self) -> Any:
        if self._error is not None:
            raise self._error
        if not self._has_job:
            return None
        slot = self._feed.current
        state = {self._feed.config.name: self._feed.record()}
        if isinstance(slot, WorkingSlot):
            return Unsynced(state, partial(slot.sync, slot.length))
        return state

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""

    # Finishing

    @returns_deferred
    async def _close(self) -> None:
        slot = self._feed.current
        if slot is None or not self._is_open:
            return
        self._is_open = False
        if self._error is not None or self._crawler.failures.close_reason == "startup_failed":
            slot.abandon()
            return
        try:
            await slot.finish()
        except Exception as cause:
            slot.abandon()
            self._fail(cause, f" They are kept in {slot.location}" * bool(slot.itemcount))
        else:
            logger.info("Kept %s in: %s", counted(slot.itemcount, "rejected item"), slot.location)
