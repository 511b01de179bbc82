"""One attempt to sign in: the requests of ``open_session()``, and those that they lead to."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterable, Callable
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from twisted.python.failure import Failure

from minicrawl._async.coroutines import is_async, returns_deferred, to_deferred
from minicrawl._async.reactor import is_asyncio_reactor_installed
from minicrawl.core.events import SIGNS_IN as SIGNS_IN
from minicrawl.exceptions import InvalidOutput
from minicrawl.http import Request, Response
from minicrawl.http.request import NO_CALLBACK
from minicrawl.spidermiddlewares.httperror import HttpError
from minicrawl.spidermiddlewares.referer import RefererMiddleware
from minicrawl.spiders._output import as_stream

if TYPE_CHECKING:
    from minicrawl._session.attributes import Attributes
    from minicrawl.interfaces import ICrawler

MAX_REQUESTS = 50
OUTSIDE = "dont_sign_in"  # In meta: it neither waits for the session, nor is checked.

_current: ContextVar[SignIn | None] = ContextVar("sign_in", default=None)


def mark(request: Request) -> None:
    request.meta.update({OUTSIDE: True, SIGNS_IN: True, "dont_cache": True})
    request.meta.setdefault("dont_retry", True)  # The whole attempt is repeated, after a pause.


def is_caller_signing_in() -> bool:
    """Whether a sign-in's own code is calling, as with ``await engine.download(request)``."""
    attempt = _current.get()
    if attempt is None or not attempt.runs_spider_code:
        return False
    # asyncio's timers inherit the context, and the engine's turns run from those.
    return not is_asyncio_reactor_installed() or asyncio.current_task() is not None


class SignIn:
    """Requests go one at a time, so each finds the cookies and tokens of those before it."""

    def __init__(self, crawler: ICrawler, attributes: Attributes) -> None:
        self._crawler = crawler
        self._attributes = attributes
        self._sent = 0
        self.runs_spider_code = False

    @returns_deferred
    async def run(self) -> None:
        self._enter_spider()
        try:
            await self._follow(self._crawler.spider.open_session, None)
        finally:
            self._leave_spider()

    def _enter_spider(self) -> None:
        self._attributes.watch()
        self.runs_spider_code = True

    def _leave_spider(self) -> None:
        self.runs_spider_code = False
        self._attributes.note_changes()

    async def _follow(self, call: Callable[[], Any], source: Response | None) -> None:
        _current.set(self)
        outputs: Any = as_stream(await to_deferred(call()))
        if is_async(outputs):
            await to_deferred(self._send_each(outputs, source))
            return
        for output in outputs:
            await self._send(output, source)

    async def _send_each(self, outputs: AsyncIterable[Any], source: Response | None) -> None:
        async for output in outputs:
            await self._send(output, source)

    @returns_deferred
    async def _send(self, request: object, source: Response | None) -> None:
        if request is None:
            return
        if not isinstance(request, Request):
            raise InvalidOutput(
                f"open_session() or one of its callbacks gave a {type(request).__name__}. They "
                "may give only the requests that sign in; begin the crawl in start()."
            )
        self._sent += 1
        if self._sent > MAX_REQUESTS:
            raise InvalidOutput(
                f"open_session() has led to more than {MAX_REQUESTS} requests. Give only those "
                "that sign in, and begin the crawl in start()."
            )
        request = request.copy()  # The spider may give the same object each time.
        mark(request)
        if source is not None:
            self._add_referer(request, source)
        try:
            response = await self._download(request)
        except Exception:
            if request.errback is None:
                raise
            failure = Failure()
            failure.request = request  # type: ignore[attr-defined]
            await self._follow(partial(request.errback, failure), source)
            return
        if request.callback is not None and request.callback is not NO_CALLBACK:
            await self._follow(partial(request.callback, response, **request.cb_kwargs), response)

    def _add_referer(self, request: Request, source: Response) -> None:
        """Forms that guard against forgery ask for it."""
        for middleware in self._crawler.engine.scraper.spidermw.middlewares:
            if isinstance(middleware, RefererMiddleware):
                middleware.get_processed_request(request, source)

    async def _download(self, request: Request) -> Response:
        self._leave_spider()
        try:
            response: Response = await self._crawler.engine.download(request)
        finally:
            self._enter_spider()
        meta = request.meta
        is_wanted = response.status in meta.get("handle_httpstatus_list", ())
        if response.status >= 400 and not (is_wanted or meta.get("handle_httpstatus_all")):
            raise HttpError(response, f"HTTP status {response.status}")
        return response
