"""A crawler builds the components of one crawl, and runs it."""

from __future__ import annotations

import logging
import socket
import time
from collections.abc import Callable, Coroutine, Iterable
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime

from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._async.reactor import (
    get_reactor,
    install_reactor,
    verify_installed_reactor,
)
from minicrawl._async.tasks import to_coroutine
from minicrawl._components.loading import build_from_crawler, load_component
from minicrawl._log import follow_spider_settings
from minicrawl._log.advice import add_advice
from minicrawl._log.failures import Failures
from minicrawl._workers import worker_count
from minicrawl.addons import AddonManager
from minicrawl.core.checkpoint import Checkpoints
from minicrawl.core.figures import Figures
from minicrawl.core.lease import Ledger
from minicrawl.core.shared import SharedState
from minicrawl.core.slots import Slots
from minicrawl.exceptions import ConfigurationError, JobFinished
from minicrawl.extensions import ExtensionManager
from minicrawl.interfaces import IEngine, ISpider, verify
from minicrawl.settings import SETTINGS_PRIORITIES, BaseSettings, Settings
from minicrawl.signalmanager import SignalManager
from minicrawl.spiders import Spider
from minicrawl.spiders._session import add_session_middlewares

if TYPE_CHECKING:
    from minicrawl.core.engine import ExecutionEngine
    from minicrawl.core.events import Listener
    from minicrawl.logformatter import LogFormatter
    from minicrawl.statscollectors import StatsCollector

logger = logging.getLogger("minicrawl.crawler")

T = TypeVar("T")


class Crawler:
    """One crawl of one spider. Give it a ``task.Clock`` to test timing without waiting."""

    def __init__(
        self,
        spidercls: type[Spider],
        settings: Any = None,
        init_reactor: bool = False,
        *,
        clock: IReactorTime | None = None,
    ) -> None:
        if not (isinstance(spidercls, type) and hasattr(spidercls, "from_crawler")):
            raise ConfigurationError(f"A crawler needs a subclass of Spider, not {spidercls!r}.")
        self.spidercls = spidercls
        self.settings = as_settings(settings).copy()
        self.settings.frozen = False
        spidercls.update_settings(self.settings)
        if init_reactor:
            install_reactor(self.settings["TWISTED_REACTOR"], self.settings["ASYNCIO_EVENT_LOOP"])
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
        self.figures = Figures(self)
        self.interrupted_by: int | None = None  # a signal's number
        self.listener: Listener | None = None
        self.start_from: Callable[[], Any] | None = None
        self.is_worker = False
        self.arguments: dict[str, Any] = {}  # the spider's
        self._made_at = time.time()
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
        """Whether the crawl went so wrong that a command exits with 1 or 3."""
        return self.failures.exit_status != 0

    @returns_deferred
    async def crawl(self, *args: Any, **kwargs: Any) -> None:
        """Run the spider, made with these arguments. The Deferred fails if it cannot start."""
        if self._started:
            raise RuntimeError("A crawler runs once. Make a new one for each crawl.")
        self._started = self.crawling = True
        self.began_at = datetime.now(UTC)
        trouble = None
        self.arguments = {f"argument {n}": value for n, value in enumerate(args, 1)} | kwargs
        try:
            workers = worker_count(self.settings)
            if workers == 1:
                await self._run(self._create_engine, self._check_workers, args, kwargs)
            else:
                await self._run_with_workers(workers, args, kwargs)
        except JobFinished as news:
            logger.warning("%s", news)
            # A server, such as scrapyrt, shows its callers the stats and not the log.
            self.stats.set_value("job/not_started", str(news))
        except Exception as error:
            add_advice(error)
            trouble = error
            self.failures.close_reason = "startup_failed"
            raise
        finally:
            if self.settings["SUMMARY_FILE"] or self.settings["NOTIFY_URL"]:
                from minicrawl._explain.outcome import tell_outcome

                await tell_outcome(self, trouble)
            self.crawling = False

    def crawl_async(self, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.crawl(*args, **kwargs))

    def stop(self) -> Deferred[None]:
        """Finish the work in hand, and end the crawl."""
        if not self.crawling or self.engine is None:
            return succeed(None)
        return to_deferred(self.engine.close_spider(self.spider, "shutdown"))

    def stop_async(self) -> Coroutine[Any, Any, None]:
        return to_coroutine(self.stop())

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
            twin._made_at = self._made_at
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

    def _settle_job(self) -> None:
        """Before any component is built, so that all read the same JOBDIR."""
        settings = self.settings
        folder = settings["JOBDIR"]
        if folder and "%(" in str(folder) and self.spider is not None:
            from minicrawl.crawler._jobdir import expand_jobdir

            folder = expand_jobdir(str(folder), self.spider, self._made_at, self.is_worker)
            settings.set("JOBDIR", folder, settings.getpriority("JOBDIR") or 0)
        is_typed = settings.getpriority("JOB_ANEW") == SETTINGS_PRIORITIES["cmdline"]
        if is_typed and settings.getbool("JOB_ANEW") and not (folder or settings["JOB_STORE_URL"]):
            raise ConfigurationError("--anew is for a job. Set JOBDIR or JOB_STORE_URL too.")

    def _attach_files(self) -> None:
        settings = self.settings
        if self.spider is None:
            return
        if settings["ARCHIVE_FILE"] or settings["REPLAY_FILES"] or settings["JOBDIR"]:
            from minicrawl._archive import attach_archives

            attach_archives(self)
        if settings["URLS_FILE"] or settings["URLS_COLUMN"]:
            from minicrawl._urllist.start import start_from_list

            start_from_list(self)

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

    def _create_engine(self) -> Any:
        return self._load("ENGINE")(self)

    def _create_spider(self, *args: Any, **kwargs: Any) -> Spider:
        spider = self.spidercls.from_crawler(self, *args, **kwargs)
        verify(ISpider, spider)
        return spider

    def _apply_settings(self, settle: Callable[[], None] = lambda: None) -> None:
        if self.extensions is not None:
            return
        self.addons.load_settings(self.settings)
        add_session_middlewares(self.spider, self.settings)
        for_changes = ("SINCE_DIR", "SINCE_KEY", "SINCE_IGNORE", "JOB_KEEP_ITEMS")
        if any(self.settings[name] for name in for_changes):
            from minicrawl._changes import add_components

            add_components(self.settings)
        settle()
        self._settle_job()
        self._attach_files()
        if self.settings.getpriority("TWISTED_REACTOR") and self.settings["TWISTED_REACTOR"]:
            verify_installed_reactor(self.settings["TWISTED_REACTOR"])
        follow_spider_settings(self.settings)
        self.failures.tolerated = self.settings.getint("TOLERATED_ERRORS")
        self.settings.getbool("STATS_DUMP")  # A wrong value must not wait for the end of the crawl.
        self.extensions = ExtensionManager.from_crawler(self)
        self.settings.freeze()

    def _load(self, setting: str) -> Any:
        return load_component(self.settings[setting], setting)


def as_settings(settings: Any) -> BaseSettings:
    return settings if isinstance(settings, Settings) else Settings(settings)


def _find(cls: type[T], components: Iterable[Any]) -> T | None:
    return next((component for component in components if isinstance(component, cls)), None)
