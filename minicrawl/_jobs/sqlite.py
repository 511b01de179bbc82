"""The store that keeps a job in JOBDIR. Only the numbers of waiting requests are in memory."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred
from minicrawl._async.reactor import run_on
from minicrawl._jobs.batch import Batch, Row, unquote_slot
from minicrawl._jobs.belongings import Belongings
from minicrawl._jobs.database import JobDatabase
from minicrawl._jobs.digests import DigestBag
from minicrawl._jobs.loans import START, Loan
from minicrawl._jobs.store import JobStore
from minicrawl.core.scheduler.frontier import Frontier
from minicrawl.exceptions import ConfigurationError, JobFinished
from minicrawl.extensions.feedexport import FeedExporter

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

COMMIT_SECONDS = 0.5
COMMIT_FINISHED = 32  # So many finished requests start a commit without waiting.
COMMIT_ADDED = 5000
MAX_UNCOMMITTED = 100  # Finished requests that a kill may repeat; lending waits for the disk.


class SqliteStore(JobStore):
    name = "disk"

    def __init__(self, crawler: ICrawler, dupefilter: Any) -> None:
        super().__init__(crawler, dupefilter)
        self._frontier: Frontier[int | Loan] = Frontier(crawler)
        self._database = JobDatabase(Path(crawler.settings["JOBDIR"]), crawler.spider.name)
        self._notes = self._database.notes()
        if "finished" in self._notes:
            self._refuse_finished()
        self._feeds = crawler.get_extension(FeedExporter)
        self.keeps_items = self._feeds is not None
        self._belongings = Belongings(self)
        self._earlier: dict[int, DigestBag] = {}
        self._committing = Batch()
        self._commit_is_due = False
        self._one_at_a_time = DeferredLock()
        self._writer = ThreadPoolExecutor(1, "minicrawl-job")
        self._timer = LoopingCall(self._commit)
        self._timer.clock = self.clock
        self._is_sound = False  # From the start of the crawl, until a commit fails.
        self._is_complete = False
        crawler.signals.connect(self._begin, signals.engine_started)
        crawler.signals.connect(self._end, signals.engine_stopped)

    def _refuse_finished(self) -> None:
        directory = self._database.directory
        [[failed]] = self._database.rows("SELECT count(*) FROM requests")
        self._database.close()
        retry = (
            f" To try its {failed} failed requests again: minicrawl job {directory} --retry-failed"
        )
        raise JobFinished(
            f"The job in {directory} is finished, so there is nothing to do. To start anew, "
            f"delete that directory or use another JOBDIR.{retry if failed else ''}"
        )

    # Opening and closing

    def open(self) -> None:
        rows = self._database.rows
        for [digests] in rows("SELECT digests FROM seen"):
            self.seen.bag.add_joined(digests)
        for account, digests in rows("SELECT request, digests FROM marks"):
            self._earlier.setdefault(account, DigestBag()).add_joined(digests)
        self.start_loan.earlier = self._earlier.pop(START, None)
        waiting = "SELECT id, slot, priority, is_start FROM requests WHERE failure IS NULL"
        for number, slot, priority, is_start in rows(f"{waiting} ORDER BY id"):
            self._frontier.push(number, unquote_slot(slot), priority, is_start)
        [[last]] = rows("SELECT max(id) FROM requests")
        self._numbers = count((last or 0) + 1)
        self._done = int(self._notes.get("done", 0))
        cookies = (change for [change] in rows("SELECT change FROM cookies"))
        self._belongings.restore(self._notes, cookies)
        self._join_feeds(json.loads(self._notes.get("feeds", "null")))
        if "feeds" in self._notes:
            logger.info("Resuming the job: %d requests done, %d queued", self._done, len(self))

    def _join_feeds(self, state: dict[str, Any] | None) -> None:
        if self._feeds is not None:
            self._feeds.take_over(state)
        elif state:
            raise ConfigurationError(
                f"The job writes to {', '.join(state)}, but this run names no feed. "
                "Give the same feeds as before, or use another JOBDIR to start anew."
            )

    def _begin(self) -> Deferred[None]:
        self._is_sound = True
        self._timer.start(COMMIT_SECONDS, now=False)
        return self._commit()

    def close(self, reason: str) -> Deferred[None]:
        if self._timer.running:
            self._timer.stop()
        self._is_complete = reason == "finished" and self.start_went_well
        return self._commit(durably=True)

    @returns_deferred
    async def _end(self) -> None:
        """The feeds are finished by now, and ``closed()`` may have changed the spider's state."""
        if self._is_sound:
            notes = self._belongings.notes()
            if self._is_complete and (self._feeds is None or self._feeds.all_stored):
                notes["finished"] = "true"
            await self._write(Batch(notes=notes), None, durably=True)
        await run_on(self._writer, self._database.close)
        self._writer.shutdown(wait=False)

    # Queueing and lending

    def __len__(self) -> int:
        return len(self._frontier)

    def queue(self, request: Request, key: str, row: Row, fingerprints: list[bytes]) -> None:
        number, origin = next(self._numbers), self.origin
        self.batch.added[number] = row
        self.batch.seen += fingerprints
        if origin and origin.is_being_replaced and origin.earlier:
            self.batch.heirs[origin.account] = number
            self._earlier[number] = origin.earlier
        self._frontier.push(number, key, row.priority, row.is_start)
        if len(self.batch.added) >= COMMIT_ADDED:
            self._commit_soon()

    def queue_in_memory(self, loan: Loan) -> None:
        assert loan.request is not None
        self._frontier.push_request(loan, loan.request)

    def lend(self) -> Request | None:
        at_risk = self.batch.finished + self._committing.finished
        if at_risk + min(len(self.loans), MAX_UNCOMMITTED // 2) >= MAX_UNCOMMITTED:
            return None
        while turn := self._frontier.pop():
            entry, slot = turn
            loan = entry if isinstance(entry, Loan) else self._read_loan(entry)
            if loan.request is not None:
                self.loans[loan.request] = loan
                self.crawler.slots.claim(loan.request, slot)
                return loan.request
        return None

    def _read_loan(self, number: int) -> Loan:
        if row := self.batch.added.get(number) or self._committing.added.get(number):
            text = row.text
        else:
            [[text]] = self._database.rows("SELECT request FROM requests WHERE id = ?", number)
        return Loan(self, self.read_request(number, text), number, self._earlier.pop(number, None))

    def settle(self, loan: Loan) -> None:
        super().settle(loan)
        if self.batch.finished >= COMMIT_FINISHED:
            self._commit_soon()

    def write_item(self, loan: Loan, item: Any) -> None:
        if self._feeds is not None:
            self._feeds.write(item, loan.request.url if loan.request else None)

    # Committing

    def _commit_soon(self) -> None:
        """Never at once: what one turn of the reactor does must stay in one batch."""
        if not self._commit_is_due:
            self._commit_is_due = True
            self.clock.callLater(0, self._commit)

    def _commit(self, durably: bool = False) -> Deferred[None]:
        # A LoopingCall ends at its first failure, and lending would then wait for ever.
        return self._one_at_a_time.run(self._commit_batch, durably).addErrback(self._cannot_commit)

    @returns_deferred
    async def _commit_batch(self, durably: bool) -> None:
        self._commit_is_due = False
        if not self._is_sound or not (durably or self._timer.running):
            return
        batch = self._committing = self.batch
        self.batch = Batch()
        self._done += len(batch.done)
        feeds, sync_feeds = self._feeds.checkpoint() if self._feeds else ({}, None)
        notes = {**self._belongings.notes(), "feeds": json.dumps(feeds), "done": str(self._done)}
        batch.notes = {name: text for name, text in notes.items() if self._notes.get(name) != text}
        self._notes |= batch.notes
        if batch or durably:
            await self._write(batch, sync_feeds, durably)
        self._committing = Batch()
        self.crawler.slots.nudge()

    def _write(
        self, batch: Batch, sync_feeds: Callable[[], None] | None, durably: bool
    ) -> Deferred[None]:
        # What the job takes for done is not done again, so the record must hold it by then.
        recorded = self.crawler.record.checkpoint() if self.crawler.record else None

        def write() -> None:
            if sync_feeds is not None:
                sync_feeds()
            if recorded is not None:
                recorded()
            self._database.commit(batch, durably)

        return run_on(self._writer, write).addErrback(self._cannot_commit)

    def _cannot_commit(self, failure: Failure) -> None:
        self._is_sound = False
        if self._feeds is not None:
            self._feeds.checkpoint_failed()
        error = OSError(
            f"Cannot save the job in {self._database.directory}: {failure.value}. The crawl stops. "
            "Once that is put right, the same command resumes it with nothing lost."
        )
        self.crawler.failures.record("export", error)
        self.crawler.engine.close_spider(reason="job_error")
