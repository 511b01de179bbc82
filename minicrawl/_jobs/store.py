"""What the stores of jobs share: loans, and the batch that gathers what they bring."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

from twisted.python.failure import Failure

from minicrawl._jobs.batch import Batch, Row, quote_slot
from minicrawl._jobs.codec import Codec, Unstorable
from minicrawl._jobs.digests import SeenSet
from minicrawl._jobs.loans import START, Loan
from minicrawl._log.failures import describe
from minicrawl.core.quota import OverQuota
from minicrawl.dupefilters import BaseDupeFilter

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")


class JobStore(ABC):
    keeps_items = False  # whether ``write_item`` uses them
    orphan_account = START  # of requests in memory that no loan led to, as from ``engine.crawl``

    def __init__(self, crawler: ICrawler, dupefilter: Any) -> None:
        self.crawler = crawler
        self.clock = crawler.clock
        self.fingerprint = crawler.request_fingerprinter.fingerprint
        self.codec = Codec(crawler.spider)
        self.batch = Batch()
        self.origin: Loan | None = None  # the loan whose output is being scheduled
        self.held_items = 0
        self.loans: dict[Request, Loan] = {}
        self.start_loan = Loan(self, None, START, None)
        self.start_went_well = False
        self._reported: set[str] = set()
        self.seen = SeenSet()
        if isinstance(getattr(dupefilter, "fingerprints", None), set):
            self.seen.update(dupefilter.fingerprints)
            dupefilter.fingerprints = self.seen
        elif type(dupefilter) is not BaseDupeFilter:
            logger.warning(
                "%s keeps no set called `fingerprints`, so the job cannot save what it has seen.",
                type(dupefilter).__name__,
            )

    # The scheduler's side

    def add(self, request: Request) -> bool:
        origin, fingerprints = self.origin, self.seen.take_new()
        if origin and origin.parent and origin.is_being_replaced:
            return self._adopt(origin, request, fingerprints)
        try:
            text = self.codec.dumps(request)
        except Unstorable as cause:
            self.crawler.stats.inc_value("scheduler/unserializable")
            self._report_once(
                f"{cause} Until then such requests are crawled from memory, and a crash repeats "
                "the page that led to them.",
                f"The job cannot store {request}.",
            )
            return self._adopt(origin, request, fingerprints)
        key, is_start = self.crawler.slots.key_of(request), request.meta.get("is_start_request")
        row = Row(quote_slot(key), request.priority, bool(is_start), text)
        self.queue(request, key, row, fingerprints)
        if origin and not origin.is_being_replaced:
            origin.note_child(request)
        return True

    def loan_of(self, request: Request) -> Loan:
        return self.loans[request]

    def lend_start(self, start: Callable[[Loan], None], stop: Callable[[], None]) -> None:
        start(self.start_loan)

    def is_busy_elsewhere(self) -> bool:
        return False

    def done(self, request: Request, failure: Failure | None) -> None:
        self.loans.pop(request).finish(failure)

    # The loans' side

    def has_lost(self, loan: Loan) -> bool:
        """Whether the request has gone back to the queue while it still runs here."""
        return False

    def mark(self, account: int, mark: bytes) -> None:
        self.batch.marks.setdefault(account, []).append(mark)

    def settle(self, loan: Loan) -> None:
        """A stored request, and all that it kept in memory, has ended."""
        if loan.account == START:
            self.start_went_well = loan.failure is None
        elif loan.failure is None:
            self.batch.marks.pop(loan.account, None)
            self.batch.done.append(loan.account)
        elif not loan.failure.check(OverQuota):
            self.batch.failed[loan.account] = describe(loan.failure.value)

    @abstractmethod
    def write_item(self, loan: Loan, item: Any) -> None: ...

    @abstractmethod
    def queue(self, request: Request, key: str, row: Row, fingerprints: list[bytes]) -> None: ...

    @abstractmethod
    def queue_in_memory(self, loan: Loan) -> None: ...

    def read_request(self, account: int, text: str) -> Request | None:
        """None if the spider's code has changed too much; the request then counts as failed."""
        try:
            request: Request = self.codec.loads(text)
        except Exception as error:
            self.crawler.failures.record("code", error, where="a stored request")
            self.batch.failed[account] = describe(error)
            return None
        return request

    def keep_cookie(self, change: tuple[Any, ...]) -> None:
        if text := self.written(change, "the key of a cookie jar"):
            self.batch.cookies[change[0]] = text

    def written(self, value: Any, name: str) -> str | None:
        try:
            return self.codec.dumps(value)
        except Unstorable as cause:
            self._report_once(str(cause), f"The job cannot store {name}.")
            return None

    def _report_once(self, cause: str, example: str) -> None:
        if cause not in self._reported:
            self._reported.add(cause)
            logger.warning("%s %s", example, cause)

    def _adopt(self, origin: Loan | None, request: Request, fingerprints: list[bytes]) -> bool:
        origin = origin or Loan(self, None, self.orphan_account, None)
        # A copy, since loans are found by their request, and one object may be yielded twice.
        loan = origin.adopt(copy(request), fingerprints)
        if loan is not None:
            self.queue_in_memory(loan)
        return loan is not None
