"""Scrapy's other ways to drive an engine, and to look into it."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import to_deferred
from minicrawl._async.tasks import to_coroutine
from minicrawl.core.states import State
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Request, Response


class NextCall(NamedTuple):
    schedule: Callable[..., None]


class EngineSlot:
    """``engine.slot``: a live view of what the engine has in hand."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self.scheduler = engine.scheduler
        self.nextcall = NextCall(engine.wake)

    @property
    def inprogress(self) -> set[Request]:
        return set(self._engine.executor.requests_in_hand())

    @property
    def closing(self) -> bool:
        return bool(self._engine.is_closing)

    @property
    def close_if_idle(self) -> bool:
        return bool(self._engine.close_if_idle)

    @close_if_idle.setter
    def close_if_idle(self, closes: bool) -> None:
        self._engine.close_if_idle = closes
        self._engine.wake()


class EngineFacade:
    """A base of ``ExecutionEngine``, whose methods these call."""

    state: State
    close_if_idle = True
    start_time: float | None = None  # in seconds since the epoch

    @property
    def running(self) -> bool:
        return self.state in (State.RUNNING, State.DRAINING, State.CLOSING)

    @property
    def is_open(self) -> bool:
        return self.state not in (State.NEW, State.CLOSED)

    @property
    def slot(self) -> EngineSlot:
        return EngineSlot(self)

    _slot = slot  # Its name since Scrapy 2.13.

    @property
    def open_spiders(self: Any) -> list[Any]:
        return [self.spider] if self.is_open else []

    def open_spider_async(self: Any, *, close_if_idle: bool = True) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.open_spider(close_if_idle=close_if_idle))

    def start_async(self: Any) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.start())

    def download_async(self: Any, request: Request) -> Coroutine[Any, Any, Response]:
        return to_coroutine(self.download(request))

    def close_spider_async(self: Any, *, reason: str = "cancelled") -> Coroutine[Any, Any, None]:
        return to_coroutine(self.close_spider(reason=reason))

    def stop(self: Any) -> Deferred[None]:
        stopped: Deferred[None] = self.close_spider(reason="shutdown")
        return stopped

    def stop_async(self) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.stop())

    def close(self: Any, reason: str = "shutdown") -> Deferred[None]:
        """Unlike ``stop``, it also closes an engine that was never started."""
        if self.state is State.NEW:
            return to_deferred(self.downloader.close())
        is_run_by_hand = self.state is State.OPEN and not self.crawler.crawling
        return to_deferred(
            self._close(reason) if is_run_by_hand else self.close_spider(None, reason)
        )

    def close_async(self, *, reason: str = "shutdown") -> Coroutine[Any, Any, None]:
        return to_coroutine(self.close(reason))

    def _needs_backout(self: Any) -> bool:
        return bool(self.needs_backout())

    def _take_opening_arguments(
        self: Any, spider: Any, start_requests: Any, close_if_idle: bool
    ) -> None:
        """For code that builds and opens an engine itself."""
        if self.spider is None or (spider is not None and spider is not self.spider):
            raise ConfigurationError(
                "An engine runs the spider that its crawler had when the engine was built. "
                "Set crawler.spider before you build the engine."
            )
        if self.crawler.engine is None:
            self.crawler.engine = self
        if isinstance(start_requests, bool):  # Since Scrapy 2.13, the flag comes second.
            close_if_idle = start_requests
        elif start_requests is not None:
            self.crawler.start_from = lambda: start_requests
        self.close_if_idle = close_if_idle
