"""The store that keeps a job in Redis, and borrows from it no more than can be sent at once.

This is the machine's side of the steps, whose theory is in ``step.lua``. A step is this store's
commit: it cuts the batch, waits for the feeds and the record, and has the server apply it whole.
Steps are too frequent to wait for a user's ``checkpoint()``. So a lease's items and its end enter
the batch only once the next of those has returned.
"""

from __future__ import annotations

import asyncio
import logging
import math
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._async.blocking import LOCAL, in_thread
from minicrawl._async.coroutines import to_deferred
from minicrawl._components.loading import load_component
from minicrawl._jobs.accounts import NOWHERE, START, Account
from minicrawl._jobs.base import JobStore
from minicrawl._jobs.batch import Batch, Row
from minicrawl._jobs.digests import DigestBag
from minicrawl._jobs.redis.joining import Intent, check_settings, refuse_stateful
from minicrawl._jobs.redis.orders import RedisOrders
from minicrawl._jobs.redis.report import News, Progress, as_text, work_done
from minicrawl._jobs.redis.server import Server
from minicrawl._jobs.redis.sharing import RedisRateLimiter, share_through
from minicrawl.core.checkpoint import HeldItem, hold_back
from minicrawl.core.events import fingerprints_lost
from minicrawl.core.lease import Lease, Unfinished
from minicrawl.core.scheduler.frontier import Frontier
from minicrawl.core.scheduler.timetable import not_before
from minicrawl.core.slots import Slot
from minicrawl.exporters._tagged import TaggingEncoder
from minicrawl.squeues import FifoMemoryQueue

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

MAX_LOANS_PER_STEP = 256


class RedisStore(JobStore):
    name = "redis"

    def __init__(self, crawler: ICrawler, dupefilter: Any) -> None:
        super().__init__(crawler, dupefilter)
        settings = crawler.settings
        self._lease_seconds = settings.getfloat("JOB_LEASE_SECONDS")
        check_settings(settings, self._lease_seconds)
        job_name = str(settings["JOB_NAME"] or crawler.spider.name)
        self._server = Server(str(settings["JOB_STORE_URL"]), job_name)
        self._server.patience = self._patience
        # Plain JSON, so that an export needs none of the project's classes.
        self._item_lines = TaggingEncoder() if settings.getbool("JOB_KEEP_ITEMS") else None
        setting = "SCHEDULER_MEMORY_QUEUE"
        self._is_fifo = load_component(settings[setting], setting) is FifoMemoryQueue
        self._rate_limiter = RedisRateLimiter(crawler, self._step_soon)
        self._orders = RedisOrders(self, self._step_soon, self._rate_limiter.touch)
        self._pinned: Frontier[Lease] = Frontier(crawler)
        self._borrowed: deque[Lease] = deque()
        self._fetching: dict[Lease, Slot] = {}
        self._unsettled: set[Lease] = set()
        self._accounts = count(START + 1)
        self._news = News()
        self._last: dict[str, Any] = {"queued": 0, "is_over": False, "wait": 0, "news_count": 0}
        self._is_sending_news = False
        self._progress = Progress(crawler)
        self._is_starting = False
        self._leave: str | None = None
        self._is_due = asyncio.Event()
        self._tasks: list[Deferred[None]] = []
        self._enrol()

    def _patience(self) -> float:
        """After a lease, other machines repeat whatever this one could not report."""
        return self._lease_seconds if self.crawler.engine.is_closing else math.inf

    # Opening and closing

    async def open(self) -> None:
        self.checkpoints.find_users()
        refuse_stateful(self.checkpoints.stateful)
        await self._server.connect()
        job = await self._server.join(
            self.crawler.spider.name, self._item_lines is not None, Intent.of(self.crawler)
        )
        self._job_id = job["id"]
        self.crawler.shared.replicas.append(self.keep_fact)
        share_through(self._server, self.crawler.shared, self._lease_seconds, self.codec)
        self.slots.rate_limiter = self._rate_limiter
        self.slots.watchers.append(self._host_changed)

    def lend_start(self, start: Callable[[Lease], None], stop: Callable[[], None]) -> None:
        self._start = start
        self._stop_start = stop
        self.checkpoints.keep_flushing()
        listening = self._server.listen(self._woken_by)
        self._tasks = [to_deferred(self._keep_stepping()), to_deferred(listening)]
        self._tasks[0].addErrback(self._broke)
        self._tasks[1].addErrback(lambda _: None)  # It ends by being cancelled.

    def flush(self) -> Deferred[None] | None:
        return self.checkpoints.flush_for_the_last_time() if self._tasks else None

    async def close(self, reason: str) -> None:
        if self._tasks:
            stepping, listening = self._tasks
            self._leave = reason
            self._step_soon()
            listening.cancel()
            await stepping
            self._rate_limiter.close()
            await self._progress.tell_verdict(self._server, self._job_id, reason)
        await self._server.redis.aclose()

    def _broke(self, failure: Any) -> None:
        self.crawler.failures.record("export", failure, where="the job in Redis")
        self._last["is_over"] = False
        self.crawler.engine.close_spider(reason="job_error")
        self._rate_limiter.close()

    # Queueing and lending

    def __len__(self) -> int:
        unsent = len(self._news.added) + len(self._news.claims)
        return int(self._last["queued"]) + unsent + len(self._borrowed) + len(self._pinned)

    def is_busy_elsewhere(self) -> bool:
        super().is_busy_elsewhere()
        return not self._last["is_over"] or self._is_sending_news

    def new_lease(self, request: Request | None, account: Account) -> Lease:
        lease = super().new_lease(request, account)
        self._unsettled.add(lease)
        return lease

    def queue(self, request: Request, key: str, row: Row, fingerprints: list[bytes]) -> None:
        origin = self.origin
        new = {
            "host": row.slot,
            "priority": str(int(row.priority)),
            "is_start": row.is_start,
            "text": row.text,
            "seen": as_text(fingerprints),
            "origin": origin is not None and self._ids.get(origin.account.number, "lost"),
            "inherits": bool(origin and self.is_replacing and origin.account.earlier),
        }
        if "not_before" in request.meta:
            new["not_before"] = math.ceil(not_before(request) * 1000)
        if origin is not None and self.is_replacing:
            origin.account.is_replaced = True
        self._news.added.append((request, new))
        self._rate_limiter.touch(self.slots.slot(key))
        self._step_soon()

    def queue_pinned(self, lease: Lease) -> None:
        assert lease.request is not None
        if lease.origin is None:  # Nobody could take its claim over.
            lease.account.number = NOWHERE
        if lease.origin is not None and lease.account.fingerprints:
            self._news.claims.append(lease)
            self._step_soon()
        else:
            self._pinned.push_request(lease, lease.request)

    def lend(self) -> Request | None:
        while turn := self._pinned.pop():
            if not turn[0].is_void:
                return self.lend_out(*turn)
            turn[0].end()
        if self._borrowed:
            lease = self._borrowed.popleft()
            return self.lend_out(lease, self._fetching[lease])
        if self._wanted() and not self._last.get("is_hungry"):
            self._step_soon()
        return None

    # The ledger

    def downloaded(self, lease: Lease) -> None:
        slot = self._fetching.pop(lease, None)
        if slot is not None:
            self._rate_limiter.touch(slot)
            if not lease.is_void:
                self._news.downloaded.append(self._ids[lease.account.number])
            self._step_soon()

    def keep_item(self, lease: Lease, item: Any) -> None:
        if self._item_lines is None:
            return
        try:
            hold_back(self._add_line, self._item_lines.encode(item), lease)
        except Exception as error:
            self._progress.count_lost_item(lease, item, error)

    def _add_line(self, line: str, lease: Lease) -> None:
        self._news.items.append((self._ids[lease.account.number], line))

    def write_items(self, lease: Lease, items: list[HeldItem]) -> None:
        self.checkpoints.after_next(partial(self._write_items, lease, items))

    def _write_items(self, lease: Lease, items: list[HeldItem]) -> None:
        if not lease.is_void:
            super().write_items(lease, items)

    def ended(self, lease: Lease) -> None:
        self.downloaded(lease)  # If it never got that far.
        super().ended(lease)

    def settled(self, lease: Lease) -> None:
        if lease.account.is_replaced:  # In the step that queues its successor, or both would run.
            self._settle(lease)
        else:
            self.checkpoints.after_next(partial(self._settle, lease))

    def _settle(self, lease: Lease) -> None:
        self._unsettled.discard(lease)
        if lease.request is None:
            self._is_starting = False
        if not lease.is_void:
            super().settled(lease)
            if lease.failure is not None and lease in self._claimants:
                self._news.claims_dropped.append(lease.account.number)
        self._claimants.discard(lease)
        self._step_soon()

    def settle_start(self, failure: Failure | None) -> None:
        if failure is None or not failure.check(Unfinished):
            self._news.start_ended = "done" if failure is None else "failed"

    # Steps

    def _enrol(self) -> None:
        self._member = uuid4().hex
        self._steps = count(1)
        self._claimants: set[Lease] = set()
        # The server's ids of the loans and claims that hold, by account. The empty one always does.
        self._ids = {NOWHERE: ""}

    def _step_soon(self) -> None:
        self._is_due.set()

    def _woken_by(self, member: str) -> None:
        if member != self._member:
            self._step_soon()

    def _host_changed(self, key: str) -> None:
        if key:
            self._step_soon()

    async def _keep_stepping(self) -> None:
        while True:
            self._is_due.clear()
            news = self._news
            self._news = News()
            step = self._report(news)
            self._is_sending_news = bool(news.added or news.claims)
            if step["done"] or step["marks"]:
                snapshot = self.checkpoints.ask_built_ins()  # No machine will do this again.
                if snapshot.syncs:
                    await in_thread(LOCAL, snapshot.sync)
            answer = await self._server.step(step)
            self._is_sending_news = False
            if step["leave"]:
                self._progress.hear_totals(answer)
                return
            self._hear(answer, news)
            self._last = answer | {"is_hungry": len(answer["loans"]) < step["wanted"]}
            seconds = min(answer["wait"] / 1000, self._lease_seconds / 3)
            timer = asyncio.get_running_loop().call_later(seconds, self._step_soon)
            await self._is_due.wait()
            timer.cancel()

    def _takes_work(self) -> bool:
        return not (self.crawler.engine.paused or self.crawler.engine.needs_backout())

    def _wanted(self) -> int:
        if not self._takes_work():
            return 0
        room = self.slots.total_concurrency + self.slots.parked - len(self._fetching)
        return max(0, min(room, MAX_LOANS_PER_STEP))

    def _report(self, news: News) -> dict[str, Any]:
        batch = self.batch.cut()
        self.batch = Batch()
        return {
            "job": self._job_id,
            "member": self._member,
            "number": next(self._steps),
            "lease": int(self._lease_seconds * 1000),
            "fifo": self._is_fifo,
            "news": self._last["news_count"],
            "wanted": self._wanted(),
            "can_start": not self._is_starting and self._takes_work(),
            "leave": self._leave or False,
            **work_done(batch, news, self._ids),
            **self._progress.report(is_last=bool(self._leave)),
            **self._orders.report(),
            **self._rate_limiter.report(),
        }

    def _hear(self, answer: dict[str, Any], news: News) -> None:
        if answer["lost"]:
            self._lose_leases()
            answer["news_count"] = 0
        elif answer["claims_dropped"] != self._last.get("claims_dropped", 0):
            self._forget_seen()
        for name, value in answer["news"]:
            if name.startswith("sleep "):
                seconds = (float(value) - answer["now"]) / 1000
                self._rate_limiter.hear_sleep(name.removeprefix("sleep "), seconds)
            elif name not in self.batch.facts:  # Or ours is newer.
                self.hear_fact(name, value)
        for name in answer["turns"]:
            self._rate_limiter.hear_turn(name)
        for index in answer["duplicates"]:
            self._refused(news.added[index][0])
        for lease, marks in zip(news.claims, answer["claims"], strict=True):
            self._hear_claim(lease, marks)
        self._progress.hear_deaths(answer)
        for server_id, text, marks, min_delay in answer["loans"]:
            self._borrow(server_id, text, marks, min_delay)
        if "start_marks" in answer and not self.crawler.engine.is_closing:
            self._ids[START] = "start"
            self._is_starting = True
            marks = DigestBag.from_hex(answer["start_marks"])
            self._start(self.new_lease(None, Account(START, marks)))
        self._orders.hear(answer)
        self.slots.nudge()

    def _refused(self, request: Request) -> None:
        stats = self.crawler.stats
        stats.inc_value("dupefilter/filtered")
        stats.inc_value("scheduler/enqueued", -1)
        stats.inc_value("scheduler/enqueued/redis", -1)
        self.crawler.engine.dropped(request, replaces="redirect_urls" in request.meta)

    def _hear_claim(self, lease: Lease, marks: str | bool) -> None:
        assert lease.request is not None
        account: Account = lease.account
        if isinstance(marks, str):
            self._ids[account.number] = f"pin:{as_text(account.fingerprints)[0]}"
            self._claimants.add(lease)
            account.earlier = DigestBag.from_hex(marks)
            self._pinned.push_request(lease, lease.request)
            return
        if not lease.is_void:
            self._refused(lease.request)
        lease.is_void = True  # Whoever has the claim says when it is seen.
        lease.end()

    def _borrow(self, server_id: str, text: str, marks: str, min_delay: float) -> None:
        account = Account(next(self._accounts), DigestBag.from_hex(marks))
        self._ids[account.number] = server_id
        lease = self.read_lease(text, account)
        if lease is None or lease.request is None:
            self._step_soon()
            return
        slot = self.slots.slot(self.slots.key_of(lease.request))
        slot.min_delay = max(slot.min_delay, min_delay)
        self._fetching[lease] = slot
        self._borrowed.append(lease)

    def _forget_seen(self) -> None:
        """The server may no longer know all that we have seen."""
        self.seen.fingerprints.lose()
        self.crawler.signals.send_catch_log(fingerprints_lost)

    def _lose_leases(self) -> None:
        logger.warning(
            "This machine's loans have gone back to the queue: it was silent for longer than "
            "JOB_LEASE_SECONDS, or the server has lost its latest writes."
        )
        for lease in self._unsettled:
            if lease.account.number != NOWHERE:
                lease.is_void = lease.is_rerun = True
        self._forget_seen()
        for lease in (*self._borrowed, *self._news.claims):
            lease.end()
        self._borrowed.clear()
        self._news.claims.clear()
        self.batch.seen.clear()
        if self._is_starting:
            self._stop_start()
        self._enrol()
        self._step_soon()
