"""``minicrawl.crawl()``: a crawl as a stream of its items."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from importlib import import_module
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._log import configure_logging
from minicrawl._run import background
from minicrawl._run.embedding import CrawlFailed, Run, layered_settings
from minicrawl.settings import SETTINGS_PRIORITIES, BaseSettings
from minicrawl.spiders import Spider

__all__ = ["CrawlFailed", "ItemStream", "crawl"]

BUFFERED_ITEMS = 100
_QUIET = {"LOG_LEVEL": "WARNING", "LIVE_DISPLAY_ENABLED": False}  # The terminal is the caller's.

_unfinished: set[_ItemQueue] = set()
if hasattr(os, "register_at_fork"):
    # They are the parent's to stop, and a child would wait for their end for ever.
    os.register_at_fork(after_in_child=_unfinished.clear)


def crawl(
    spider: type[Spider] | str, /, settings: Mapping[str, Any] | None = None, **arguments: Any
) -> ItemStream:
    """The items of a spider, which is made with ``arguments``, for ``for`` or ``async for``.

    The crawl starts with the loop, waits while the loop is behind, and stops when it is left.
    If it fails, the loop raises CrawlFailed after the last item.
    """
    chosen = layered_settings(settings)
    chosen.update(_QUIET, "command")
    return ItemStream(Run(spider, chosen), arguments)


class ItemStream:
    """What ``crawl()`` returns. It can be looped over once."""

    def __init__(self, run: Run, arguments: Mapping[str, Any]) -> None:
        self.crawler = run.crawler
        self._buffer = _ItemQueue(run)
        self._arguments = arguments
        self._started_in: int | None = None  # a process id

    def __iter__(self) -> Iterator[Any]:
        if background.runs_here():
            raise RuntimeError(
                "A plain `for` would block Twisted's reactor, which runs in this thread. "
                "Use `async for`, or minicrawl.crawler.CrawlerRunner."
            )
        self._start()
        try:
            while batch := self._take().result():
                yield from batch
        finally:
            self.close()

    async def __aiter__(self) -> AsyncIterator[Any]:
        self._start()
        try:
            while batch := await asyncio.wrap_future(self._take()):
                for item in batch:
                    yield item
        finally:
            await self.aclose()

    def close(self) -> None:
        """Stop the crawl, and wait until its pipelines and feeds are closed."""
        # The garbage collector may end a forgotten loop from the reactor's own thread.
        if self._stop() and not background.runs_here():
            self._buffer.ended.result()

    async def aclose(self) -> None:
        """``close()``, for coroutines."""
        if self._stop():
            await asyncio.wrap_future(self._buffer.ended)

    def _start(self) -> None:
        if self._started_in is not None:
            raise RuntimeError("This crawl has run. Call crawl() again, or keep list(crawl(...)).")
        background.start(self.crawler.settings)
        end_log = _begin_log(self.crawler.settings)
        self._started_in = os.getpid()
        _unfinished.add(self._buffer)
        background.submit(self._buffer.start, self._arguments, end_log)

    def _take(self) -> Future[list[Any]]:
        if self._started_in != os.getpid():
            raise RuntimeError(
                "This crawl runs in the parent process. Call crawl() after the fork."
            )
        return background.submit(self._buffer.take)

    def _stop(self) -> bool:
        if is_running := self._buffer in _unfinished:
            background.submit(self._buffer.stop)
        return is_running


class _ItemQueue:
    """The reactor's side. Items cross in batches, so they need no lock and few wake-ups."""

    def __init__(self, run: Run) -> None:
        self._run, self._crawler = run, run.crawler
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()  # So that no waiter can cancel it.
        self._items: list[Any] = []
        self._held: list[Deferred[None]] = []
        self._reader: Deferred[list[Any]] | None = None
        self._failure: Failure | None = None
        self._is_stopped = False

    def start(self, arguments: Mapping[str, Any], end_log: Callable[[], None]) -> None:
        self._crawler.signals.connect(self._put, signals.item_scraped)
        self._run.start(arguments).addBoth(self._end, end_log)

    def take(self) -> Deferred[list[Any]]:
        """The next items; none at the end of the crawl."""
        reader = self._reader = Deferred()
        self._hand_over()
        return reader

    def stop(self) -> None:
        self._is_stopped = True
        self._run.cut_short()
        self._release()

    def _put(self, item: Any) -> Deferred[None] | None:
        if self._is_stopped:
            return None
        if not self._items:
            # Later, so that the feeds have written the item before the loop can change it.
            self._crawler.clock.callLater(0, self._hand_over)
        self._items.append(item)
        if len(self._items) < BUFFERED_ITEMS:
            return None
        # The pause holds back new requests; the Deferred, the callbacks that are running.
        self._crawler.engine.pause()
        self._held.append(Deferred())
        return self._held[-1]

    def _hand_over(self) -> None:
        if self._reader is not None and (self._items or self.ended.done()):
            reader, self._reader = self._reader, None
            batch, self._items = self._items, []
            reader.callback(batch or self._failure or [])
            self._release()

    def _release(self) -> None:
        held, self._held = self._held, []
        if held:
            self._crawler.engine.unpause()
        for each in held:
            each.callback(None)

    def _end(self, failure: Failure | None, end_log: Callable[[], None]) -> None:
        self._failure = None if self._is_stopped else failure
        end_log()
        _unfinished.discard(self)
        self.ended.set_result(None)
        self._hand_over()


def _begin_log(settings: BaseSettings) -> Callable[[], None]:
    """Give the crawl a log unless the program has one. The result takes it away again."""
    root, level = logging.root, logging.root.level
    asked = (settings.getpriority(name) for name in ("LOG_LEVEL", "LOG_FILE", "LOG_ENABLED"))
    if root.handlers and SETTINGS_PRIORITIES["cmdline"] not in asked:
        return lambda: None
    before = set(root.handlers)
    configure_logging(settings)
    added = set(root.handlers) - before

    def end() -> None:
        for handler in added:
            root.removeHandler(handler)
            handler.close()
        root.setLevel(level)

    return end


def _stop_all() -> None:
    buffers = list(_unfinished)
    for buffer in buffers:
        background.submit(buffer.stop)
    if not background.runs_here():
        wait([buffer.ended for buffer in buffers])


# Closing a crawl takes thread pools, which refuse work by the time that atexit's turn comes.
# Hooks run last to first, so the pools' own must be there already.
import_module("concurrent.futures.thread")
getattr(threading, "_register_atexit", atexit.register)(_stop_all)
