"""A crawler builds the components of one crawl; a runner or a process runs many crawlers."""

from __future__ import annotations

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from twisted.internet.defer import Deferred, DeferredList, succeed
from twisted.internet.error import ReactorNotRunning
from twisted.internet.interfaces import IReactorTime
from twisted.python import threadable

from minicrawl._async.coroutines import returns_deferred, to_awaitable, to_deferred
from minicrawl._async.disk import flush_files
from minicrawl._async.reactor import (
    get_reactor,
    install_reactor,
    join_asyncio,
    verify_installed_reactor,
)
from minicrawl._components.loading import build_from_crawler, load_component
from minicrawl._log import configure_logging, follow_spider_settings
from minicrawl._log.failures import Failures
from minicrawl._workers import worker_count
from minicrawl.addons import AddonManager
from minicrawl.core.checkpoint import Checkpoints
from minicrawl.core.lease import Ledger
from minicrawl.core.shared import SharedState
from minicrawl.core.slots import Slots
from minicrawl.exceptions import ConfigurationError, JobFinished
from minicrawl.extensions import ExtensionManager
from minicrawl.interfaces import IEngine, ISpider, verify
from minicrawl.settings import BaseSettings, Settings
from minicrawl.signalmanager import SignalManager
from minicrawl.spiderloader import get_spider_loader
from minicrawl.spiders import Spider

if TYPE_CHECKING:
    from minicrawl.core.engine import ExecutionEngine
    from minicrawl.core.events import Listener
    from minicrawl.logformatter import LogFormatter
    from minicrawl.statscollectors import StatsCollector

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

T = TypeVar("T")

GC_THRESHOLD = 20_000  # New objects between collections. Python's 700 fits in one page's links.


class Crawler:
    """One crawl of one spider. Give it a ``task.Clock`` to test timing without waiting."""

    def __init__(
        self, spidercls: type[Spider], settings: Any = None, *, clock: IReactorTime | None = None
    ) -> None:
        if not (isinstance(spidercls, type) and hasattr(spidercls, "from_crawler")):
            raise ConfigurationError(f"A crawler needs a subclass of Spider, not {spidercls!r}.")
        self.spidercls = spidercls
        self.settings = _as_settings(settings).copy()
        self.settings.frozen = False
        spidercls.update_settings(self.settings)
        self.addons = AddonManager(self)
        self.signals = SignalManager(self)
        self.failures = Failures(self)
        self.crawling = False
        # Typed as components see them: they are None only until the crawl starts.
        self.spider: Spider = None  # type: ignore[assignment]
        self.engine: ExecutionEngine = None  # type: ignore[assignment]
        self.extensions: ExtensionManager = None  # type: ignore[assignment]
        self.ledger = Ledger()
        self.shared = SharedState()
        self.checkpoints = Checkpoints(self)
        self.listener: Listener | None = None
        self.start_from: Callable[[], Any] | None = None
        self.is_worker = False
        self._clock = clock
        self._started = False

    # Built on first use, so that a spider's from_crawler() can both change settings and use these.

    @cached_property
    def clock(self) -> IReactorTime:
        return self._clock or get_reactor()

    @cached_property
    def stats(self) -> StatsCollector:
        stats: StatsCollector = self._load("STATS_CLASS")(self)
        return stats

    @cached_property
    def request_fingerprinter(self) -> Any:
        return build_from_crawler(self._load("REQUEST_FINGERPRINTER_CLASS"), self)

    @cached_property
    def logformatter(self) -> LogFormatter:
        formatter: LogFormatter = build_from_crawler(self._load("LOG_FORMATTER"), self)
        return formatter

    @cached_property
    def slots(self) -> Slots:
        return Slots(self)

    @property
    def failed(self) -> bool:
        """Whether the crawl went so wrong that a command exits with 1."""
        return self.failures.are_fatal

    @returns_deferred
    async def crawl(self, *args: Any, **kwargs: Any) -> None:
        """Run the spider, made with these arguments. The Deferred fails if it cannot start."""
        if self._started:
            raise RuntimeError("A crawler runs once. Make a new one for each crawl.")
        self._started = self.crawling = True
        try:
            workers = worker_count(self.settings)
            if workers == 1:
                await self._run(
                    lambda: self._load("ENGINE")(self), self._check_workers, args, kwargs
                )
            else:
                await self._run_with_workers(workers, args, kwargs)
        except JobFinished as news:
            logger.warning("%s", news)
        except Exception:
            self.failures.close_reason = "startup_failed"
            raise
        finally:
            self.crawling = False

    def crawl_async(self, *args: Any, **kwargs: Any) -> Awaitable[None]:
        return to_awaitable(self.crawl(*args, **kwargs))

    def stop(self) -> Deferred[None]:
        """Finish the work in hand, and end the crawl."""
        if not self.crawling or self.engine is None:
            return succeed(None)
        return to_deferred(self.engine.close_spider(self.spider, "shutdown"))

    def stop_async(self) -> Awaitable[None]:
        return to_awaitable(self.stop())

    def get_addon(self, cls: type[T]) -> T | None:
        return _find(cls, self.addons.addons)

    def get_extension(self, cls: type[T]) -> T | None:
        return _find(cls, self.extensions.middlewares)

    def get_downloader_middleware(self, cls: type[T]) -> T | None:
        manager = getattr(self.engine.downloader, "middleware", None)
        return _find(cls, manager.middlewares if manager else ())

    def get_spider_middleware(self, cls: type[T]) -> T | None:
        return _find(cls, self.engine.scraper.spidermw.middlewares)

    def get_item_pipeline(self, cls: type[T]) -> T | None:
        return _find(cls, self.engine.scraper.itemproc.middlewares)

    @returns_deferred
    async def _run(
        self, build_engine: Callable[[], Any], settle: Callable[[], None], args: Any, kwargs: Any
    ) -> None:
        """``settle`` has the last word on the settings, after the spider and the add-ons."""
        self.spider = self._create_spider(*args, **kwargs)
        self._apply_settings(settle)
        self._keep_record()
        self.engine = build_engine()
        verify(IEngine, self.engine)
        await to_deferred(self.engine.open_spider())
        await to_deferred(self.engine.start())

    @returns_deferred
    async def _run_with_workers(self, count: int, args: Any, kwargs: Any) -> None:
        from minicrawl._workers.placement import preload
        from minicrawl._workers.pool import WorkerPool
        from minicrawl._workers.worker import work
        from minicrawl._workers.zygote import Zygote
        from minicrawl.core.engine import ExecutionEngine

        def live_as_worker(line: socket.socket) -> None:
            twin = Crawler(self.spidercls, self.settings)
            twin.settings = self.settings
            twin.crawling = True
            twin.is_worker = True
            work(twin, partial(twin._run, args=args, kwargs=kwargs), line)

        preload()
        zygote = Zygote(live_as_worker)
        pool = partial(WorkerPool, zygote=zygote, size=count)
        try:
            await self._run(
                lambda: ExecutionEngine(self, executor=pool), lambda: None, args, kwargs
            )
        finally:
            await zygote.close()

    def _keep_record(self) -> None:
        settings = self.settings
        if settings["RECORD_FILE"] or (settings["JOBDIR"] and settings.getbool("JOB_RECORD")):
            from minicrawl._explain.recorder import Recorder

            self.listener = Recorder(self)

    def _check_workers(self) -> None:
        if worker_count(self.settings) > 1:
            raise ConfigurationError(
                "WORKERS was set too late, as workers start before the spider and the add-ons. "
                "Set it in custom_settings, in the project's settings or with --workers."
            )

    def _create_spider(self, *args: Any, **kwargs: Any) -> Spider:
        spider = self.spidercls.from_crawler(self, *args, **kwargs)
        verify(ISpider, spider)
        return spider

    def _apply_settings(self, settle: Callable[[], None] = lambda: None) -> None:
        if self.extensions is not None:
            return
        self.addons.load_settings(self.settings)
        settle()
        if self.settings.getpriority("TWISTED_REACTOR") and self.settings["TWISTED_REACTOR"]:
            verify_installed_reactor(self.settings["TWISTED_REACTOR"])
        follow_spider_settings(self.settings)
        self.failures.tolerated = self.settings.getint("TOLERATED_ERRORS")
        self.settings.getbool("STATS_DUMP")  # A wrong value must not wait for the end of the crawl.
        self.extensions = ExtensionManager.from_crawler(self)
        self.settings.freeze()

    def _load(self, setting: str) -> Any:
        return load_component(self.settings[setting], setting)


Crawlable = Crawler | type[Spider] | str


class CrawlerRunnerBase:
    """Keeps track of crawls. Its subclasses offer that as Deferreds, or to asyncio."""

    def __init__(self, settings: Any = None) -> None:
        self.settings = _as_settings(settings)
        AddonManager.load_pre_crawler_settings(self.settings)
        self.bootstrap_failed = False
        self.crawlers: set[Crawler] = set()
        self._active: set[Deferred[None]] = set()

    @cached_property
    def spider_loader(self) -> Any:
        return get_spider_loader(self.settings)

    def create_crawler(self, crawler_or_spidercls: Crawlable) -> Crawler:
        if isinstance(spider := crawler_or_spidercls, Crawler):
            return spider
        spidercls = self.spider_loader.load(spider) if isinstance(spider, str) else spider
        return Crawler(spidercls, self.settings)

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
        settings = _as_settings(settings)
        if gc.get_threshold()[0]:
            gc.set_threshold(max(gc.get_threshold()[0], GC_THRESHOLD))
        # First, since importing an add-on may import the reactor.
        install_reactor(settings["TWISTED_REACTOR"], settings["ASYNCIO_EVENT_LOOP"])
        if get_reactor().running and not threadable.isInIOThread():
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
        if stop_after_crawl:
            if not self._active:
                return
            self._join().addBoth(_stop_reactor)
        reactor.suggestThreadPoolSize(self.settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
        reactor.addSystemEventTrigger("before", "shutdown", self._stop)
        if install_signal_handlers:
            reactor.callWhenRunning(_handle_interrupts, self._interrupt)
        gc.freeze()  # Modules and components live to the end, so no collection need look at them.
        try:
            reactor.run(installSignalHandlers=install_signal_handlers)
        finally:
            flush_files()

    def _interrupt(self, number: int, frame: object) -> None:
        # The second one is left to the system, which ends even a callback that never returns.
        _handle_interrupts(signal.SIG_DFL)
        self.interrupted_by = number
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

    def start(self, stop_after_crawl: bool = True, install_signal_handlers: bool = True) -> None:
        if stop_after_crawl and not self._active:
            # The tasks of crawls that could not start need the loop, to pass on why.
            join_asyncio().run_until_complete(asyncio.sleep(0.001))
        super().start(stop_after_crawl, install_signal_handlers)


def _handle_interrupts(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _stop_reactor(_: object) -> None:
    with suppress(ReactorNotRunning):
        get_reactor().stop()


def _as_settings(settings: Any) -> BaseSettings:
    return settings if isinstance(settings, Settings) else Settings(settings)


def _find(cls: type[T], components: Iterable[Any]) -> T | None:
    return next((component for component in components if isinstance(component, cls)), None)
