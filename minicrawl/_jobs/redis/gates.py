"""Consent and login steps, as seen by machines that each meet only a part of the redirects."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING
from zlib import crc32

from minicrawl.downloadermiddlewares.gates import MAX_GATES, MAX_RESUMES, Gates
from minicrawl.http import Request

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler


class SharedGates(Gates):
    """A *way* is a chain of redirects that shows a gate, or may do so to another machine."""

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__(crawler)
        self._ways: dict[int, str] = {}

    def learn(self, passed: list[str], url: str) -> None:
        is_new = passed[-1] not in self.urls
        super().learn(passed, url)
        if is_new and passed[-1] in self.urls:
            self._note(passed, url)

    def take_ways(self) -> dict[int, str]:
        ways, self._ways = self._ways, {}
        return ways

    def hear(self, way: str) -> None:
        *passed, url = json.loads(way)
        super().learn(passed, url)
        # Only its own machine sends a dropped chain again.
        super()._dropped(Request(url, meta={"redirect_urls": passed, "_resumed": MAX_RESUMES}))

    def _dropped(self, request: Request) -> None:
        super()._dropped(request)
        if len(passed := request.meta.get("redirect_urls", ())) > 1:
            self._note(passed, request.url)

    def _note(self, passed: list[str], url: str) -> None:
        way = json.dumps([*passed, url])
        self._ways[crc32(way.encode()) % MAX_GATES] = way  # So that the job keeps only so many.
