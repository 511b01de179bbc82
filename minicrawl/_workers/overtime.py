"""In the parent: hears of blocked workers, and ends those that outlast the time limit."""

from __future__ import annotations

import logging
import os
import signal
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from twisted.internet.task import LoopingCall

from minicrawl._log import hide_passwords
from minicrawl._log.failures import WorkerError

if TYPE_CHECKING:
    from minicrawl._workers.handle import WorkerHandle
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.watchdog")

GRACE_SECONDS = 5
LOOK_SECONDS = 0.5
MAX_ALARM_BYTES = 512  # So much is written to a pipe in one piece everywhere.


def raise_alarm(pipe: int, text: str) -> None:
    """For a worker's thread, while the reactor that would carry its log is blocked."""
    with suppress(OSError):
        os.write(pipe, text.encode(errors="replace")[: MAX_ALARM_BYTES - 1] + b"\0")


def show_life(pipe: int) -> None:
    raise_alarm(pipe, str(os.getpid()))


class Overtime:
    def __init__(self, crawler: ICrawler, workers: list[WorkerHandle], alarms: int) -> None:
        self._crawler = crawler
        self._workers = workers
        self._alarms = alarms
        self._timer = LoopingCall(self._look)
        self._timer.clock = crawler.clock
        self._limit_at: float | None = None
        # By process id. Not in seconds, as a parent that was blocked itself could hear nothing.
        self._silent_looks: Counter[int] = Counter()

    def start(self) -> None:
        limit = self._crawler.settings.getfloat("CLOSESPIDER_TIMEOUT")
        if limit > 0:  # Whatever closes the crawl: a stuck worker may hold up an earlier reason.
            self._limit_at = self._crawler.clock.seconds() + limit
        self._timer.start(LOOK_SECONDS, now=False)

    def time_is_up(self) -> None:
        self._limit_at = min(self._limit_at or float("inf"), self._crawler.clock.seconds())

    def stop(self) -> None:
        if self._timer.running:
            self._timer.stop()

    def _look(self) -> None:
        with suppress(BlockingIOError):
            for text in filter(None, os.read(self._alarms, 1 << 16).split(b"\0")):
                if text.isdigit():
                    del self._silent_looks[int(text)]
                else:
                    logger.warning("%s", text.decode(errors="replace"))
        now = self._crawler.clock.seconds()
        if self._limit_at is None or now < self._limit_at or not self._crawler.engine.is_closing:
            return
        for worker in list(self._workers):
            if not worker.assignments or worker.is_stuck:
                continue
            self._silent_looks[worker.pid] += 1
            if self._silent_looks[worker.pid] * LOOK_SECONDS > GRACE_SECONDS:
                self._end(worker, [str(each.lease.url) for each in worker.assignments.values()])
                continue
            worker.channel.ask("silent_for", GRACE_SECONDS).addCallback(self._heard, worker)

    def _heard(self, urls: list[str] | None, worker: WorkerHandle) -> None:
        if urls is None or worker.is_stuck or self._limit_at is None:
            return
        now = self._crawler.clock.seconds()
        del self._silent_looks[worker.pid]
        if urls and now - self._limit_at >= GRACE_SECONDS:
            self._end(worker, urls)

    def _end(self, worker: WorkerHandle, urls: list[str]) -> None:
        worker.is_stuck = True
        with suppress(ProcessLookupError):
            os.kill(worker.pid, signal.SIGKILL)  # The id is ours until the zygote buries it.
        error = WorkerError(
            f"Worker {worker.pid} was stuck for {GRACE_SECONDS} seconds past the time limit, and "
            f"was ended. A job keeps its requests: {', '.join(map(hide_passwords, urls))}"
        )
        self._crawler.stats.inc_value("workers/stuck")
        self._crawler.failures.record("run", error, urls[0])
