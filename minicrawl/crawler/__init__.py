"""A crawler runs one crawl. A runner or a process, which are here, runs many crawlers."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import signal
import threading
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any

from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.error import ReactorAlreadyRunning, ReactorNotRestartable, ReactorNotRunning
from twisted.python import threadable

from minicrawl._async.buffers import flush_files
from minicrawl._async.coroutines import returns_deferred, to_awaitable
from minicrawl._async.reactor import (
    claim_reactor,
    get_reactor,
    install_reactor,
    is_reactor_running,
    join_asyncio,
    note_reactor_stopped,
    revive_reactor,
)
from minicrawl._log import configure_logging
from minicrawl.addons import AddonManager
from minicrawl.crawler._crawler import Crawler, as_settings
from minicrawl.crawler._memory import tune_memory
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import BaseSettings
from minicrawl.spiderloader import get_spider_loader
from minicrawl.spiders import Spider

__all__ = [
    "AsyncCrawlerProcess",
    "AsyncCrawlerRunner",
    "Crawler",
    "CrawlerProcess",
    "CrawlerProcessBase",
    "CrawlerRunner",
    "CrawlerRunnerBase",
]

logger = logging.getLogger(__name__)

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
_USE_CRAWL = "minicrawl.crawl() works in any thread, and as often as you like."

Crawlable = Crawler | type[Spider] | str


class CrawlerRunnerBase:
    """Keeps track of crawls. Its subclasses offer that as Deferreds, or to asyncio."""

    def __init__(self, settings: Any = None) -> None:
        self.settings = as_settings(settings)
        AddonManager.load_pre_crawler_settings(self.settings)
        self.bootstrap_failed = False
        self.crawlers: set[Crawler] = set()
        self._active: set[Deferred[None]] = set()

    @cached_property
    def spider_loader(self) -> Any:
        return get_spider_loader(self.settings)

    def create_crawler(self, crawler_or_spidercls: Crawlable) -> Crawler:
        if isinstance(spider := crawler_or_spidercls, Crawler):
            _fill_in(spider.settings, self.settings)
            return spider
        spidercls = self.spider_loader.load(spider) if isinstance(spider, str) else spider
        return Crawler(spidercls, self.settings)

    def crawl(self, crawler_or_spidercls: Crawlable, *args: Any, **kwargs: Any) -> Awaitable[None]:
        raise NotImplementedError(
            "Use CrawlerRunner or AsyncCrawlerRunner, or one of the processes."
        )

    def _crawl(self, crawler: Crawler, /, *args: Any, **kwargs: Any) -> Deferred[None]:
        ended: Deferred[None] = Deferred()
        self.crawlers.add(crawler)
        self._active.add(ended)

        def forget(result: Any) -> Any:
            self.crawlers.discard(crawler)
            self._active.discard(ended)
            self.bootstrap_failed |= crawler.failures.close_reason == "startup_failed"
            # Later, so that a crawl that the caller chains to this one has begun by then.
            get_reactor().callLater(0, ended.callback, None)
            return result

        return crawler.crawl(*args, **kwargs).addBoth(forget)

    def _stop(self) -> Deferred[Any]:
        return DeferredList([crawler.stop() for crawler in list(self.crawlers)])

    @returns_deferred
    async def _join(self) -> None:
        while self._active:
            await DeferredList(list(self._active))


class CrawlerRunner(CrawlerRunnerBase):
    """Runs crawlers on a reactor that the caller starts and stops."""

    def crawl(self, crawler_or_spidercls: Crawlable, *args: Any, **kwargs: Any) -> Deferred[None]:
        revive_reactor(self.settings["ASYNCIO_EVENT_LOOP"])
        return self._crawl(self.create_crawler(crawler_or_spidercls), *args, **kwargs)

    def stop(self) -> Deferred[Any]:
        return self._stop()

    def join(self) -> Deferred[None]:
        """Fires when no crawl is left, counting those that start in the meantime."""
        return self._join()


class AsyncCrawlerRunner(CrawlerRunnerBase):
    """A runner for coroutines: under the asyncio reactor, or inside ``asyncio.run()``."""

    def crawl(
        self, crawler_or_spidercls: Crawlable, *args: Any, **kwargs: Any
    ) -> asyncio.Task[None]:
        revive_reactor(self.settings["ASYNCIO_EVENT_LOOP"])
        loop, crawler = join_asyncio(), self.create_crawler(crawler_or_spidercls)
        ended = self._crawl(crawler, *args, **kwargs).asFuture(loop)

        async def wait() -> None:
            try:
                await asyncio.shield(ended)
            except asyncio.CancelledError:
                await crawler.stop_async()  # A timeout must not leave feeds half written.
                raise

        return loop.create_task(wait())

    async def stop(self) -> None:
        await to_awaitable(self._stop())

    async def join(self) -> None:
        await to_awaitable(self._join())


class CrawlerProcessBase(CrawlerRunnerBase):
    """A runner that also owns the reactor, the log, and Ctrl-C."""

    def __init__(self, settings: Any = None, install_root_handler: bool | None = None) -> None:
        settings = as_settings(settings)
        tune_memory()
        # First, since importing an add-on may import the reactor.
        install_reactor(settings["TWISTED_REACTOR"], settings["ASYNCIO_EVENT_LOOP"])
        claim_reactor(settings["ASYNCIO_EVENT_LOOP"])
        if is_reactor_running() and not threadable.isInIOThread():
            raise ConfigurationError(
                f"{type(self).__name__} has to start Twisted's reactor, but that already runs in "
                "another thread, as it does after minicrawl.crawl(). Use minicrawl.crawl() for "
                "this crawl too, or run it in a process of its own."
            )
        super().__init__(settings)
        self.interrupted_by: int | None = None
        configure_logging(self.settings, install_root_handler)

    def start(self, stop_after_crawl: bool = True, install_signal_handlers: bool = True) -> None:
        """Run the reactor; this returns when it has stopped."""
        reactor = get_reactor()
        if stop_after_crawl and not self._active:
            return
        if reactor.running:
            # Before anything is arranged that would stop it under the other one's crawls.
            raise ReactorAlreadyRunning(f"Something else runs Twisted's reactor. {_USE_CRAWL}")
        if stop_after_crawl:
            self._join().addBoth(_stop_reactor)
        reactor.suggestThreadPoolSize(self.settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
        reactor.addSystemEventTrigger("before", "shutdown", self._stop)
        # Python lets no other thread handle signals.
        takes_signals = (
            install_signal_handlers and threading.current_thread() is threading.main_thread()
        )
        gc.freeze()  # Modules and components live to the end, so no collection need look at them.
        try:
            with self._taking_interrupts() if takes_signals else nullcontext():
                reactor.run(installSignalHandlers=takes_signals)
        except ReactorNotRestartable:
            raise ReactorNotRestartable(
                f"Twisted's reactor has run already. {_USE_CRAWL}"
            ) from None
        finally:
            flush_files()
        note_reactor_stopped()

    @contextmanager
    def _taking_interrupts(self) -> Iterator[None]:
        """The program gets its handlers back, as it may go on for long after the crawl."""
        twisteds = [signal.SIGCHLD] if os.name == "posix" else []
        earlier = {number: signal.getsignal(number) for number in (*_INTERRUPTS, *twisteds)}
        wakeup = signal.set_wakeup_fd(-1)
        signal.set_wakeup_fd(wakeup)
        get_reactor().callWhenRunning(_handle_interrupts, self._interrupt)
        try:
            yield
        finally:
            signal.set_wakeup_fd(wakeup)  # Twisted leaves its own, which the next process closes.
            for number in earlier if self.interrupted_by is None else twisteds:
                signal.signal(number, earlier[number] or signal.SIG_DFL)

    def _interrupt(self, number: int, frame: object) -> None:
        # The second one is left to the system, which ends even a callback that never returns.
        _handle_interrupts(signal.SIG_DFL)
        self.interrupted_by = number
        for crawler in self.crawlers:
            crawler.interrupted_by = number
        get_reactor().callFromThread(self._stop_cleanly, signal.Signals(number).name)

    def _stop_cleanly(self, signal_name: str) -> None:
        logger.warning(
            "%s: finishing the requests in hand. Send it again to stop at once.", signal_name
        )
        self._stop().addCallback(lambda _: self._join()).addBoth(_stop_reactor)


class CrawlerProcess(CrawlerProcessBase, CrawlerRunner):
    """A process whose ``crawl()`` gives a Deferred."""


class AsyncCrawlerProcess(CrawlerProcessBase, AsyncCrawlerRunner):
    """A process whose ``crawl()`` gives an asyncio task."""

    _loop: asyncio.AbstractEventLoop | None = None  # Kept, as start() may be in another thread.

    def crawl(
        self, crawler_or_spidercls: Crawlable, *args: Any, **kwargs: Any
    ) -> asyncio.Task[None]:
        task = super().crawl(crawler_or_spidercls, *args, **kwargs)
        self._loop = task.get_loop()
        return task

    def start(self, stop_after_crawl: bool = True, install_signal_handlers: bool = True) -> None:
        super().start(stop_after_crawl, install_signal_handlers)
        if self._loop is not None and not self._loop.is_closed():
            # The crawls' tasks need a few more turns, to end or to pass on why they failed.
            self._loop.run_until_complete(asyncio.sleep(0.001))


def _fill_in(own: BaseSettings, runners: BaseSettings) -> None:
    """A ready crawler keeps each setting that it has at the runner's priority, or above."""
    if own.frozen:
        return
    for name, offered in runners.copy().attributes.items():
        priority = own.getpriority(name)
        if priority is None or offered.priority > priority:
            own.set(name, offered.value, offered.priority)


def _handle_interrupts(handler: Any) -> None:
    for number in _INTERRUPTS:
        signal.signal(number, handler)


def _stop_reactor(_: object) -> None:
    with suppress(ReactorNotRunning):
        get_reactor().stop()
