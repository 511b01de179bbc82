"""Adds ``DEFAULT_REQUEST_HEADERS`` to requests that lack them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from minicrawl.downloadermiddlewares.origins import SECRET_HEADERS, stayed_home
from minicrawl.http import Headers
from minicrawl.http.rawheaders import set_if_missing

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["DefaultHeadersMiddleware"]


class DefaultHeadersMiddleware:
    def __init__(self, headers: Iterable[tuple[Any, Any]]) -> None:
        self._lists = Headers([pair for pair in headers if pair[1] is not None]).to_lists()
        names = {name.title() for name in self._lists}
        self._is_plain = names == set(self._lists) and names.isdisjoint(SECRET_HEADERS)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS").items())

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        headers = request.headers
        if self._is_plain:
            for name, values in self._lists.items():
                set_if_missing(headers, name, [*values])
            return
        for name, values in self._lists.items():
            if name.title() not in SECRET_HEADERS or stayed_home(request):
                headers.setdefault(name, values)
