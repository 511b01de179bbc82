"""The offsite filter as a spider middleware, which is where older projects subclass it."""

from __future__ import annotations

from minicrawl.downloadermiddlewares import offsite
from minicrawl.exceptions import IgnoreRequest
from minicrawl.http import Request, Response
from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware
from minicrawl.spiders import Spider

__all__ = ["OffsiteMiddleware"]


class OffsiteMiddleware(offsite.OffsiteMiddleware, BaseSpiderMiddleware):
    def request_scheduled(self, request: Request, spider: Spider) -> None:
        """Start requests and redirects pass: only what a callback gives is checked."""

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        try:
            if response is not None:
                self.process_request(request)
        except IgnoreRequest:
            return None
        return request
