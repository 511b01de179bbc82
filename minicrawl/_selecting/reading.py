"""The scan of one response, made when the first answer is wanted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minicrawl._selecting.source import in_utf8

if TYPE_CHECKING:
    from minicrawl._selecting.lessons import Lesson
    from minicrawl._selecting.plan import Question


class Reading:
    def __init__(self, lesson: Lesson, url: str, source: str | bytes) -> None:
        self.is_checked = False
        self._lesson = lesson
        self._plan = lesson.plan
        self._url = url
        self._source: str | bytes | None = source
        self.scan: Any = None  # a Scan, once a place in it has been given
        self._unanswered: set[Question] = set()
        self._has_needed_tree = False

    def place_of(self, question: Question) -> tuple[int, ...] | None:
        """Where ``scan`` has the answer, if it does."""
        place = self._plan.places.get(question)
        if place is None:
            if question not in self._unanswered:
                self._unanswered.add(question)
                can_learn = self._lesson.learn(question)
                self.needs_tree("new_query" if can_learn else "unsupported_query")
            return None
        self._lesson.asked_lately.add(question)
        if self._source is not None:
            self._make_scan(self._source)
        return None if self.scan is None else place

    def _make_scan(self, source: str | bytes) -> None:
        self._source = None
        if self._has_needed_tree:
            return
        self.scan = self._plan.scan(in_utf8(source))
        if self.scan is None:
            self.needs_tree("markup")
            return
        self._lesson.count("scan/pages")
        if self._lesson.wants_check():
            self.is_checked = True
            self._lesson.count("scan/checked")

    def needs_tree(self, reason: str) -> None:
        if not self._has_needed_tree:
            self._has_needed_tree = True
            self._lesson.needed_tree()
            self._lesson.count(f"scan/tree/{reason}")

    def differed(self, query: str) -> None:
        self.scan = None
        self.needs_tree("differed")
        self._lesson.differed(query, self._url)
