"""What the processes of a crawl have in common, and which components run only in the parent."""

from __future__ import annotations

import io
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from twisted.internet.defer import Deferred, succeed

from minicrawl import signals
from minicrawl._components.loading import load_component
from minicrawl._workers.parcels import Packer, unpack
from minicrawl.downloadermiddlewares.cookies import Change, CookiesMiddleware
from minicrawl.downloadermiddlewares.robotstxt import Answer, RobotsTxtMiddleware, lifetime_of
from minicrawl.extensions.closespider import CloseSpider
from minicrawl.middleware import in_priority_order
from minicrawl.pipelines import ItemPipelineManager

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

logger = logging.getLogger("minicrawl.workers")

MAX_ROBOTS_BYTES = 32 * 1024 * 1024


class Orders(NamedTuple):
    """What a new worker is told first."""

    crawl_number: int
    log_level: int
    pipelines: int  # how many of ITEM_PIPELINES it runs
    counts_pages: bool
    state: bytes | None


class Sharing:
    """The parent's side. It is built once the parent's own components are open."""

    def __init__(self, crawler: ICrawler, crawl_number: int, tell_all: Callable[..., None]) -> None:
        self._crawler, self._crawl_number, self._tell_all = crawler, crawl_number, tell_all
        self.packer = Packer(crawler, crawl_number)
        self._pipelines, self.own_pipelines = _split_pipelines(crawler)
        self._limits = crawler.get_extension(CloseSpider)
        self._attributes = dict(vars(crawler.spider))
        self._new_attributes: dict[str, bytes] = {}
        self._jars = crawler.get_downloader_middleware(CookiesMiddleware)
        if self._jars is not None:
            self._jars.listeners.append(lambda change: tell_all("cookie", self.packer.pack(change)))
        self._robots_files: dict[str, tuple[float, Answer] | list[Deferred[Answer]]] = {}
        self._robots_bytes = 0
        if robots := crawler.get_downloader_middleware(RobotsTxtMiddleware):
            self._fetch_robots, robots.fetch = robots.fetch, self._robots_file

    def brief(self, channel: Channel) -> None:
        state = getattr(self._crawler.spider, "state", None)
        orders = Orders(
            self._crawl_number,
            logging.root.level,
            self._pipelines,
            self._limits is not None,
            self.packer.pack(state) if self._crawler.settings["JOBDIR"] else None,
        )
        channel.handle(self.on_cookie, self.on_robots, self.on_count)
        channel.tell("open", orders)

    def update(self, channel: Channel) -> None:
        """For a worker that has just become ready."""
        channel.tell("attributes", self._new_attributes)
        for change in self._jars.changes() if self._jars else ():
            channel.tell("cookie", self.packer.pack(change))

    def pass_on_attributes(self) -> None:
        """The spider's start runs in the parent, and often sets what its callbacks read."""
        known, new = self._attributes, {}
        for name, value in vars(self._crawler.spider).items():
            if name not in known or known[name] is not value:
                known[name] = value
                if (parcel := self.packer.pack(value)) is not None:
                    new[name] = parcel
        if new:
            self._new_attributes |= new
            self._tell_all("attributes", new)

    def on_cookie(self, parcel: bytes) -> None:
        # It goes back to its sender too, so that all agree when two set one cookie at once.
        if self._jars is not None:
            self._jars.apply(unpack(parcel))

    def on_count(self, kind: str) -> None:
        if self._limits is not None:
            self._limits.count(kind)

    def on_robots(self, url: str, request: bytes) -> Deferred[Answer]:
        return self._robots_file(url, unpack(request))

    def _robots_file(self, url: str, request: Request) -> Deferred[Answer]:
        known = self._robots_files.get(url)
        if isinstance(known, tuple) and known[0] > self._crawler.clock.seconds():
            return succeed(known[1])
        answer: Deferred[Answer] = Deferred()
        if isinstance(known, list):
            known.append(answer)
        else:
            self._forget_robots_file(url)
            waiters = self._robots_files[url] = [answer]
            self._fetch_robots(url, request).addCallback(self._keep_robots_file, url, waiters)
        return answer

    def _keep_robots_file(self, answer: Answer, url: str, waiters: list[Deferred[Answer]]) -> None:
        while self._robots_bytes > MAX_ROBOTS_BYTES:
            self._forget_robots_file(next(iter(self._robots_files)))
        self._robots_files[url] = (self._crawler.clock.seconds() + lifetime_of(answer), answer)
        self._robots_bytes += _weight(answer)
        for waiter in waiters:
            waiter.callback(answer)

    def _forget_robots_file(self, url: str) -> None:
        if isinstance(known := self._robots_files.pop(url, None), tuple):
            self._robots_bytes -= _weight(known[1])


def _weight(answer: Answer) -> int:
    return 500 + len(answer[1])


def _split_pipelines(crawler: ICrawler) -> tuple[int, Callable[[Any], Any] | None]:
    """How many of ITEM_PIPELINES the workers run, and what takes an item through the rest."""
    scraper, keys = crawler.engine.scraper, _keys(crawler.settings, "ITEM_PIPELINES")
    if type(scraper.itemproc) is not ItemPipelineManager or scraper.quota is not None:
        return 0, scraper.process_item
    pipelines = scraper.itemproc.middlewares
    first = next((n for n, pipeline in enumerate(pipelines) if _runs_once(pipeline)), None)
    if first is None:
        return len(keys), None
    classes = [load_component(key, "ITEM_PIPELINES") for key in keys]
    if type(pipelines[first]) not in classes:
        return 0, scraper.process_item
    rest = ItemPipelineManager(*pipelines[first:], crawler=crawler)
    return classes.index(type(pipelines[first])), rest.process_item


def _runs_once(pipeline: object) -> bool:
    if (mark := getattr(pipeline, "run_once", None)) is not None:
        return bool(mark)
    for value in getattr(pipeline, "__dict__", {}).values():
        if isinstance(value, io.IOBase) and not value.closed and value.writable():
            logger.info("%s writes a file, so it runs in the parent", type(pipeline).__name__)
            return True
    return False


def _keys(settings: BaseSettings, setting: str) -> list[Any]:
    return in_priority_order(settings.get_component_priority_dict_with_base(setting), setting)


# A worker's side


def trim_settings(settings: BaseSettings, orders: Orders) -> None:
    """Leave out what only the parent runs."""
    extensions = _keys(settings, "EXTENSIONS")
    kept = {
        "ITEM_PIPELINES": _keys(settings, "ITEM_PIPELINES")[: orders.pipelines],
        "EXTENSIONS": [
            key
            for key in extensions
            if not getattr(load_component(key, "EXTENSIONS"), "run_once", False)
        ],
    }
    changes: dict[str, Any] = {"CLOSESPIDER_ITEMCOUNT": 0, "ITEM_PROCESSOR": ItemPipelineManager}
    for setting, keys in kept.items():
        changes |= {setting: {key: n for n, key in enumerate(keys)}, f"{setting}_BASE": {}}
    for name, value in changes.items():
        settings.attributes.pop(name, None)
        settings.set(name, value)


class Following:
    def __init__(self, crawler: ICrawler, channel: Channel, packer: Packer, orders: Orders) -> None:
        self._spider, self._channel, self._packer = crawler.spider, channel, packer
        self._jars = crawler.get_downloader_middleware(CookiesMiddleware)
        if self._jars is not None:
            self._jars.listeners.append(self._tell_cookie)
        if robots := crawler.get_downloader_middleware(RobotsTxtMiddleware):
            robots.fetch = lambda url, request: channel.ask("robots", url, packer.pack(request))
        if orders.counts_pages:
            connect = crawler.signals.connect
            connect(lambda: channel.tell("count", "pagecount"), signals.response_received)
            connect(lambda: channel.tell("count", "errorcount"), signals.spider_error)
        if (state := orders.state) is not None:
            self.on_attributes({"state": state})
            crawler.signals.connect(lambda: self._check_state(state), signals.spider_closed)
        channel.handle(self.on_attributes, self.on_cookie)

    def on_attributes(self, parcels: dict[str, bytes]) -> None:
        vars(self._spider).update({name: unpack(parcel) for name, parcel in parcels.items()})

    def on_cookie(self, parcel: bytes | None) -> None:
        if self._jars is not None and parcel is not None:
            self._jars.apply(unpack(parcel), source=self._tell_cookie)

    def _tell_cookie(self, change: Change) -> None:
        if (parcel := self._packer.pack(change)) is not None:
            self._channel.tell("cookie", parcel)

    def _check_state(self, given: bytes) -> None:
        if getattr(self._spider, "state", None) != unpack(given):
            logger.warning(
                "A worker changed spider.state, but the job keeps only the parent's. "
                "Count with stats, or run this spider without workers."
            )
