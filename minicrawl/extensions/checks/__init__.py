"""Tells a good run from a bad one: by the user's ``EXPECT_*`` rules, and by some that always hold.

It gives its verdict when the spider closes, before the feeds are stored, as failures of the kinds
"check" and "run".
"""

from __future__ import annotations

import logging
from collections import Counter
from typing import TYPE_CHECKING, Any, Self

from minicrawl import signals
from minicrawl._log import counted, hide_passwords
from minicrawl.core.events import replacement_dropped
from minicrawl.core.figures import (
    FAILED,
    FAILURES,
    GONE,
    MISLED,
    MISLED_DUPLICATE,
    OK,
    RAISED,
    UNWRITTEN,
    Figures,
)
from minicrawl.downloadermiddlewares._detours import Detours
from minicrawl.extensions.checks._history import LastGoodRun
from minicrawl.extensions.checks._rules import (
    Rules,
    check_where_to_tell,
    has_rules,
    refuse_misspelt,
)

if TYPE_CHECKING:
    from twisted.internet.defer import Deferred

    from minicrawl.interfaces import ICrawler

__all__ = ["Checks"]

logger = logging.getLogger(__name__)

FATAL_SHARE = 0.9
FATAL_COUNT = 9  # Or the last few requests of a job could fail all of it.
WARNING_SHARE = 0.1
WARNING_GONE = 5  # Spiders often ask for the page after the last.
WARNING_ITEMS = 10  # Among fewer, an optional field may well be empty in all.


class Checks:
    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._failures = crawler.failures
        self._figures: Figures = crawler.figures
        self._rules = Rules(settings)
        self._last_good = None if self._rules.max_shrink is None else LastGoodRun(crawler)
        self._is_judged = False
        self._was_asked = False
        is_told = settings["SUMMARY_FILE"] or settings["NOTIFY_URL"]
        self._figures.counts_fill = bool(is_told) or has_rules(settings)
        self._figures.detours = lambda: Detours.of(crawler).urls
        self._figures.paths = list(self._rules.filled)
        if is_told:
            check_where_to_tell(settings)
        connect = crawler.signals.connect
        connect(self._figures.count_dropped_redirect, replacement_dropped)
        connect(lambda: refuse_misspelt(settings), signals.spider_opened)
        connect(self.judge, signals.spider_closed)
        connect(self._remember, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def judge(self, reason: str) -> None:
        """It judges once, so a component that needs the verdict sooner may ask for it."""
        if reason == "startup_failed" or self._was_asked:
            return
        self._was_asked = True
        settings = self._crawler.settings
        is_job = settings["JOBDIR"] or settings["JOB_STORE_URL"]
        is_whole = reason == "finished" and not self._crawler.checkpoints.has_work_left
        self._judge_requests(is_whole)
        if is_whole:
            self._recall_other_runs()
        self._warn_of_empty_fields()
        self._is_judged = is_whole or not is_job
        if not has_rules(settings):
            self._failures.withholds_feeds |= settings.getbool("JOB_ANEW") and not self._is_judged
            return
        if self._rules.finished and (self._is_judged or reason not in ("finished", "shutdown")):
            self._check(
                "EXPECT_FINISHED", True, reason, reason == "finished", f"it ended by {reason}"
            )
        if self._is_judged:
            self._apply_rules()
        else:
            self._failures.withholds_feeds = True

    # What always holds

    def _judge_requests(self, is_whole: bool) -> None:
        """A job that has finished must also be sound over all its runs."""
        figures = self._figures
        for address, funnel in figures.funnels().items():
            pages = counted(funnel.fetched + funnel.dropped, "page")
            self._warn(
                f"{pages} were redirected to {address}, which may be a sign-in form",
                min(funnel.pages),
            )
        sample = figures.samples.get(FAILED) or figures.samples.get(MISLED)
        run = figures.of_this_run()
        counts = figures.totals() if is_whole else run
        for failed, total in (_failed_among(run), _failed_among(counts)):
            if failed >= FATAL_COUNT and failed >= FATAL_SHARE * total:
                text = f"{failed:,} of {counted(total, 'request')} failed"
                self._failures.count("run", text, sample)
                return
        raised = counts[RAISED]
        if raised > max(run[RAISED], self._failures.tolerated) and raised >= WARNING_SHARE * total:
            text = f"the callback raised for {raised:,} of the job's {counted(total, 'request')}"
            self._failures.count("run", text, figures.samples.get(RAISED))
        if counts[GONE] >= WARNING_GONE:
            failed += counts[GONE]
        total += counts[GONE]
        if failed and failed >= WARNING_SHARE * total and not self._failures.are_fatal:
            text = f"{failed:,} of {counted(total, 'request')} failed or were refused"
            self._warn(text, sample or figures.samples.get(GONE))

    def _recall_other_runs(self) -> None:
        """One that was killed had no exit status to tell of what it had lost."""
        others = self._figures.others
        samples = self._figures.samples
        if others[UNWRITTEN]:
            text = "an item was not written in another run of the job"
            self._failures.count("export", text, samples.get(UNWRITTEN), others[UNWRITTEN])
        if others[RAISED] > self._failures.tolerated and not self._failures.counts["run"]:
            pages = counted(others[RAISED], "page")
            self._warn(
                f"In other runs of the job, your code raised for {pages}", samples.get(RAISED)
            )

    def _warn_of_empty_fields(self) -> None:
        empty = self._figures.never_filled
        names = sorted(name for name, count in empty.items() if count >= WARNING_ITEMS)
        if names:
            sample = self._figures.samples.get(f"empty {names[0]}")
            items = counted(empty[names[0]], "item")
            self._warn(f"Never filled: {', '.join(names)}. It is empty in {items}", sample)

    def _warn(self, text: str, url: str | None) -> None:
        line = hide_passwords(f"{text}, such as {url}" if url else text)
        self._failures.warnings.append(line)
        logger.warning("%s", line, extra={"spider": self._crawler.spider})

    # The user's rules

    def _apply_rules(self) -> None:
        rules = self._rules
        totals = self._figures.totals()
        samples = self._figures.samples
        items = totals["items"]
        a_page = next(filter(None, map(samples.get, (*FAILURES, MISLED, OK))), None)
        if rules.min_items is not None:
            text = f"it gave {counted(items, 'item')}"
            self._check(
                "EXPECT_MIN_ITEMS", rules.min_items, items, items >= rules.min_items, text, a_page
            )
        for path, least in rules.filled.items():
            filled = totals[f"filled {path}"]
            share = filled / items if items else 0.0
            text = f"{filled:,} of {counted(items, 'item')} have it ({share:.1%})"
            sample = samples.get(f"empty {path}") or a_page
            self._check(f"EXPECT_FILLED[{path!r}]", least, share, share >= least, text, sample)
        if rules.max_failed is not None:
            failed, requests = _failed_among(totals)
            failed += totals[GONE] + totals[RAISED]
            requests += totals[GONE]
            share = failed / requests if requests else 0.0
            text = f"{failed:,} of {counted(requests, 'request')} failed ({share:.1%})"
            self._check(
                "EXPECT_MAX_FAILED",
                rules.max_failed,
                share,
                share <= rules.max_failed,
                text,
                a_page,
            )
        if rules.max_shrink is not None and self._last_good is not None:
            before = self._last_good.items
            share = max(0, before - items) / before if before else 0.0
            text = (
                f"it gave {counted(items, 'item')}, {share:.1%} fewer than the last good run's "
                f"{before or 0:,} (to accept that, delete {self._last_good.path})"
            )
            self._check(
                "EXPECT_MAX_SHRINK",
                rules.max_shrink,
                share,
                share <= rules.max_shrink,
                text,
                a_page,
            )

    def _check(
        self, rule: str, limit: Any, figure: Any, is_kept: bool, text: str, url: str | None = None
    ) -> None:
        check = {"rule": rule, "limit": limit, "figure": figure, "passed": is_kept}
        self._failures.checks.append(check | {"sample": None if is_kept else url})
        if not is_kept:
            self._failures.count("check", f"{rule} = {limit} is broken: {text}", url)

    def _remember(self) -> Deferred[None] | None:
        is_good = self._failures.close_reason == "finished" and not self._failures.exit_status
        if self._last_good is None or not (self._is_judged and is_good):
            return None
        return self._last_good.replace(self._figures.totals()["items"])


def _failed_among(counts: Counter[str]) -> tuple[int, int]:
    """How many requests failed, and of how many. Those whose page is gone are in neither."""
    lost = counts[FAILED] + counts[MISLED_DUPLICATE]
    return lost + counts[MISLED], lost + counts[OK] + counts[RAISED]
