"""Follows a crawl's signals, and writes the report when it ends."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter

from minicrawl import signals
from minicrawl._async.blocking import LOCAL, in_thread
from minicrawl._async.coroutines import returns_deferred
from minicrawl._async.disk import can_write, replace_file
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.report.fields import ItemKind
from minicrawl.extensions.report.page import render
from minicrawl.extensions.report.traffic import Download, Traffic
from minicrawl.urls import host_of

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger(__name__)

MAX_ITEM_KINDS = 20
MAX_FINDINGS_LOGGED = 5


def watch_downloads(crawler: ICrawler, note: Callable[[Download], object]) -> None:
    answered: set[Request] = set()

    def downloaded(response: Response, request: Request) -> None:
        answered.add(request)
        latency = request.meta.get("download_latency")
        note((host_of(request.url), response.status, len(response.body), latency))

    def left(request: Request) -> None:
        if request not in answered:
            note((host_of(request.url), None, 0, None))
        answered.discard(request)

    def received(response: Response) -> None:
        if "cached" in response.flags:
            note((host_of(response.url), response.status, len(response.body), None))

    crawler.signals.connect(downloaded, signals.response_downloaded)
    crawler.signals.connect(left, signals.request_left_downloader)
    crawler.signals.connect(received, signals.response_received)


class Reporter:
    run_in_workers = True
    signal = "report/download"  # how a worker's downloads arrive

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self.path = _checked_path(crawler)
        self.traffic = Traffic(crawler.clock.seconds)
        self.kinds: dict[str, ItemKind] = {}
        watch_downloads(crawler, self.traffic.add_download)
        crawler.signals.connect(lambda news: self.traffic.add_download(news), self.signal)
        crawler.signals.connect(self.traffic.start, signals.spider_opened)
        crawler.signals.connect(self._item_scraped, signals.item_scraped)
        crawler.signals.connect(self._write, signals.engine_stopped)

    def _item_scraped(self, item: Any, response: Any) -> None:
        self.traffic.add_item()
        request = getattr(response, "request", None)
        name = _kind_name(item, request)
        if name not in self.kinds and len(self.kinds) >= MAX_ITEM_KINDS:
            name = "other items"
        kind = self.kinds.get(name) or self.kinds.setdefault(name, ItemKind(name))
        if isinstance(item, dict):
            fields = item
        elif ItemAdapter.is_item(item):
            adapter = ItemAdapter(item)
            fields = {name: adapter.get(name) for name in adapter.field_names()}
        else:
            fields = {"value": item}
        url = getattr(response, "url", "") or getattr(request, "url", "")
        earlier_urls = request.meta.get("redirect_urls") if request else None
        kind.add(fields, url, earlier_urls[0] if earlier_urls else None)

    @returns_deferred
    async def _write(self) -> None:
        crawler = self._crawler
        if crawler.failures.close_reason == "startup_failed":
            return  # An earlier report is worth more than an empty one.
        self.traffic.stop()
        try:
            findings = await in_thread(LOCAL, self._save)
        except OSError as error:
            crawler.failures.record("export", error, where="the report")
            return
        lines = [f"The report is in {self.path}", *findings[:MAX_FINDINGS_LOGGED]]
        logger.info("%s", "\n  ".join(lines), extra={"spider": crawler.spider})

    def _save(self) -> list[str]:
        kinds = list(self.kinds.values())
        page = render(self._crawler, self.traffic, kinds)
        replace_file(self.path.resolve(), page.encode(errors="backslashreplace"))
        return [text for kind in kinds for text in kind.findings.values()]


def _kind_name(item: Any, request: Request | None) -> str:
    """Dicts have no class to tell them apart, so their callback does."""
    if type(item) is not dict:
        return type(item).__name__
    if request is None:
        return "Items from start"
    callback = getattr(request.callback, "__name__", "parse")
    if callback.startswith("_") and "rule" in request.meta:
        return f"Items from rules[{request.meta['rule']}]"
    return f"Items from {callback.lstrip('_')}"


def _checked_path(crawler: ICrawler) -> Path:
    """A wrong path should fail before the crawl, not after it."""
    settings = crawler.settings
    path = Path(str(settings["REPORT_FILE"]).replace("%(name)s", crawler.spider.name)).expanduser()
    folder = next(each for each in path.resolve().parents or [path] if each.exists())
    others = [*settings.getdict("FEEDS"), settings["LOG_FILE"]]
    if path.exists() and not path.is_file():
        problem = "it is not a file"
    elif not can_write(path):
        problem = f"{folder} is not a folder that can be written to"
    elif path.resolve() in [Path(str(other)).resolve() for other in others if other]:
        problem = "a feed or the log goes there"
    else:
        return path
    raise ConfigurationError(
        f"Cannot write the report to {path}: {problem}. Give --report or REPORT_FILE another path."
    )
