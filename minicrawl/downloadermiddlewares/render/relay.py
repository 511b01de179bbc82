"""Answers a tab's requests with what the crawl downloads. It runs in the browser's thread."""

from __future__ import annotations

import asyncio
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Error

from minicrawl.downloadermiddlewares.render.messages import Given, Leave, Role, Visit, Wanted

# Streams never end, and the others are only for the site's records.
_NEVER_SENT = frozenset({"eventsource", "ping", "cspviolationreport", "prefetch", "manifest"})


class Relay:
    """It pauses requests itself, as Playwright's ``route`` does not see where redirects go."""

    def __init__(self, session: CDPSession, main_frame: str) -> None:
        self._session = session
        self._main_frame = main_frame
        self._visit: Visit | None = None
        self._has_page = False
        self._tasks: set[asyncio.Task[None]] = set()
        self.has_left = asyncio.Event()
        session.on("Fetch.requestPaused", self._paused)

    def begin(self, visit: Visit) -> None:
        self._visit = visit
        self._has_page = False
        self.has_left.clear()

    def end(self) -> None:
        self._visit = None
        for task in self._tasks:
            task.cancel()

    def _paused(self, event: dict[str, Any]) -> None:
        task = asyncio.create_task(self._answer(event))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, event: dict[str, Any]) -> None:
        try:
            given = await self._get(event)
        except Leave:
            self.has_left.set()
            return
        which = {"requestId": event["requestId"]}
        if given is not None:
            reply = {
                "responseCode": given.status,
                "responsePhrase": "OK",  # The browser knows none for some statuses, and refuses.
                "responseHeaders": [{"name": n, "value": v} for n, v in given.headers],
                "body": b64encode(given.body).decode(),
            }
            with suppress(Error):
                await self._session.send("Fetch.fulfillRequest", which | reply)
                return
        with suppress(Error):  # The page may have lost interest. "Aborted" shows no error page.
            await self._session.send("Fetch.failRequest", which | {"errorReason": "Aborted"})

    async def _get(self, event: dict[str, Any]) -> Given | None:
        visit = self._visit
        kind = event["resourceType"].lower()
        request = event["request"]
        if kind == "other" and request["headers"].get("Accept", "").startswith("image/"):
            return None  # the tab's icon
        if visit is None or kind in _NEVER_SENT or kind in visit.options.skipped:
            return None
        role = Role.PART
        if kind == "document":
            role = Role.PAGE if event["frameId"] == self._main_frame else Role.FRAME
        if not self._has_page:
            self._has_page = role is Role.PAGE
            return visit.page if self._has_page else None
        body = b"".join(b64decode(e.get("bytes", "")) for e in request.get("postDataEntries", ()))
        wanted = Wanted(role, kind, request["method"], request["url"], request["headers"], body)
        return await asyncio.wrap_future(visit.fetch(wanted))
