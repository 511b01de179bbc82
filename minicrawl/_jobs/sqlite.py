"""The store that keeps a job in JOBDIR. Only the numbers of waiting requests are in memory.

Theory of operation
-------------------
All that the crawl does goes into a *batch*: requests added, fingerprints seen, marks of output,
leases settled. A *commit* has three steps, and there is one at a time.

1. The *cut*: between two turns of the reactor, the batch is closed and a new one begun. The state
   of everything that is checkpointed is taken as of that moment.
2. Each of those makes its work so far durable: feeds are synced, pipelines write their batches.
3. A thread stores the batch and the states in one transaction.

What always holds:

- The database is as of some cut. A request in it is queued or failed; a lent one is just queued.
- An item enters a feed in the same turn as its mark enters the batch. So at a cut the feeds hold
  just the items that are marked or done, and a resume cuts them back to that.
- A fingerprint is stored with its request, or, for a pinned one, when that is settled.

What may go wrong: a kill in steps 2 or 3 leaves work that is durable but not recorded, and that is
done again. If either step fails, no later commit may succeed, as it would build on a lost batch.
So the crawl stops, and the job stays as of the last good cut.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._async.reactor import run_on
from minicrawl._jobs import progress, suspects
from minicrawl._jobs.accounts import START, Account, number_of
from minicrawl._jobs.arguments import arguments_of, check_arguments, describe_arguments
from minicrawl._jobs.base import JobStore
from minicrawl._jobs.batch import Batch, Row, unquote_slot
from minicrawl._jobs.database import JobDatabase
from minicrawl._jobs.digests import DigestBag
from minicrawl._jobs.mailbox import Mailbox
from minicrawl._jobs.orders import Steering
from minicrawl._log.failures import DescribedError
from minicrawl.core.checkpoint import Checkpointed
from minicrawl.core.lease import Lease
from minicrawl.core.scheduler.frontier import Frontier
from minicrawl.core.scheduler.timetable import not_before
from minicrawl.core.slots import Slot
from minicrawl.exceptions import ConfigurationError, JobFinished

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

COMMIT_SECONDS = 0.5
COMMIT_FINISHED = 48  # So many finished requests start a commit without waiting.
COMMIT_ADDED = 5000
MAX_UNCOMMITTED = 100  # Finished requests that a kill may repeat; lending waits for the disk.
MAX_RECENT = 5000
MAX_RECENT_LENGTH = 1000
SLOW_CHECKPOINT_SECONDS = 0.05
REST_FACTOR = 4  # After a slow checkpoint of the user's, the crawl runs so many times as long.
MAX_ALONE_SECONDS = 30  # A suspect's callback may be waiting for other requests.


class SqliteStore(JobStore):
    name = "disk"

    def __init__(self, crawler: ICrawler, dupefilter: Any) -> None:
        super().__init__(crawler, dupefilter)
        self._frontier: Frontier[int | Lease] = Frontier(crawler)
        directory = Path(crawler.settings["JOBDIR"])
        anew = crawler.settings.getbool("JOB_ANEW")
        self._database = JobDatabase(directory, crawler.spider.name, anew)
        self._notes = self._database.notes()
        if "finished" in self._notes:
            self._refuse_finished()
        self._progress: dict[str, Checkpointed] = {
            "state": progress.SpiderState(self),
            "counts": progress.Counts(self),
            "successes": progress.Successes(self),
            "since": progress.GivesChanges(self),
            "sleeping": progress.SleepingHosts(self),
        }
        self.checkpoints.built_in.update(self._progress)
        self._suspects = suspects.Suspects(self._database.directory)
        self._suspect: tuple[Lease, Slot] | None = None  # It waits for the others to end.
        self._alone_until = 0.0
        self._earlier: dict[int, DigestBag] = {}
        self._recent: dict[int, Request] = {}  # The newest are mostly lent first, as they are.
        self._committing = Batch()
        self._being_committed = 0  # finished requests
        self._uncommitted = 0
        self._commit_is_due = False
        self._rest_until = 0.0
        self._one_at_a_time = DeferredLock()
        self._writer = ThreadPoolExecutor(1, "minicrawl-job")
        self._timer = LoopingCall(self._commit_unless_resting)
        self._timer.clock = self.clock
        self._is_sound = False  # From the start of the crawl, until a commit fails.
        self._start_went_well = False
        self._is_complete = False
        self._mailbox = Mailbox(directory, Steering(self, self._commit), self.clock)
        crawler.signals.connect(self._end, signals.engine_stopped)

    def _refuse_finished(self) -> None:
        directory = self._database.directory
        [[failed]] = self._database.rows("SELECT count(failure) FROM requests")
        self._database.close()
        if "bad verdict" in self._notes:  # Or a second try would pass for a good run.
            text = "The job has finished as a bad run"
            logger.error("%s, and has replaced no feed", text)
            self.crawler.failures.count(
                "check" if self._notes["bad verdict"] == "3" else "run", text, None
            )
        retry = (
            f" To try its {failed} failed requests again: minicrawl job {directory} --retry-failed"
        )
        raise JobFinished(
            f"The job in {directory} is finished, so there is nothing to do. To start anew, "
            "pass --anew or set JOB_ANEW, delete that directory, or use another JOBDIR."
            + (retry if failed else "")
        )

    # Opening and closing

    def open(self) -> None:
        rows = self._database.rows
        self.seen.load(digests for [digests] in rows("SELECT digests FROM seen"))
        for account, digests in rows("SELECT request, digests FROM marks"):
            self._earlier.setdefault(account, DigestBag()).add_joined(digests)
        for number, slot, priority, is_start, text in self._database.waiting():
            time = self.read_time(text) if text else 0.0
            self._frontier.push_at(time, number, unquote_slot(slot), priority, is_start)
        [[last]] = rows("SELECT max(id) FROM requests")
        self._numbers = count((last or 0) + 1)
        self._done = int(self._notes.get("done", 0))
        for name, text in self._database.facts():
            self.hear_fact(name, text)
        self.crawler.shared.replicas.append(self.keep_fact)
        for name, component in self.checkpoints.built_in.items():
            component.restore_checkpoint(self._saved_state(name))
        if "done" in self._notes:
            logger.info("Resuming the job: %d requests done, %d queued", self._done, len(self))
            check_arguments(arguments_of(self.crawler), self._notes.get("arguments"))
        else:
            self.batch.notes["arguments"] = describe_arguments(arguments_of(self.crawler))

    def _saved_state(self, name: str) -> Any:
        try:
            return self.codec.loads(self._notes.get(name, "null"))
        except ValueError as error:
            what = "spider.state" if name == "state" else f"checkpoint of {name}"
            raise ConfigurationError(f"Cannot read the job's {what}. {error}") from None

    @returns_deferred
    async def begin(self) -> None:
        self.checkpoints.find_users()
        for name, hooks in self.checkpoints.users.items():
            if hooks.restore is not None and name in self._notes:
                await to_deferred(hooks.restore(self._saved_state(name)))
        self._is_sound = True
        self._timer.start(COMMIT_SECONDS, now=False)
        try:
            self._suspects.open()
            self._mailbox.open()
        except OSError:
            self._cannot_commit(Failure())
        await self._commit()

    def flush(self) -> Deferred[None] | None:
        if self._timer.running:
            self._timer.stop()
        if not self.checkpoints.users:
            return None
        # The last commit that asks them, as they close next.
        return self._commit(is_last=True).addCallback(lambda _: self.checkpoints.users.clear())

    def close(self, reason: str) -> Deferred[None]:
        self._is_complete = reason == "finished" and self._start_went_well
        return self._commit(is_last=True)

    @returns_deferred
    async def _end(self) -> None:
        """The feeds are finished by now, and ``closed()`` may have changed the spider's state."""
        if self._is_sound:
            try:
                await self._write_last_notes()
            except Exception:
                self._cannot_commit(Failure())
        self._suspects.close()
        self._mailbox.close()
        await run_on(self._writer, self._database.close)
        self._writer.shutdown(wait=False)

    def _write_last_notes(self) -> Deferred[None]:
        texts = {
            name: self._encode(name, each.checkpoint()) for name, each in self._progress.items()
        }
        notes = {name: text for name, text in texts.items() if text is not None}
        if self._is_complete and not self.checkpoints.has_work_left:
            notes["finished"] = "true"
            if self.crawler.failures.spoil_the_items:
                notes["bad verdict"] = str(self.crawler.failures.exit_status)
        return run_on(self._writer, partial(self._database.commit, Batch(notes=notes), True))

    # Queueing and lending

    def __len__(self) -> int:
        return len(self._frontier) + (self._suspect is not None)

    def queue(self, request: Request, key: str, row: Row, fingerprints: list[bytes]) -> None:
        number = next(self._numbers)
        self.batch.added[number] = row
        self.batch.seen += fingerprints
        if fingerprints and len(row.text) <= MAX_RECENT_LENGTH and row.is_flat:
            self._recent[number] = request
            self._recent.pop(number - MAX_RECENT, None)
        origin = self.origin
        if origin is not None and self.is_replacing and origin.account.earlier is not None:
            self._inherit(number, origin.account.number, origin.account.earlier)
        elif fingerprints and self._earlier:  # An earlier run may have had it as a pinned one.
            pinned = number_of(fingerprints[0])
            if pinned in self._earlier:
                self._inherit(number, pinned, self._earlier.pop(pinned))
        if "not_before" in request.meta:
            self._frontier.push_at(not_before(request), number, key, row.priority, row.is_start)
        else:
            self._frontier.push(number, key, row.priority, row.is_start)
        if len(self.batch.added) >= COMMIT_ADDED:
            self._commit_soon()

    def _inherit(self, heir: int, number: int, marks: DigestBag) -> None:
        self.batch.heirs[number] = heir
        self._earlier[heir] = marks

    def queue_pinned(self, lease: Lease) -> None:
        assert lease.request is not None
        if lease.account.fingerprints:
            lease.account.earlier = self._earlier.pop(lease.account.number, None)
        self._frontier.push_request(lease, lease.request)

    def lend_start(self, start: Callable[[Lease], None], stop: Callable[[], None]) -> None:
        start(self.new_lease(None, Account(START, self._earlier.pop(START, None))))

    def lend(self) -> Request | None:
        if self._must_wait():
            return None
        turn = self._suspect or self._next_turn()
        if turn is None:
            return None
        lease, slot = turn
        strikes = self._suspects.strikes_of(lease)
        if strikes.deaths >= suspects.ALONE_AFTER_DEATHS:
            self._alone_until = self.clock.seconds() + MAX_ALONE_SECONDS
            if self.lent and self._suspect is None:
                self._suspect = turn
                return None
            if strikes.blames:
                logger.warning(
                    "%s was running when the process died. It now runs alone.", lease.request
                )
        self._suspect = None
        self._suspects.went_out(lease, strikes)
        return self.lend_out(lease, slot)

    def _must_wait(self) -> bool:
        if self._alone_until:
            if self.lent and self.clock.seconds() < self._alone_until:
                return True
            self._alone_until = 0.0
        at_risk = self._uncommitted + min(len(self.lent), MAX_UNCOMMITTED // 2)
        return at_risk >= MAX_UNCOMMITTED and self.clock.seconds() >= self._rest_until

    def _next_turn(self) -> tuple[Lease, Slot] | None:
        while turn := self._frontier.pop():
            entry, slot = turn
            lease = entry if isinstance(entry, Lease) else self._read(entry)
            if lease is None:
                continue
            strikes = self._suspects.strikes_of(lease)
            if strikes.blames < suspects.SET_ASIDE_AFTER_BLAMES:
                return lease, slot
            self._set_aside(lease, strikes)
        return None

    def _read(self, number: int) -> Lease | None:
        account = Account(number, self._earlier.pop(number, None))
        request = self._recent.pop(number, None)
        if request is not None and request not in self.lent:
            return self.new_lease(request, account)
        row = self.batch.added.get(number) or self._committing.added.get(number)
        if row is not None:
            return self.read_lease(row.text, account)
        [[text]] = self._database.rows("SELECT request FROM requests WHERE id = ?", number)
        return self.read_lease(text, account)

    def _set_aside(self, lease: Lease, strikes: suspects.Strikes) -> None:
        error = DescribedError(
            f"The process died {strikes.blames} times in a row on this request, which is set aside."
        )
        self.crawler.failures.record("code", error, lease.url)
        self.crawler.stats.inc_value("scheduler/set_aside")
        lease.fail(Failure(error))
        lease.end()
        self._suspects.went_out(lease, strikes)  # For good, in case this batch is never stored.

    def downloaded(self, lease: Lease) -> None:
        self._suspects.reached_callback(lease)

    def ended(self, lease: Lease) -> None:
        self._suspects.came_back(lease)
        super().ended(lease)

    def settled(self, lease: Lease) -> None:
        super().settled(lease)
        finished = self.batch.finished
        self._uncommitted = finished + self._being_committed
        if finished >= COMMIT_FINISHED and not self._commit_is_due:
            self._commit_soon()

    def settle_start(self, failure: Failure | None) -> None:
        self._start_went_well = failure is None

    # Committing

    def _commit_soon(self) -> None:
        """Never at once: what one turn of the reactor does must stay in one batch."""
        if not self._commit_is_due and self.clock.seconds() >= self._rest_until:
            self._commit_is_due = True
            self.clock.callLater(0, self._commit)

    def _commit_unless_resting(self) -> Deferred[None] | None:
        return self._commit() if self.clock.seconds() >= self._rest_until else None

    def _commit(self, is_last: bool = False) -> Deferred[None]:
        # A LoopingCall ends at its first failure, and lending would then wait for ever.
        return self._one_at_a_time.run(self._commit_batch, is_last).addErrback(self._cannot_commit)

    @returns_deferred
    async def _commit_batch(self, is_last: bool) -> None:
        self._commit_is_due = False
        began = self.clock.seconds()
        is_wanted = is_last or (self._timer.running and began >= self._rest_until)
        if not (self._is_sound and is_wanted):
            return
        snapshot = await self.checkpoints.take(self._cut, self._encode)
        seconds = self.clock.seconds() - began
        if self.checkpoints.users and seconds > SLOW_CHECKPOINT_SECONDS:
            self._rest_until = self.clock.seconds() + REST_FACTOR * seconds
        batch = self._committing
        self._done += len(batch.done)
        for name, text in {**snapshot.states, "done": str(self._done)}.items():
            if text is not None and self._notes.get(name) != text:
                batch.notes[name] = self._notes[name] = text

        def write() -> None:
            snapshot.sync()
            self._database.commit(batch, is_last)

        if batch or is_last:
            await run_on(self._writer, write)
        self.checkpoints.committed()
        self._committing = Batch()
        self._being_committed = 0
        self._uncommitted = self.batch.finished
        self.slots.nudge()

    def _cut(self) -> None:
        if self.checkpoints.stateful:
            self.release_all()  # Their states count these items, so the job must too.
        self._committing = self.batch.cut()
        self._being_committed = self._committing.finished
        self.batch = Batch()

    def _encode(self, name: str, state: Any) -> str | None:
        if name == "state":
            return self.written(state, "spider.state")
        return self.codec.dumps(state)

    def _cannot_commit(self, failure: Failure) -> None:
        self._is_sound = False
        error = OSError(
            f"Cannot save the job in {self._database.directory}: {failure.value}. The crawl stops. "
            "Once that is put right, the same command resumes it with nothing lost."
        )
        self.crawler.failures.record("export", error)
        self.crawler.engine.close_spider(reason="job_error")
