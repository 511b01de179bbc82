"""Watching a crawl by wrapping its parts as they are built, so an unwatched one pays nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from minicrawl._async.coroutines import Stream, is_async
from minicrawl.spidermiddlewares.depth import DepthMiddleware
from minicrawl.spidermiddlewares.urllength import UrlLengthMiddleware

if TYPE_CHECKING:
    from twisted.internet.defer import Deferred

    from minicrawl.core.scraper import Harvest
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

Call = Callable[..., Any]

# The hooks that take one thing and give one answer.
PLAIN_HOOKS = (
    *("process_request", "process_response", "process_exception"),
    *("process_spider_input", "process_spider_exception", "process_item"),
)


class Observer(ABC):
    """What ``crawler.observer`` holds. A method with an ``inner`` stands in for that function."""

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.priorities: dict[int, float] = {}  # by the component's id

    def attach(self) -> None:
        """Called once the engine is built, and before it opens."""
        engine = self.crawler.engine
        seams: list[tuple[Any, str, Call]] = [
            (engine.scheduler, "enqueue_request", self._enqueue),
            (getattr(engine.downloader, "middleware", None), "download", self._download),
            (engine.scraper, "scrape", self._scrape),
            (engine, "download", self._download_aside),
        ]
        for owner, name, wrapper in seams:
            if owner is not None:
                setattr(owner, name, partial(wrapper, getattr(owner, name)))

    @abstractmethod
    def wrap_hook(self, component: object, name: str, call: Call) -> Call:
        """What a manager calls in place of a hook."""

    @abstractmethod
    def wrap_stream_hook(self, component: object, name: str, run: Call) -> Call:
        """The same for a hook that filters a stream: ``run`` takes that, and any response."""

    @abstractmethod
    def refused(self, request: Request, error: BaseException) -> None:
        """A receiver of ``request_scheduled`` has raised ``IgnoreRequest``."""

    @abstractmethod
    def _enqueue(self, inner: Call, request: Request) -> Any: ...

    @abstractmethod
    def _download(self, inner: Call, transfer: Call, request: Request) -> Deferred[Any]: ...

    @abstractmethod
    def _scrape(self, inner: Call, harvest: Harvest) -> Deferred[Any]: ...

    @abstractmethod
    def _download_aside(self, inner: Call, request: Request, spider: Any = None) -> Any: ...


def tap(stream: Any, see: Callable[[Any], None], end: Callable[[], None] | None = None) -> Stream:
    """A stream of the same kind, plain or async, that shows each object on its way."""
    return (_tap_async if is_async(stream) else _tap_plain)(stream, see, end)


def _tap_plain(stream: Any, see: Call, end: Call | None) -> Iterator[Any]:
    try:
        for each in stream:
            see(each)
            yield each
    finally:
        if end is not None:
            end()


async def _tap_async(stream: Any, see: Call, end: Call | None) -> AsyncIterator[Any]:
    try:
        async for each in stream:
            see(each)
            yield each
    finally:
        if end is not None:
            end()


def reason_to_filter(middleware: object) -> str:
    """Why a built-in spider middleware keeps requests back; nothing if it never does."""
    if type(middleware) is DepthMiddleware and middleware.maxdepth > 0:
        return f"too deep for DEPTH_LIMIT ({middleware.maxdepth})"
    if type(middleware) is UrlLengthMiddleware:
        return f"too long for URLLENGTH_LIMIT ({middleware.maxlength})"
    return ""


def raiser_of(error: BaseException) -> str:
    """The class, or else the function, whose code a caught exception first passed through."""
    called = error.__traceback__ and error.__traceback__.tb_next
    if called is None:
        return ""
    owner = called.tb_frame.f_locals.get("self")
    return called.tb_frame.f_code.co_name if owner is None else type(owner).__name__
