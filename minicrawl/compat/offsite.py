"""The offsite filter as a spider middleware, which is where older projects subclass it."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any

from minicrawl.downloadermiddlewares import offsite
from minicrawl.exceptions import IgnoreRequest
from minicrawl.http import Request, Response
from minicrawl.spiders import Spider

__all__ = ["OffsiteMiddleware"]


class OffsiteMiddleware(offsite.OffsiteMiddleware):
    def request_scheduled(self, request: Request, spider: Spider) -> None:
        """Start requests and redirects pass: only what a callback gives is checked."""

    def process_spider_output(
        self, response: Response, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterator[Any]:
        return (each for each in result if self._passes(each, spider))

    async def process_spider_output_async(
        self, response: Response, result: AsyncIterable[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        async for each in result:
            if self._passes(each, spider):
                yield each

    def _passes(self, output: Any, spider: Spider | None) -> bool:
        try:
            if isinstance(output, Request):
                self.process_request(output, spider)
        except IgnoreRequest:
            return False
        return True
