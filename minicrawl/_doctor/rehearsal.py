"""Builds what a crawl of one spider would, a part at a time, so that one fault hides no other."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce
from types import ModuleType
from typing import Any

from minicrawl._async.reactor import verify_installed_reactor
from minicrawl._components.loading import build_from_crawler, load_component, qualified_name
from minicrawl._components.refusals import Refusal
from minicrawl._doctor.feeds import check_destination
from minicrawl._doctor.findings import Findings, Kind
from minicrawl._doctor.guard import Guard, Prevented
from minicrawl._doctor.places import is_ours, shown
from minicrawl._workers import worker_count
from minicrawl.core.downloader.handlers.base import construct
from minicrawl.core.downloader.middleware import DownloaderMiddlewareManager
from minicrawl.core.scheduler import JOB_STORES
from minicrawl.core.spidermw import SpiderMiddlewareManager
from minicrawl.crawler import Crawler
from minicrawl.exceptions import ConfigurationError, NotConfigured
from minicrawl.extensions import ExtensionManager, typos
from minicrawl.extensions.feedexport import FeedExporter
from minicrawl.extensions.feedexport.options import FeedConfig, configured_feeds
from minicrawl.interfaces import IEngine, ISpider, verify
from minicrawl.middleware import MiddlewareManager, in_priority_order
from minicrawl.pipelines import ItemPipelineManager
from minicrawl.settings import BaseSettings, default_settings
from minicrawl.spiderloader import DefaultSpider
from minicrawl.spiders import Spider
from minicrawl.spiders._session import add_session_middlewares

_CHAINS: dict[type[MiddlewareManager], tuple[str, ...]] = {
    DownloaderMiddlewareManager: typos.DOWNLOADER_HOOKS,
    SpiderMiddlewareManager: typos.SPIDER_HOOKS,
    ItemPipelineManager: typos.PIPELINE_HOOKS,
}
# The settings that choose the engine's parts, and where in the crawler each part is.
_ENGINE_PARTS = {
    "ENGINE": ("engine",),
    "DOWNLOADER": ("engine", "downloader"),
    "SCHEDULER": ("engine", "scheduler"),
    "DUPEFILTER_CLASS": ("engine", "scheduler", "df"),
    "ITEM_PROCESSOR": ("engine", "scraper", "itemproc"),
}
_SERVICES = {
    "STATS_CLASS": "stats",
    "REQUEST_FINGERPRINTER_CLASS": "request_fingerprinter",
    "LOG_FORMATTER": "logformatter",
}
_OVER_ALL = 1_000
_FAILED: Any = object()


class Rehearsal:
    """It opens nothing. A part that cannot be built is reported, and the rest go on without it."""

    def __init__(
        self, spidercls: Any, findings: Findings, guard: Guard, describe: Callable[..., str]
    ) -> None:
        self.crawler: Any = None
        self.classes: list[Any] = [spidercls]  # of all that would run, built or not
        self.built: list[Any] = []
        self.stand_ins: list[tuple[str, ...]] = []  # where a default took the place of a part
        self.failed_at: list[str] = []  # each a file and a line, as the judge writes them
        self.has_workers = False
        self._spidercls = spidercls
        self._findings = findings
        self._guard = guard
        self._describe = describe
        self._lacks_arguments = False

    def run(self, settings: BaseSettings, arguments: dict[str, str]) -> None:
        crawler = self.attempt("its settings", partial(Crawler, self._spidercls, settings))
        if crawler is _FAILED:
            crawler = Crawler(Spider, settings)
        self.crawler = crawler
        self._build_spider(arguments)
        self._build_addons()
        self.attempt("its settings", self._settle_settings)
        self._build_services()
        extensions = self._build_chain(ExtensionManager, ())
        crawler.extensions = ExtensionManager(*extensions, crawler=crawler)
        crawler.settings.freeze()
        self._build_handlers()
        for manager, hooks in _CHAINS.items():
            self._build_chain(manager, hooks)
        self._build_engine()

    def report(self, kind: Kind, text: str) -> None:
        is_named = self._spidercls is not DefaultSpider
        self._findings.add(kind, text, self._spidercls.name if is_named else None)

    def attempt(self, label: str, step: Callable[[], Any], is_trusted: bool = False) -> Any:
        """The step's result. If there is none, why not has been reported."""
        deeds = self._guard.deeds
        deeds.clear()
        try:
            with nullcontext() if is_trusted else self._guard.watching_calls():
                result = step()
            if not deeds:
                return result
        except (Exception, SystemExit, Prevented) as error:
            if not deeds:
                self._report_error(label, error)
        if deeds:
            self.report(Kind.UNCHECKED, f"Building {label} was stopped, since it {deeds[0]}.")
        return _FAILED

    def _report_error(self, label: str, error: BaseException) -> None:
        if self._may_want_arguments(error):
            cause = self._describe(error, max_frames=0)
            advice = "" if "-a " in cause else "\nIf the spider needs arguments, give them with -a."
            self.report(Kind.UNCHECKED, f"Cannot build {label}: {cause}{advice}")
        elif isinstance(error, ConfigurationError):
            self.report(Kind.FAILS, self._describe(error))
        else:
            last = traceback.extract_tb(error.__traceback__)[-1]
            self.failed_at.append(f"{shown(last.filename)}, line {last.lineno}:")
            self.report(Kind.FAILS, f"Cannot build {label}:\n{self._describe(error)}")

    def _may_want_arguments(self, error: BaseException) -> bool:
        if isinstance(error, Refusal | ImportError | NameError) or "does not support" in str(error):
            return False
        if isinstance(error, ConfigurationError):
            return "-a " in str(error)
        if isinstance(error, AttributeError):
            if isinstance(error.obj, Spider):
                return True
            if isinstance(error.obj, ModuleType) or is_ours(type(error.obj).__module__):
                return False
        is_at_the_spider = self.crawler is not None and self.crawler.spider is None
        return self._lacks_arguments or (is_at_the_spider and _takes_arguments(self._spidercls))

    def _keep(self, part: Any) -> None:
        if part is not _FAILED and part is not None:
            self.built.append(part)
            self.classes.append(type(part))

    def _build_spider(self, arguments: dict[str, str]) -> None:
        crawler = self.crawler
        cls = self._spidercls

        def build() -> Any:
            spider = cls.from_crawler(crawler, **arguments)
            verify(ISpider, spider)
            return spider

        crawler.arguments = arguments
        spider = self.attempt(f"the spider {cls.__name__}", build)
        self._keep(spider)
        if spider is _FAILED:
            self._lacks_arguments = _takes_arguments(cls)
            spider = object.__new__(cls if not inspect.isabstract(cls) else Spider)
            vars(spider).update(name=cls.name, crawler=crawler, settings=crawler.settings)
        crawler.spider = spider
        for note in typos.misspelt(cls, typos.SPIDER_NAMES):
            self.report(Kind.DIFFERS, note)

    def _build_addons(self) -> None:
        crawler = self.crawler

        def build(cls: Any) -> Any:
            addon = build_from_crawler(cls, crawler)
            if hasattr(addon, "update_settings"):
                addon.update_settings(crawler.settings)
            return addon

        for cls in self._classes_in("ADDONS"):
            if (addon := self._build(cls, build)) is not None:
                crawler.addons.addons.append(addon)

    def _settle_settings(self) -> None:
        settings = self.crawler.settings
        settings.set("METRICS_ADDRESS", None, _OVER_ALL)  # A real crawl may hold the port.
        add_session_middlewares(self.crawler.spider, settings)
        self.has_workers = worker_count(settings) > 1
        settings.getint("TOLERATED_ERRORS")
        if settings.getpriority("TWISTED_REACTOR") and settings["TWISTED_REACTOR"]:
            verify_installed_reactor(settings["TWISTED_REACTOR"])
        self.crawler._settle_job()

    def _build_services(self) -> None:
        settings = self.crawler.settings
        for setting, name in _SERVICES.items():
            label = str(settings[setting])
            service = self.attempt(label, partial(getattr, self.crawler, name), is_ours(label))
            self._keep(service)
            if service is _FAILED:
                self.stand_ins.append((name,))
                settings.set(setting, getattr(default_settings, setting), _OVER_ALL)
                vars(self.crawler).pop(name, None)

    def _classes_in(self, setting: str) -> list[Any]:
        def paths() -> list[Any]:
            priorities = self.crawler.settings.get_component_priority_dict_with_base(setting)
            return in_priority_order(priorities, setting)

        found = self.attempt(setting, paths, is_trusted=True)
        classes = [self.load(path, setting) for path in ([] if found is _FAILED else found)]
        return [cls for cls in classes if cls is not None]

    def load(self, path: Any, setting: str) -> Any:
        cls = self.attempt(str(path), partial(load_component, path, setting), is_trusted=True)
        return None if cls is _FAILED else cls

    def _build(self, cls: Any, build: Callable[[Any], Any]) -> Any:
        """None for one that is off, or that cannot be built."""
        name = qualified_name(cls) if hasattr(cls, "__qualname__") else repr(cls)

        def build_unless_off() -> Any:
            try:
                return build(cls)
            except NotConfigured as reason:
                if reason.args:
                    self.report(Kind.DIFFERS, f"{name} is off: {reason}")
                return None

        component = self.attempt(name, build_unless_off, is_trusted=is_ours(name))
        if component is _FAILED:
            self.classes.append(cls)
            return None
        self._keep(component)
        return component

    def _build_chain(self, manager: type[MiddlewareManager], hooks: tuple[str, ...]) -> list[Any]:
        crawler = self.crawler
        components = []
        for cls in self._classes_in(manager.setting):
            if cls is FeedExporter and not self._check_feeds():
                continue
            component = self._build(cls, lambda cls: build_from_crawler(cls, crawler))
            if component is not None:
                components.append(component)
            if not hooks or not isinstance(cls, type) or is_ours(cls.__module__):
                continue
            for note in typos.misspelt(cls, hooks):
                self.report(Kind.DIFFERS, note)
            if component is not None:
                check_hooks = partial(manager, component, crawler=crawler)
                self.attempt(qualified_name(cls), check_hooks, is_trusted=True)
        return components

    def _check_feeds(self) -> bool:
        """One by one, since the exporter stops at the first that is wrong."""
        feeds = self.attempt("FEEDS", partial(configured_feeds, self.crawler.settings), True)
        if feeds is _FAILED:
            return False
        checks = [partial(FeedConfig, self.crawler, *feed) for feed in feeds.items()]
        configs = [self.attempt("a feed", check, True) for check in checks]
        for config in configs:
            if config is not _FAILED:
                doubt = self.attempt("a feed", partial(check_destination, config))
                if isinstance(doubt, str):
                    self.report(Kind.UNCHECKED, doubt)
        return _FAILED not in configs

    def _build_handlers(self) -> None:
        def build(cls: Any) -> Any:
            has_factory = hasattr(cls, "from_crawler") or hasattr(cls, "from_settings")
            return (build_from_crawler if has_factory else construct)(cls, self.crawler)

        setting = "DOWNLOAD_HANDLERS"
        table = self.attempt(setting, partial(self.crawler.settings.getwithbase, setting), True)
        paths = dict.fromkeys(filter(None, () if table is _FAILED else table.values()))
        for cls in filter(None, [self.load(path, setting) for path in paths]):
            if not (is_ours(cls.__module__) and getattr(cls, "lazy", True)):
                self._build(cls, build)

    def _build_engine(self) -> None:
        """Without the chains, which are built already, and without the job, which it would open."""
        crawler = self.crawler
        settings = crawler.settings
        bare = settings.copy()
        bare.frozen = False
        for chain in ("DOWNLOAD_HANDLERS", *(manager.setting for manager in _CHAINS)):
            bare.update({chain: {}, f"{chain}_BASE": {}}, _OVER_ALL)
        bare.update(dict.fromkeys(JOB_STORES), _OVER_ALL)
        own = [name for name in _ENGINE_PARTS if settings[name] != getattr(default_settings, name)]
        classes = [self.load(settings[name], name) for name in own]
        self.classes += filter(None, classes)

        def build() -> None:
            engine = load_component(bare["ENGINE"], "ENGINE")(crawler)
            verify(IEngine, engine)
            crawler.slots.slot("doctor.invalid")  # So that there is one to judge by.
            crawler.engine = engine

        crawler.settings = bare
        label = " with ".join(["the engine", *(str(settings[name]) for name in own)])
        if all(classes):
            self.attempt(label, build, is_trusted=not own)
        if crawler.engine is not None:
            for name in own:
                self._keep(reduce(_part_of, _ENGINE_PARTS[name], crawler))
        elif own:
            self.stand_ins += [_ENGINE_PARTS[name] for name in own]
            bare.update({name: getattr(default_settings, name) for name in own}, _OVER_ALL)
            self.attempt("the engine", build, is_trusted=True)
        crawler.settings = settings
        if crawler.engine is None:
            self.report(Kind.UNCHECKED, "Uses of the engine were not tried, since there is none.")


def _part_of(whole: Any, name: str) -> Any:
    return getattr(whole, name, None)  # A part of the user's need not have what ours has.


def _takes_arguments(spidercls: Any) -> bool:
    """Whether its own code is handed what ``-a`` gives."""

    return any(
        not is_ours(getattr(factory, "__module__", None))
        and len(inspect.signature(factory).parameters) > 1
        for factory in (spidercls.__init__, spidercls.from_crawler)
    )
