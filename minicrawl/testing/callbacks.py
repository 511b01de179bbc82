"""One callback, with no crawl around it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import consume, is_async, is_pending, to_deferred
from minicrawl._run import background
from minicrawl._run.embedding import Run, layered_settings
from minicrawl.exceptions import InvalidOutput
from minicrawl.http import Request, Response
from minicrawl.settings import Settings
from minicrawl.spiders import Spider
from minicrawl.spiders._output import as_stream, is_item

SpiderT = TypeVar("SpiderT", bound=Spider)


@dataclass
class Output:
    """What a callback gave."""

    items: list[Any] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)

    @property
    def urls(self) -> list[str]:
        return [request.url for request in self.requests]


def make_spider(
    spider: type[SpiderT], /, settings: Mapping[str, Any] | None = None, **arguments: Any
) -> SpiderT:
    """A spider that has its ``crawler`` and ``settings``, as in a crawl."""
    crawler = Run(spider, layered_settings(settings)).crawler
    made = crawler.spider = spider.from_crawler(crawler, **arguments)
    return made


def run_callback(callback: Callable[..., Any], response: Response, /, **cb_kwargs: Any) -> Output:
    """Call a plain or async callback to its end. What it raises is raised."""
    given = response.request.cb_kwargs if response.request else {}
    result = callback(response, **{**given, **cb_kwargs})
    output = Output()

    def take(each: Any) -> None:
        if isinstance(each, Request):
            output.requests.append(each)
        elif is_item(each):
            output.items.append(each)
        elif each is not None:
            raise InvalidOutput(f"A callback must give requests, items or None, not {each!r}.")

    def read_async() -> Deferred[None]:
        return to_deferred(result).addCallback(as_stream).addCallback(consume, take)

    if is_pending(result) or is_async(result):
        spider = getattr(callback, "__self__", None)
        with background.borrowed(getattr(spider, "settings", None) or Settings()):
            background.submit(read_async).result()
    else:
        for each in as_stream(result):  # type: ignore[union-attr]
            take(each)
    return output
