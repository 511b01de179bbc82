"""The offsite filter as a spider middleware, which is where older projects subclass it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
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
        for each in result:
            try:
                if isinstance(each, Request):
                    self.process_request(each, spider)
            except IgnoreRequest:
                continue
            yield each
