"""The requests that an outage or a failing sign-in has cost, and what they mean for the crawl.

Whether they are ordinary failures is known only at the end. Until then a job leaves their leases
unsettled, so a kill finds them still queued.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, cast

from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from minicrawl.core.lease import Lease, Ledger, Unfinished
from minicrawl.exceptions import DownloadError

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

PROBE = "_outage_probe"  # In the meta of a request to a paused host: its own timeout.
HOSTS_TOPIC = "host"
LOOK_SECONDS = 0.5


class HostDownError(DownloadError):
    """The host was answering, and has been failing for longer than the crawl waits."""


class AlwaysExpired(DownloadError):
    """One page looks expired under a session that serves the others."""


class OutageError(Exception):
    """So much was lost that the crawl is not to be trusted."""


class HostWatch(Protocol):
    """The holder of the facts in ``HOSTS_TOPIC``."""

    def is_main_host_down(self) -> bool: ...


class Losses:
    def __init__(self, crawler: ICrawler) -> None:
        self.busy_checks: list[Callable[[], object]] = []  # one for each executor
        self._crawler = crawler
        self._count = 0
        self._example: str | None = None
        self._verdicts: list[Lease] = []  # Each keeps its origin, a lost lease, from settling.
        self._blamed: list[Lease] = []  # the same, for pages that always look expired
        self._timer: IDelayedCall | None = None
        self._nobody = Ledger()

    def add(self, lease: Lease, error_name: str) -> None:
        """Call it before a failed lease ends. A worker's error is known only by its name."""
        if self._crawler.is_worker or (lease.is_handled and lease.has_stand_in):
            return
        if error_name == HostDownError.__name__:
            self._count += 1
            self._example = self._example or lease.url
            self._crawler.stats.inc_value("outage/lost")
            self._hold(lease, self._verdicts)
        elif error_name == AlwaysExpired.__name__:
            self._hold(lease, self._blamed)

    def _hold(self, lease: Lease, verdicts: list[Lease]) -> None:
        if type(lease.ledger) is not Ledger:
            assert lease.failure is not None and lease.failure.value is not None
            lease.failure = Failure(lease.failure.value.with_traceback(None))  # Frames are heavy.
            verdict = Lease(lease.request, self._nobody)
            verdict.outcome = lease.outcome  # A request that stays queued has not failed.
            lease.outcome = None
            lease.wait_for(verdict)
            verdicts.append(verdict)
            self._timer = self._timer or self._crawler.clock.callLater(LOOK_SECONDS, self._look)

    def close(self, reason: str) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        is_fatal = self._are_too_many() or (reason == "outage" and self._count > 0)
        if is_fatal:
            self._crawler.checkpoints.has_work_left = True
            advice = "The job keeps them: run the same command again." if self._verdicts else ""
            rest = ", with whatever they lead to: the host is still down"
            error = OutageError(
                f"{self._count} of {self._total()} requests were lost to an outage"
                f"{rest if self._is_main_host_down() else ''}. "
                + (advice or "With a JOBDIR, a second run would fetch only those.")
            )
            self._crawler.failures.record("run", error, self._example)
        self._settle(self._verdicts, are_kept=is_fatal or reason != "finished")
        self._settle(self._blamed, are_kept=reason == "sign_in_failed")

    def _look(self) -> None:
        """A job on many machines is not idle while any lease is unsettled, so ask in between."""
        crawler = self._crawler
        engine = crawler.engine
        self._timer = crawler.clock.callLater(LOOK_SECONDS, self._look)
        is_busy = any(check() for check in self.busy_checks) or not engine.start_feeder.finished
        has_verdicts = self._verdicts or self._blamed
        if is_busy or not has_verdicts or engine.scheduler.has_pending_requests():
            return
        if crawler.ledger.is_busy_elsewhere():
            if self._are_too_many():
                engine.close_spider(reason="outage")
            else:
                self._settle(self._verdicts, are_kept=False)
                self._settle(self._blamed, are_kept=False)

    def _total(self) -> int:
        answered: int = self._crawler.stats.get_value("response_received_count", 0)
        return answered + max(self._count, self._crawler.failures.counts["download"])

    def _are_too_many(self) -> bool:
        return self._count > 0 and (10 * self._count >= self._total() or self._is_main_host_down())

    def _is_main_host_down(self) -> bool:
        """Then nobody knows how much lies behind the lost pages."""
        hosts = cast("HostWatch | None", self._crawler.shared.holders.get(HOSTS_TOPIC))
        return hosts is not None and hosts.is_main_host_down()

    def _settle(self, verdicts: list[Lease], are_kept: bool) -> None:
        failure = Failure(Unfinished("The page was not to blame.")) if are_kept else None
        while verdicts:
            verdict = verdicts.pop()
            verdict.failure = failure
            verdict.end()
            if not are_kept and verdict.outcome is not None:
                self._crawler.figures.count_request(verdict)
