"""The extension that keeps the journal, gives the feeds the changes, and moves the history."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred
from minicrawl._async.disk import sync
from minicrawl._changes import reporting
from minicrawl._changes.absences import Terms
from minicrawl._changes.comparison import Change, Comparison
from minicrawl._changes.copies import Copy
from minicrawl._changes.encoding import dumps, fields_of
from minicrawl._changes.exports import ExportSpider
from minicrawl._changes.fields import Comparer, key_of, split_names
from minicrawl._changes.history import History, folder_of
from minicrawl._changes.journal import Journal
from minicrawl._changes.validators import page_copied
from minicrawl._changes.visits import Visit, page_visited
from minicrawl._log.omissions import item_incomplete
from minicrawl.core.checkpoint import Unsynced
from minicrawl.core.events import item_unwritable
from minicrawl.core.figures import MISLED, MISLED_DUPLICATE
from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters.values import as_mapping
from minicrawl.extensions.checks import Checks
from minicrawl.extensions.feedexport import FeedExporter
from minicrawl.extensions.feedexport.options import CHANGE_FIELD, configured_feeds

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

logger = logging.getLogger("minicrawl.changes")

T = TypeVar("T")

_START_ANEW = "or delete the job's directory to start anew"


class HistoryError(OSError):
    """The message says what became of the history."""


class ChangeTracker:
    run_once = True
    _feeds: FeedExporter

    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._key = split_names(settings.getlist("SINCE_KEY"))
        ignored = split_names(settings.getlist("SINCE_IGNORE"))
        _refuse_what_cannot_work(settings, self._key)
        self._gone_after = _gone_after(settings)
        self._comparer = Comparer([CHANGE_FIELD, *self._key, *ignored])
        self._exported = crawler.spider.job if isinstance(crawler.spider, ExportSpider) else None
        self._history = History(folder_of(crawler), crawler.spider.name, self._key, self._exported)
        self._has_job = bool(settings["JOBDIR"])
        folder = Path(settings["JOBDIR"]).absolute() if self._has_job else self._history.folder
        self._journal = Journal(folder, self._has_job, self._weigh, self._break)
        self._state: dict[str, Any] = {
            "key": self._key,
            "attempt": 1,  # the job's runs
            "run": None,  # its number in the history, which is the same for each round
            "rounds": 0,
            "compared": 0,  # items, in the last round
            "has_blind_spot": False,
        }
        self._recorded_counts: dict[str, int] | None = None
        self._error: HistoryError | None = None
        self._is_open = False
        self._good_round: Comparison | None = None
        crawler.checkpoints.built_in["changes"] = self
        crawler.checkpoints.concluding.append(self)
        crawler.failures.watchers.append(self._note_failure)
        connect = crawler.signals.connect
        connect(self._open, signals.spider_opened)
        # As a receiver, it also keeps workers from encoding the items for the feeds.
        connect(self._journal.wait_for_room, signals.item_scraped)
        connect(self._note_incomplete, item_incomplete)
        connect(self._note_visit, page_visited)
        connect(self._note_copy, page_copied)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    @returns_deferred
    async def _open(self) -> None:
        feeds = self._crawler.get_extension(FeedExporter)
        if feeds is None:
            raise ConfigurationError("--since needs the FeedExporter, which EXTENSIONS turns off.")
        if self._has_job and self._recorded_counts is None and self._crawler.figures.others:
            raise ConfigurationError(f"The job began without --since. Leave it out, {_START_ANEW}.")
        self._feeds = feeds
        feeds.diversion = self._note_item
        await self._journal.open(self._history, self._recorded_counts, self._state["rounds"])
        self._is_open = True
        if self._history.has_the_job:
            self._state["run"] = self._history.runs
        if not self._history.runs:
            logger.info("There is no history in %s yet, so every item is new", self._history.folder)

    # The journal

    def _note_item(self, item: Any, url: str | None) -> None:
        """A feed's filter is asked now, since it may go by the item's class."""
        try:
            fields = fields_of(item)
            key = key_of(fields, self._key)
            text = dumps(fields)
            refusers = [feed.config.name for feed in self._feeds.outputs if not feed.accepts(item)]
        except Exception as error:
            self._crawler.stats.inc_value("feedexport/unwritten_count")
            self._crawler.failures.record("export", error, url, "an item for the history")
            self._crawler.signals.send_catch_log(
                item_unwritable, item=item, error=error, url=url, feed=str(self._history.folder)
            )
        else:
            row = (key, text, url, json.dumps(refusers) if refusers else None)
            self._journal.add("scraped", row, len(text))

    def _note_incomplete(self, item: Any) -> None:
        """A later pipeline may drop it for that."""
        if key := key_of(as_mapping(item) or {}, self._key):
            self._journal.add("incomplete", (key,))

    def _note_visit(self, visit: Visit) -> None:
        if self._is_open:
            self._journal.add("visits", (*visit, self._state["attempt"]))

    def _note_copy(self, url: str, copy: Copy | None) -> None:
        self._journal.add("copied", (url, copy), 0 if copy is None else len(copy.body))

    def _weigh(self, size: int) -> None:
        """What waits for the disk slows the crawl, as responses in the scraper do."""
        self._crawler.engine.scraper.active_size += size
        self._crawler.engine.wake()

    def _note_failure(self, kind: str, url: str | None) -> None:
        if kind == "code" and (url is None or url.startswith("about:")):
            self._note_blind_spot()

    def _note_blind_spot(self) -> None:
        """Something has failed that belongs to no one page."""
        self._state["has_blind_spot"] = True

    def _break(self, cause: Failure | Exception) -> None:
        if self._error is not None:
            return
        self._error = HistoryError(
            f"Cannot compare the items with the history in {self._history.folder}: "
            f"{cause.value if isinstance(cause, Failure) else cause}. It is as it was. Correct "
            f"that, and run the same command {'to resume' if self._has_job else 'again'}."
        )
        self._crawler.checkpoints.has_work_left = True
        self._crawler.failures.record("run", self._error)
        self._crawler.engine.close_spider(reason="history_error")

    # Jobs

    def restore_checkpoint(self, state: dict[str, Any] | None) -> None:
        if state is None:
            return
        if state["key"] != self._key:
            raise ConfigurationError(
                f"The job began with --key {','.join(state['key'])}. Give that, {_START_ANEW}."
            )
        self._recorded_counts = state.pop("counts")
        self._state.update(state, attempt=state["attempt"] + 1)

    def checkpoint(self) -> Unsynced:
        if self._error is not None:
            raise self._error
        durable = self._journal.when_durable()
        return Unsynced({**self._state, "counts": dict(self._journal.counts)}, durable.result)

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""

    # The end

    @returns_deferred
    async def conclude(self, reason: str) -> None:
        crawler = self._crawler
        if not self._is_open or reason == "startup_failed" or self._error is not None:
            return
        is_whole = reason == "finished" and not crawler.checkpoints.has_work_left
        if self._has_job and not is_whole:
            crawler.failures.withholds_feeds = True
            logger.info("The changes are given when the job has finished")
            return
        try:
            await self._give_changes(reason, is_whole)
        except Exception as error:
            self._break(error)

    async def _give_changes(self, reason: str, is_whole: bool) -> None:
        crawler = self._crawler
        run = self._journal.run
        number = self._state["rounds"] + 1
        comparison = Comparison(self._journal.connection, self._history, self._comparer, number)
        census = await run(comparison.take_census)
        reporting.report_keys(crawler, census, self._key)
        if (census.missing or census.repeated) and crawler.signals.has_receivers(item_unwritable):
            reject = partial(reporting.reject, crawler, self._key)
            await self._hand_over(comparison.left_out(self._state["compared"]), reject)
        if checks := crawler.get_extension(Checks):
            checks.judge(reason)
        is_good = is_whole and not crawler.failures.exit_status
        totals = crawler.figures.totals()
        if totals[MISLED] or totals[MISLED_DUPLICATE]:
            self._note_blind_spot()
        if self._exported is not None and (self._exported.may_lack_items or census.missing):
            self._note_blind_spot()
        has_blind_spot = self._state["has_blind_spot"] or not census.keys
        self._state["run"] = max(self._state["run"] or self._history.runs + 1, self._history.runs)
        terms = Terms(self._state["run"], is_good, has_blind_spot, self._gone_after)
        has_tables = any(feed.config.takes_rows for feed in self._feeds.outputs)
        counts, doubt = await run(comparison.compare, terms, has_tables)
        await self._hand_over(comparison.changes(), self._give)
        self._state.update(rounds=number, compared=self._journal.counts["scraped"])
        reporting.report_changes(crawler, census, counts, doubt, is_good)
        if is_good:
            self._good_round = comparison
        else:
            reporting.report_standstill(crawler, self._history, reason, has_tables)

    async def _hand_over(self, batches: Iterator[list[T]], take: Callable[[T], None]) -> None:
        while (batch := await self._journal.run(next, batches, None)) is not None:
            for each in batch:
                take(each)

    def _give(self, change: Change) -> None:
        """A table has to match the history, or a value that goes back would never be put right."""
        feeds = [
            feed
            for feed in self._feeds.outputs
            if (change.to_tables if feed.config.takes_rows else change.to_files)
            and feed.config.name not in change.refused_by
        ]
        change.fields[CHANGE_FIELD] = change.kind
        self._feeds.write_to(feeds, change.fields, change.page)

    @returns_deferred
    async def settle(self) -> None:
        crawler = self._crawler
        self._is_open = False
        try:
            if self._good_round is None:
                return
            if crawler.failures.exit_status or crawler.checkpoints.has_work_left:
                reporting.report_standstill(crawler, self._history, "finished", has_tables=False)
            else:
                await self._move_history(self._good_round)
        finally:
            await self._journal.close()
            self._history.close()

    async def _move_history(self, comparison: Comparison) -> None:
        try:
            await self._journal.run(_sync_files, [place for place, _ in self._feeds.destinations()])
            await self._journal.run(comparison.move_history, self._state["run"])
        except Exception as cause:
            self._crawler.checkpoints.has_work_left = True
            later = "resume the job" if self._has_job else "these changes will come again"
            error = HistoryError(
                f"Cannot write the history in {self._history.folder}: {cause}. It is as it was. "
                f"Correct that, and {later}."
            )
            self._crawler.failures.record("export", error)
        else:
            self._crawler.stats.set_value("changes/history_moved", True)


def _sync_files(locations: list[str]) -> None:
    """Or a power cut could keep the history, and lose the changes."""
    for location in filter(os.path.isfile, locations):
        sync(Path(location))


def _gone_after(settings: BaseSettings) -> int | None:
    runs = settings.getint("SINCE_GONE_AFTER")
    if runs < 0:
        raise ConfigurationError(f"SINCE_GONE_AFTER must be a number of runs, or 0, not {runs}.")
    return runs or None


def _refuse_what_cannot_work(settings: BaseSettings, key: list[str]) -> None:
    if not key:
        raise ConfigurationError(
            "--since needs to know which field tells the items apart. Add --key FIELD, or set "
            "SINCE_KEY."
        )
    if settings["JOB_STORE_URL"]:
        raise ConfigurationError(
            "--since cannot be used on Redis, where each machine sees only a part of the items. "
            "Crawl with JOB_KEEP_ITEMS, and then run: "
            "minicrawl job URL --export FILE --since DIR --key FIELD"
        )
    if not configured_feeds(settings):
        raise ConfigurationError(
            "--since gives the changes to the feeds, and this crawl has none. Add -O changes.jsonl."
        )
