"""Twenty bytes that are the same for requests that fetch the same thing.

Users store fingerprints, so the bytes must never change: they equal Scrapy's.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha1
from json.encoder import encode_basestring_ascii as quoted
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from minicrawl.http._rendering import default_wish, route_of, wish_of
from minicrawl.urls import CACHE_SIZE, LONGEST_CACHED, canonical_url

if TYPE_CHECKING:
    from minicrawl.http import Request

__all__ = ["RequestFingerprinter", "RequestFingerprinterProtocol", "fingerprint"]

FingerprinterT = TypeVar("FingerprinterT", bound="RequestFingerprinter")


def fingerprint(
    request: Request,
    *,
    include_headers: Iterable[str | bytes] | None = None,
    keep_fragments: bool = False,
) -> bytes:
    """A hash of the method, the canonical URL, the body and any headers that are named."""
    url = request._url
    if request._meta and request._meta.get("verbatim_url"):
        pass
    elif include_headers or keep_fragments or request._body or len(url) > LONGEST_CACHED:
        url = canonical_url(url, keep_fragments)
    else:
        return _without_body(request.method, url.partition("#")[0] if "#" in url else url)
    names = {request.headers.normkey(name).lower() for name in include_headers or ()}
    headers = {
        name.hex(): [value.hex() for value in request.headers.getlist(name)]
        for name in sorted(names)
        if name in request.headers
    }
    return _digest(request.method, url, request.body, json.dumps(headers))


@lru_cache(CACHE_SIZE)
def _without_body(method: str, url: str) -> bytes:
    return _digest(method, canonical_url(url), b"", "{}")


def _digest(method: str, url: str, body: bytes, headers: str) -> bytes:
    document = (
        f'{{"body": "{body.hex()}", "headers": {headers}, '
        f'"method": {quoted(method)}, "url": {quoted(url)}}}'
    )
    return sha1(document.encode(), usedforsecurity=False).digest()


class RequestFingerprinterProtocol(Protocol):
    def fingerprint(self, request: Request) -> bytes: ...


class RequestFingerprinter:
    """The default of ``REQUEST_FINGERPRINTER_CLASS``."""

    _default_wish: Any = None

    def __init__(self, crawler: Any = None) -> None:
        if crawler is not None:
            self._default_wish = default_wish(crawler.settings)

    @classmethod
    def from_crawler(cls: type[FingerprinterT], crawler: Any) -> FingerprinterT:
        return cls(crawler)

    def fingerprint(self, request: Request) -> bytes:
        url = request._url
        if "#" not in url and not request._body and len(url) <= LONGEST_CACHED:
            meta = request._meta
            if not (meta and "verbatim_url" in meta):  # as most links are
                return _without_body(request.method, url)
        may_have_route = "#/" in url or "#!" in url
        if may_have_route and route_of(url) and wish_of(request, self._default_wish):
            return fingerprint(request, keep_fragments=True)
        return fingerprint(request)
