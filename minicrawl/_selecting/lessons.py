"""What a callback has asked of its pages so far, and whether it pays to scan the next."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from minicrawl._selecting.hazards import libraries_agree
from minicrawl._selecting.plan import Plan, Question
from minicrawl._selecting.queries import Kind
from minicrawl._selecting.reading import Reading

logger = logging.getLogger("minicrawl.selector")

MAX_LESSONS = 256
MAX_QUESTIONS = 64
MAX_NOTED = 256
FIRST_CHECKS = 3
CHECK_ONE_IN = 100
FORGET_AFTER_PAGES = 256

# A page earns one credit if the scan has spared it the tree, and costs one if not.
FIRST_CREDIT = 6
MAX_CREDIT = 16
CREDIT_AFTER_REST = 3
REST_PAGES = 128


class Lessons:
    """Those of one process of a crawl. ``count`` is given the key of a stat."""

    def __init__(self, count: Callable[[str], object]) -> None:
        self._count = count
        self._lessons: dict[tuple[str, int | None], Lesson] = {}
        self._can_scan = libraries_agree()

    def for_next_page(self, callback: Any, rule: Any) -> Lesson | None:
        """None if it is not to be scanned. The rules of a CrawlSpider share one callback."""
        if not self._can_scan:
            self._count("scan/tree/library_versions")
            return None
        name = _name_of(callback)
        key = (name, rule if type(rule) is int else None)
        if key not in self._lessons:
            if len(self._lessons) >= MAX_LESSONS:
                self._lessons.clear()
            self._lessons[key] = Lesson(name, self._count)
        lesson = self._lessons[key]
        reason = lesson.reason_to_skip()
        if reason is not None:
            self._count(f"scan/tree/{reason}")
        return None if reason else lesson


class Lesson:
    def __init__(self, callback: str, count: Callable[[str], object]) -> None:
        self.callback = callback
        self.count = count
        self.asked_lately: set[Question] = set()
        self.plan = Plan(())
        self._asked_once: set[Question] = set()
        self._refused: set[Question] = set()
        self._pages = 0
        self._checks_due = 0
        self._credit = FIRST_CREDIT
        self._rest = 0
        self._has_differed = False

    def read(self, url: str, source: str | bytes) -> Reading:
        return Reading(self, url, source)

    def reason_to_skip(self) -> str | None:
        """Asked once of each page."""
        if self._has_differed:
            return "differed"
        if self._credit <= 0:
            self._rest = REST_PAGES
            self._credit = CREDIT_AFTER_REST
            self._forget()
        if self._rest:
            self._rest -= 1
            return "callback_needs_tree"
        self._credit = min(self._credit + 1, MAX_CREDIT)
        self._pages += 1
        if self._pages % FORGET_AFTER_PAGES == 0:
            self._forget()
        return None

    def _forget(self) -> None:
        self.plan = Plan(each for each in list(self.plan.places) if each in self.asked_lately)
        self.asked_lately.clear()

    def wants_check(self) -> bool:
        """Asked once of each page that was scanned."""
        if self._checks_due:
            self._checks_due -= 1
            self._credit -= 1
            return True
        return self._pages % CHECK_ONE_IN == 0

    def needed_tree(self) -> None:
        self._credit -= 2

    def learn(self, question: Question) -> bool:
        """Told once for each page that has no answer to it. False if no scan can give one."""
        if question in self.plan.places:
            return True
        if question in self._refused or any(q and q.kind is Kind.UNKNOWN for q in question):
            return False
        if question not in self._asked_once:  # It may be built from this page's data.
            _note(self._asked_once, question)
            return True
        if len(self.plan.places) >= MAX_QUESTIONS:
            return False
        plan = Plan([*self.plan.places, question])
        if not plan.is_supported():
            _note(self._refused, question)
            return False
        self.plan = plan
        self.asked_lately.add(question)
        self._checks_due = FIRST_CHECKS
        return True

    def differed(self, query: str, url: str) -> None:
        if not self._has_differed:
            self._has_differed = True
            logger.warning(
                "The scan of %s answered %r unlike lxml's tree, so %s() now reads the tree. Please "
                "report it. If earlier pages are alike, crawl again with HTML_PARSER=lxml.",
                url,
                query,
                self.callback,
            )


def _name_of(callback: Any) -> str:
    if isinstance(callback, partial):
        callback = callback.func
    return "parse" if callback is None else getattr(callback, "__name__", type(callback).__name__)


def _note(questions: set[Question], question: Question) -> None:
    if len(questions) >= MAX_NOTED:
        questions.clear()
    questions.add(question)
