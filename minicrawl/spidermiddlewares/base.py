"""A base for spider middlewares that look at one request or item at a time."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from inspect import isasyncgenfunction
from typing import TYPE_CHECKING, Any, Self

from minicrawl._log.omissions import request_filtered
from minicrawl.http import Request

if TYPE_CHECKING:
    from minicrawl.http import Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["BaseSpiderMiddleware"]

RequestStep = Callable[[Request], "Request | None"]

_TWINS = [
    ("process_spider_output", "process_spider_output_async"),
    ("process_start_requests", "process_start"),
]


def keep(request: Request) -> Request:
    return request


class BaseSpiderMiddleware:
    """Override ``get_processed_request`` or ``get_processed_item``; return None to drop one."""

    _sees_requests = _sees_items = False

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        base = BaseSpiderMiddleware
        cls._sees_requests = cls.get_processed_request is not base.get_processed_request
        cls._sees_items = cls.get_processed_item is not base.get_processed_item
        # When one of two twins is overridden, the inherited one must not go round it.
        for twins in _TWINS:
            inherited = [name for name in twins if getattr(cls, name) is getattr(base, name)]
            if len(inherited) == 1 and not isasyncgenfunction(getattr(cls, twins[0])):
                setattr(cls, inherited[0], None)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        """The response is None for the spider's start."""
        return self._step_for(response)(request)

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        return item

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterator[Any]:
        self._begin(response)
        step = None
        for each in result:
            if isinstance(each, Request):
                step = step or self._chosen_step(response)
                each = step(each)
            elif self._sees_items:
                each = self.get_processed_item(each, response)
            if each is not None:
                yield each

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterable[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        self._begin(response)
        step = None
        async for each in result:
            if isinstance(each, Request):
                step = step or self._chosen_step(response)
                each = step(each)
            elif self._sees_items:
                each = self.get_processed_item(each, response)
            if each is not None:
                yield each

    def process_start_requests(
        self, start_requests: Iterable[Any] = (), spider: Spider | None = None, *, start: Any = None
    ) -> Iterator[Any]:
        given = start_requests if start is None else start  # Its name in Scrapy 2.13.
        yield from BaseSpiderMiddleware.process_spider_output(self, None, given)

    async def process_start(self, start: AsyncIterable[Any]) -> AsyncIterator[Any]:
        async for each in BaseSpiderMiddleware.process_spider_output_async(self, None, start):
            yield each

    def _chosen_step(self, response: Response | None) -> RequestStep:
        if self._sees_requests:
            return lambda request: self.get_processed_request(request, response)
        return self._step_for(response)

    def _begin(self, response: Response | None) -> None:
        """Called before a response's callback yields anything."""

    def _step_for(self, response: Response | None) -> RequestStep:
        """What to do to each request from one response, with what they share worked out once."""
        return keep

    def _note_drop(
        self, stat: str, cause: str, request: Request, response: Response | None
    ) -> None:
        if hasattr(self, "crawler"):
            self.crawler.stats.inc_value(stat)
            self.crawler.failures.dropped(cause, request.url[:200])
            if self.crawler.signals.has_receivers(request_filtered):
                self.crawler.signals.send_catch_log(request_filtered, request=request)
            if self.crawler.listener is not None:
                self.crawler.listener.filtered(self, request, response)
