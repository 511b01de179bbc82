"""The store that keeps a job in Redis, and borrows from it no more than can be sent at once."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import socket
from base64 import b64encode
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from twisted.internet.defer import Deferred

from minicrawl import signals
from minicrawl._async.coroutines import to_deferred
from minicrawl._async.reactor import is_asyncio_reactor_installed
from minicrawl._components.loading import load_component
from minicrawl._jobs.batch import Batch, Row
from minicrawl._jobs.digests import DigestBag
from minicrawl._jobs.loans import START, Loan
from minicrawl._jobs.redis.items import ItemLines
from minicrawl._jobs.redis.manners import Manners
from minicrawl._jobs.redis.server import RETRY_SECONDS, TROUBLE, Server
from minicrawl._jobs.store import JobStore
from minicrawl.core.quota import OverQuota
from minicrawl.core.scheduler.frontier import Frontier
from minicrawl.core.slots import Recalled, Slot
from minicrawl.dupefilters import FINGERPRINTS_LOST
from minicrawl.exceptions import ConfigurationError, JobFinished
from minicrawl.extensions.feedexport import FeedExporter
from minicrawl.squeues import FifoMemoryQueue

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

MAX_LOANS_PER_STEP = 256


class RedisStore(JobStore):
    name = "redis"
    orphan_account = START - 1

    def __init__(self, crawler: ICrawler, dupefilter: Any) -> None:
        super().__init__(crawler, dupefilter)
        settings = crawler.settings
        self._lease = settings.getfloat("JOB_LEASE_SECONDS")
        _check(settings, self._lease)
        job_name = str(settings["JOB_NAME"] or crawler.spider.name)
        self._server = Server(str(settings["JOB_STORE_URL"]), job_name)
        # After a lease, other machines repeat whatever this one could not report.
        self._server.patience = lambda: self._lease if crawler.engine.is_closing else math.inf
        self.keeps_items = settings.getbool("JOB_KEEP_ITEMS")
        setting = "SCHEDULER_MEMORY_QUEUE"
        self._is_fifo = load_component(settings[setting], setting) is FifoMemoryQueue
        self._feeds = crawler.get_extension(FeedExporter)
        self._manners = Manners(self, self._server, self._lease, self._step_soon)
        self._in_memory: Frontier[Loan] = Frontier(crawler)
        self._borrowed: deque[Loan] = deque()
        self._fetching: dict[Request, tuple[int, Slot]] = {}
        self._accounts = count(START + 1)
        self._added: list[tuple[Request, dict[str, Any]]] = []
        self._items = ItemLines()
        self._last: dict[str, Any] = {"queued": 0, "is_over": False, "wait": 0}
        self._is_sending_news = False
        self._told = Counter[str]()  # the counts that the server has added to the job's
        self._is_starting = False
        self._start_ended: str | None = None
        self._leave: str | None = None
        self._is_due = asyncio.Event()
        self._tasks: list[Deferred[None]] = []
        self._enrol()

    # Opening and closing

    async def open(self) -> None:
        try:
            await self._server.connect()
            job = await self._server.join(self.crawler.spider.name, self.keeps_items)
            if "finished" in job:
                raise JobFinished(
                    f"The job {self._server.name!r} is finished, so there is nothing to do. To "
                    "start anew, use another JOB_NAME, or run: minicrawl job URL --delete"
                )
        except TROUBLE as error:
            raise ConfigurationError(f"Redis at {self._server.address} refused: {error}") from None
        self._job_id = job["id"]
        self._manners.open()
        self.crawler.slots.watchers.append(self._host_changed)

    def lend_start(self, start: Callable[[Loan], None], stop: Callable[[], None]) -> None:
        self._start, self._stop_start = start, stop
        self._tasks = [to_deferred(self._keep_stepping()), to_deferred(self._listen())]
        self._tasks[0].addErrback(self._broke)
        self._tasks[1].addErrback(lambda _: None)  # It ends by being cancelled.

    async def close(self, reason: str) -> None:
        if self._tasks:
            stepping, listening = self._tasks
            self._leave = reason
            self._step_soon()
            listening.cancel()
            await stepping
            self._manners.close()
        await self._server.redis.aclose()

    def _broke(self, failure: Any) -> None:
        self.crawler.failures.record("export", failure, where="the job in Redis")
        self._last["is_over"] = False
        self.crawler.engine.close_spider(reason="job_error")
        self._manners.close()

    # Queueing and lending

    def __len__(self) -> int:
        queued: int = self._last["queued"]
        return queued + len(self._added) + len(self._borrowed) + len(self._in_memory)

    def is_busy_elsewhere(self) -> bool:
        return not self._last["is_over"] or self._is_sending_news

    def has_lost(self, loan: Loan) -> bool:
        return loan.account not in self._ids

    def queue(self, request: Request, key: str, row: Row, fingerprints: list[bytes]) -> None:
        origin = self.origin
        new = {
            "host": row.slot,
            "priority": str(row.priority),
            "is_start": row.is_start,
            "text": row.text,
            "seen": _as_text(fingerprints),
            "origin": origin is not None and self._ids.get(origin.account, "lost"),
            "inherits": bool(origin and origin.is_being_replaced and origin.earlier),
        }
        self._added.append((request, new))
        self._manners.touch(self.crawler.slots.slot(key))
        self._step_soon()

    def queue_in_memory(self, loan: Loan) -> None:
        assert loan.request is not None
        self._in_memory.push_request(loan, loan.request)

    def lend(self) -> Request | None:
        slots = self.crawler.slots
        if turn := self._in_memory.pop():
            loan, slot = turn
        elif self._borrowed:
            loan = self._borrowed.popleft()
            slot = self._fetching[loan.request][1]  # type: ignore[index]
        else:
            if self._wanted() and not self._last.get("is_hungry"):
                self._step_soon()
            return None
        assert loan.request is not None
        self.loans[loan.request] = loan
        slots.claim(loan.request, slot)
        return loan.request

    def settle(self, loan: Loan) -> None:
        super().settle(loan)
        if loan is self.start_loan:
            self._is_starting = False
            if loan.failure is None or not loan.failure.check(Recalled, OverQuota):
                self._start_ended = "done" if loan.failure is None else "failed"
        self._step_soon()

    def write_item(self, loan: Loan, item: Any) -> None:
        if self.keeps_items and loan.account in self._ids:
            try:
                self._items.add(self._ids[loan.account], item)
            except Exception as error:
                url = loan.request.url if loan.request else None
                self.crawler.failures.record("export", error, url, "an item for the job")

    # Steps

    def _enrol(self) -> None:
        self._member, self._steps = uuid4().hex, count(1)
        # The server's ids of the loans that hold, by account. The empty one always holds.
        self._ids = {self.orphan_account: ""}

    def _step_soon(self) -> None:
        self._is_due.set()

    def _host_changed(self, key: str) -> None:
        if key:
            self._step_soon()

    async def _listen(self) -> None:
        """A machine that leaves work undone wakes the hungry ones."""
        while True:
            with suppress(*TROUBLE):
                async with self._server.redis.pubsub() as channel:
                    await channel.subscribe(self._server.prefix + "wake")
                    while True:
                        message = await channel.get_message(timeout=60)
                        if message and message["data"] != self._member:
                            self._step_soon()
            await asyncio.sleep(RETRY_SECONDS)

    async def _keep_stepping(self) -> None:
        while True:
            self._is_due.clear()
            added, step = self._added, self._report()
            self._is_sending_news = bool(added)
            answer = await self._server.step(step)
            self._is_sending_news = False
            if step["leave"]:
                self.crawler.failures.successes = answer["successes"]  # of all machines
                self.crawler.stats.set_value("job/item_scraped_count", answer["scraped"])
                self.crawler.stats.set_value("job/request_count", answer["requests"])
                return
            self._last = answer | {"is_hungry": len(answer["loans"]) < step["wanted"]}
            self._hear(answer, [added[index][0] for index in answer["duplicates"]])
            seconds = min(answer["wait"] / 1000, self._lease / 3)
            timer = asyncio.get_running_loop().call_later(seconds, self._step_soon)
            await self._is_due.wait()
            timer.cancel()

    def _takes_work(self) -> bool:
        return not (self.crawler.engine.paused or self.crawler.engine.needs_backout())

    def _wanted(self) -> int:
        if not self._takes_work():
            return 0
        slots = self.crawler.slots
        room = slots.total_concurrency + slots.parked - len(self._fetching)
        return max(0, min(room, MAX_LOANS_PER_STEP))

    def _report(self) -> dict[str, Any]:
        batch, self.batch, ids, crawler = self.batch, Batch(), self._ids, self.crawler
        if self._feeds is not None and (batch.done or batch.marks):
            self._feeds.flush()  # No other machine will scrape these items again.
        added, self._added = self._added, []
        start_ended, self._start_ended = self._start_ended, None
        pages, items = ("response_received_count", "item_scraped_count")
        count_of, told = crawler.stats.get_value, self._told
        self._told = Counter(successes=crawler.failures.successes, scraped=count_of(items, 0))
        return {
            "job": self._job_id,
            "member": self._member,
            "number": next(self._steps),
            "lease": int(self._lease * 1000),
            "about": f"{socket.gethostname()}, process {os.getpid()}: "
            f"{count_of(pages, 0):,} pages, {count_of(items, 0):,} items",
            "fifo": self._is_fifo,
            "added": [new for _, new in added],
            "seen": _as_text(batch.seen),
            "marks": {
                ids[a]: b"".join(marks).hex() for a, marks in batch.marks.items() if ids.get(a)
            },
            "items": self._items.take(),
            "downloaded": [ids[account] for account in self._downloaded() if account in ids],
            "done": [ids.pop(account) for account in batch.done if account in ids],
            "failed": {ids.pop(a): reason for a, reason in batch.failed.items() if a in ids},
            "start_ended": start_ended or False,
            "counts": {name: count - told[name] for name, count in self._told.items()},
            "cookies": batch.cookies,
            "wanted": self._wanted(),
            "can_start": not self._is_starting and self._takes_work(),
            "leave": self._leave or False,
            **self._manners.report(),
        }

    def _downloaded(self) -> list[int]:
        waiting = {loan.request for loan in self._borrowed}
        is_claimed, accounts = self.crawler.slots.is_claimed, []
        for request in [r for r in self._fetching if r not in waiting and not is_claimed(r)]:
            account, slot = self._fetching.pop(request)
            accounts.append(account)
            self._manners.touch(slot)
        return accounts

    def _hear(self, answer: dict[str, Any], duplicates: list[Request]) -> None:
        crawler = self.crawler
        if answer["lost"]:
            self._lose_loans()
        self._manners.hear(answer)
        for request in duplicates:
            crawler.stats.inc_value("dupefilter/filtered")
            crawler.stats.inc_value("scheduler/enqueued", -1)
            crawler.stats.inc_value("scheduler/enqueued/redis", -1)
            crawler.signals.send_catch_log(
                signals.request_dropped, request=request, spider=crawler.spider
            )
        for loan in answer["loans"]:
            self._borrow(*loan)
        if "start_marks" in answer and not crawler.engine.is_closing:
            self._ids[START], self._is_starting = "start", True
            self.start_loan = Loan(self, None, START, _bag(answer["start_marks"]))
            self._start(self.start_loan)
        crawler.slots.nudge()

    def _borrow(self, server_id: str, text: str, marks: str, min_delay: float) -> None:
        self._ids[account := next(self._accounts)] = server_id
        if (request := self.read_request(account, text)) is None:
            self._step_soon()
            return
        slot = self.crawler.slots.slot(self.crawler.slots.key_of(request))
        slot.min_delay = max(slot.min_delay, min_delay)
        self._fetching[request] = (account, slot)
        self._borrowed.append(Loan(self, request, account, _bag(marks)))

    def _lose_loans(self) -> None:
        logger.warning(
            "This machine's loans have gone back to the queue: it was silent for longer than "
            "JOB_LEASE_SECONDS, or the server has lost its latest writes."
        )
        self.seen.clear()  # The server may no longer know all that we have seen.
        self.crawler.signals.send_catch_log(FINGERPRINTS_LOST)
        while self._borrowed:
            del self._fetching[self._borrowed.pop().request]  # type: ignore[arg-type]
        if self._is_starting:
            self._stop_start()
        self._enrol()
        self._step_soon()


def _as_text(digests: list[bytes]) -> list[str]:
    return [b64encode(each).decode().rstrip("=") for each in digests]


def _bag(marks: str) -> DigestBag | None:
    if not marks:
        return None
    bag = DigestBag()
    bag.add_joined(bytes.fromhex(marks))
    return bag


def _check(settings: Any, lease: float) -> None:
    if settings["JOBDIR"]:
        raise ConfigurationError("A job has one store. Unset JOBDIR or JOB_STORE_URL.")
    if lease < 1:
        raise ConfigurationError("JOB_LEASE_SECONDS must be 1 or more.")
    if not is_asyncio_reactor_installed():
        raise ConfigurationError("JOB_STORE_URL needs the asyncio reactor. Unset TWISTED_REACTOR.")
