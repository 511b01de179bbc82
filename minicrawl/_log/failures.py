"""The record of what went wrong in a crawl, so that nothing fails in silence."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from twisted.python.failure import Failure

from minicrawl._log import exc_info_of, hide_passwords
from minicrawl._log.advice import add_advice
from minicrawl.exceptions import CloseSpider, InvalidOutput, RescheduleLimitError

logger = logging.getLogger("minicrawl.failures")

# One of kind "run" says that the crawl as a whole is not to be trusted, and one of kind
# "check" that it has broken a rule of the user's.
Kind = Literal["code", "download", "export", "run", "check", "drop"]

MAX_CAUSES = 500  # A cause may hold scraped text, so there may be no end of them.
MAX_LOGGED_PER_CAUSE = 10
SPOILING_SHARE = 0.1  # of errors in code for each page, as after a redesign
_FATAL_REASONS = ("startup_failed", "scheduler_error", "proxies_dead", "worker_error")


class WorkerError(Exception):
    """The message says what a worker could not do, and what the user can do about it."""


class DescribedError(Exception):
    """An error from another process, of which only the description has come."""


@dataclass
class Cause:
    kind: Kind
    text: str
    example: str | None
    count: int = 0


class Failures:
    """Failures and deliberate drops, grouped by cause."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler
        self.causes: dict[tuple[Kind, str], Cause] = {}
        self.counts: Counter[Kind] = Counter()
        self.successes = 0  # responses that reached a callback, and items from the spider's start
        self.close_reason: str | None = None
        self.checks: list[dict[str, Any]] = []  # each rule that was applied, and how it went
        self.warnings: list[str] = []
        self.withholds_feeds = False  # A nightly or checked job has not finished.
        self.start_has_raised = False  # So there is no telling how much is missing.
        self.tolerated = 0  # errors in the user's code
        self.watchers: list[Callable[[Kind, str | None], None]] = []  # told by ``record``

    @property
    def are_fatal(self) -> bool:
        """Whether the crawl went so wrong that a command exits with 1."""
        counts = self.counts
        reason = self.close_reason
        if counts["export"] or counts["run"] or reason in _FATAL_REASONS:
            return True
        if counts["code"] > self.tolerated:
            return True
        return self._none_succeeded

    @property
    def _none_succeeded(self) -> bool:
        reason = self.close_reason
        has_met_trouble = self.counts.total() > self.counts["check"]
        has_tried = reason == "finished" or (reason is not None and has_met_trouble)
        return has_tried and not self.successes

    def record(
        self, kind: Kind, error: Failure | BaseException, url: str | None = None, where: str = ""
    ) -> None:
        """Log and count a failure that nobody handled."""
        exception = error.value if isinstance(error, Failure) else error
        assert exception is not None
        add_advice(exception)
        name = type(exception).__name__
        cause = self.count(kind, f"{name} in {where}" if where else name, url)
        self._crawler.stats.inc_value(f"failures/{kind}")
        for watcher in self.watchers:
            watcher(kind, url)
        if cause.count > MAX_LOGGED_PER_CAUSE:
            # Monitors set their limits on this count, which must not stop at ten.
            self._crawler.stats.inc_value("log_count/ERROR")
            return
        explains_itself = kind != "code" or isinstance(
            exception, InvalidOutput | RescheduleLimitError | WorkerError | DescribedError
        )
        logger.error(
            "%s%s: %s%s",
            cause.text,
            f" at {hide_passwords(url)}" if url else "",
            hide_passwords(str(exception)),
            " (more of these are only counted)" if cause.count == MAX_LOGGED_PER_CAUSE else "",
            exc_info=None if explains_itself else exc_info_of(error),
            extra={"spider": self._crawler.spider},
        )

    @property
    def exit_status(self) -> int:
        return 1 if self.are_fatal else 3 if self.counts["check"] else 0

    @property
    def spoil_the_items(self) -> bool:
        """Whether the items are too few or too poor to take the place of earlier ones."""
        errors = self.counts["code"]
        costs_much = self.start_has_raised or errors >= SPOILING_SHARE * self.successes
        if errors > self.tolerated and costs_much:
            return True
        return bool(self.counts["run"] or self.counts["check"] or self._none_succeeded)

    def heed(self, wish: CloseSpider, url: str | None = None) -> str:
        """The reason to close for."""
        if wish.failed:
            self.count("check", f"CloseSpider({wish.reason!r}, failed=True) was raised", url)
        return wish.reason

    def dropped(self, cause: str, url: str | None = None) -> None:
        """Count something that was given up on purpose."""
        self.count("drop", cause, url)

    def count(self, kind: Kind, text: str, url: str | None, times: int = 1) -> Cause:
        if (kind, text) not in self.causes and len(self.causes) >= MAX_CAUSES:
            text = "other causes"
        cause = self.causes.get((kind, text))
        if cause is None:
            cause = self.causes[kind, text] = Cause(kind, text, url and hide_passwords(url))
        cause.count += times
        self.counts[kind] += times
        return cause


def describe(error: BaseException | None) -> str:
    """One line on why a request failed, for a job to keep."""
    if response := getattr(error, "response", None):
        return f"HTTP status {getattr(response, 'status', response)}"
    text = str(error) if isinstance(error, DescribedError) else f"{type(error).__name__}: {error}"
    return hide_passwords(text)[:300].encode(errors="backslashreplace").decode()
