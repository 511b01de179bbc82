"""A crawl that stays open and sends only what it is asked for."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred

from minicrawl import signals
from minicrawl._run import background
from minicrawl._run.embedding import NO_TRACES, TRIAL_PRIORITY, add_built_in
from minicrawl.crawler import Crawler
from minicrawl.http import Request, Response
from minicrawl.settings import BaseSettings
from minicrawl.spiders import Spider
from minicrawl.urls import guess_scheme

_SETTINGS = {
    **NO_TRACES,
    "ITEM_PIPELINES": {},  # No item will come, and opening one may empty a file.
    "LOGSTATS_INTERVAL": 0,
    "STATS_DUMP": False,
}
_NOT_WANTED = ("closespider.CloseSpider", "summary.Summary")
_SAVED_PAGES = (".html", ".htm", ".xhtml", ".xml", ".json", ".txt")


def as_url(typed: str) -> str:
    """What a person typed: a URL, one without its scheme, or the path of a file."""
    path = Path(os.path.expanduser(typed))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if os.path.isfile(path):  # noqa: PTH113 (pathlib's raises for a long URL)
        return path.resolve().as_uri()
    url = guess_scheme(typed.strip())
    # A slip in a file's name must not go out as the name of a host.
    is_page = path.suffix.lower() in _SAVED_PAGES and os.path.isdir(path.parent)  # noqa: PTH112
    if "://" not in typed and (is_page or url.startswith("file:")):
        raise FileNotFoundError(f"There is no file {typed}. For a URL, begin with http://")
    return url


class Session:
    """Downloads through the middlewares, so cookies last from one fetch to the next."""

    def __init__(self, spidercls: type[Spider], settings: BaseSettings, **arguments: Any) -> None:
        self.crawler = crawler = Crawler(spidercls, settings)
        self._arguments = arguments
        crawler.settings.update(_SETTINGS, TRIAL_PRIORITY)
        for name in _NOT_WANTED:
            add_built_in(crawler.settings, "EXTENSIONS", f"minicrawl.extensions.{name}", None)

    def __enter__(self) -> Session:
        started: Future[None] = Future()
        self.crawler.start_from = _never
        self.crawler.signals.connect(lambda: started.set_result(None), signals.engine_started)
        background.start(self.crawler.settings)
        self._ended = background.submit(self.crawler.crawl, **self._arguments)
        wait([started, self._ended], return_when=FIRST_COMPLETED).done.pop().result()
        return self

    def __exit__(self, *exc_info: object) -> None:
        background.submit(self.crawler.stop)
        self._ended.result()

    def fetch(self, target: Request | str, *, redirect: bool = True, **kwargs: Any) -> Response:
        """The response, whatever its status."""
        if isinstance(target, Request):
            request = target.replace(**kwargs)  # A copy, since the middlewares write in it.
        else:
            request = Request(as_url(os.fspath(target)), **{"dont_filter": True, **kwargs})
        if not redirect:
            request.meta["dont_redirect"] = True
        response: Response = background.submit(self.crawler.engine.download, request).result()
        return response


async def _never() -> AsyncIterator[Any]:
    """A start that gives nothing and does not end, so the crawl is never idle."""
    yield await Deferred()
