"""Keeps the duplicate filter from losing the pages behind a consent or login step.

A *detour* is a URL that redirects visitors back to where they came from. Many chains pass the same
one, so it is no duplicate; but that shows only when the first chain returns. Chains that were
dropped by then are sent to their own page again.

Each process meets only a part of the redirects. So a *way*, a chain that shows a detour or may do
so to another process, is shared.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING
from zlib import crc32

from minicrawl.core.events import replacement_dropped
from minicrawl.downloadermiddlewares.origins import keep_secrets_home
from minicrawl.http import Request

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

TOPIC = "way"
MAX_DETOURS = 10_000
MAX_HELD = 1_000
MAX_RESUMES = 2
# In meta: the duplicate filter is off for this hop only.
EXEMPT = "_came_back"
# In meta: URLs that the filter let this request reach before it was sent again from its beginning.
ADMITTED = "_admitted"


class Detours:
    def __init__(self, crawler: ICrawler) -> None:
        self.urls: dict[str, None] = {}
        self._crawler = crawler
        self._held: deque[Request] = deque(maxlen=MAX_HELD)
        crawler.signals.connect(self._dropped, replacement_dropped)

    @classmethod
    def of(cls, crawler: ICrawler) -> Detours:
        """One for both redirect middlewares."""
        holders = crawler.shared.holders
        if TOPIC not in holders:
            holders[TOPIC] = cls(crawler)
        detours: Detours = holders[TOPIC]
        return detours

    def learn(self, passed: list[str], url: str) -> None:
        is_new = passed[-1] not in self.urls
        self._learn(passed, url)
        if is_new and passed[-1] in self.urls:
            self._publish([*passed, url])

    def hear(self, way: list[str]) -> None:
        *passed, url = way
        self._learn(passed, url)
        # Only the process that dropped a chain sends it again.
        self._hold(Request(url, meta={"redirect_urls": passed, "_resumed": MAX_RESUMES}))

    def _publish(self, way: list[str]) -> None:
        key = crc32(ascii(way).encode()) % MAX_DETOURS  # So that a job keeps only so many.
        self._crawler.shared.publish(TOPIC, str(key), way)

    def _learn(self, passed: list[str], url: str) -> None:
        """If a chain is back at a page, perhaps with another query, it has made a detour."""
        pages = [each.partition("?")[0] for each in reversed(passed)]
        page = url.partition("?")[0]
        if page not in pages[1:] or page == pages[0]:
            return
        self.urls.update(dict.fromkeys(passed[-pages.index(page) :]))
        while len(self.urls) > MAX_DETOURS:
            del self.urls[next(iter(self.urls))]
        self._held = deque([each for each in self._held if not self._resume(each)], MAX_HELD)

    def _dropped(self, request: Request) -> None:
        passed = request.meta.get("redirect_urls")
        if not passed or request.method != "GET":
            return
        self._hold(request)
        if len(passed) > 1:
            self._publish([*passed, request.url])

    def _hold(self, request: Request) -> None:
        passed = request.meta["redirect_urls"]
        # A site that remembers one way back for all its visitor's tabs sends this chain to the
        # page of another, which was dropped at the same detour.
        for other in list(self._held) if len(passed) > 1 else ():
            if other.url in passed and other.meta["redirect_urls"][-1] == request.url:
                self.learn([request.url, *passed[passed.index(other.url) :]], request.url)
        if not self._resume(request):
            self._held.append(request)

    def _resume(self, dropped: Request) -> bool:
        way = [*dropped.meta["redirect_urls"], dropped.url]
        page = next((way[n] for n in range(len(way) - 1) if way[n + 1] in self.urls), None)
        times = dropped.meta.get("_resumed", 0)
        if page is not None and times < MAX_RESUMES:
            meta = {**dropped.meta, "_resumed": times + 1, EXEMPT: True}
            again = dropped.replace(url=page, dont_filter=True, meta=meta)
            keep_secrets_home(dropped, again)
            self._crawler.engine.crawl(again)
        return page is not None
