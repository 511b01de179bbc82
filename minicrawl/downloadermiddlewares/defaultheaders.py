"""Adds ``DEFAULT_REQUEST_HEADERS`` to requests that lack them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from minicrawl.downloadermiddlewares.origins import SECRET_HEADERS, stayed_home
from minicrawl.http import Headers

if TYPE_CHECKING:
    from typing_extensions import Self

    from minicrawl.crawler import Crawler
    from minicrawl.http import Request
    from minicrawl.spiders import Spider

__all__ = ["DefaultHeadersMiddleware"]


class DefaultHeadersMiddleware:
    def __init__(self, headers: Iterable[tuple[Any, Any]]) -> None:
        self._headers = [(name, value) for name, value in headers if value is not None]
        self._public_headers = [
            pair
            for pair in self._headers
            if not any(secret in Headers([pair]) for secret in SECRET_HEADERS)
        ]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS").items())

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        headers = request.headers
        for name, value in self._headers if stayed_home(request) else self._public_headers:
            headers.setdefault(name, value)
