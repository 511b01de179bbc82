"""Whether redirects have led a request to where its credentials must not go."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minicrawl.urls import host_of, split_url

if TYPE_CHECKING:
    from minicrawl.http import Request

SECRET_HEADERS = (b"Authorization", b"Cookie")

_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> tuple[str, str, int | None]:
    parts = split_url(url)
    return parts.scheme, host_of(url), parts.port or _DEFAULT_PORTS.get(parts.scheme)


def keep_secrets_home(source: Request, redirected: Request) -> None:
    if origin_of(source.url) != origin_of(redirected.url):
        for name in (*SECRET_HEADERS, b"Host"):
            redirected.headers.pop(name, None)


def stayed_home(request: Request) -> bool:
    """Whether it is at the origin that it was first sent to, or at that host's HTTPS one."""
    if not (passed := request.meta.get("redirect_urls")):
        return True
    first, now = origin_of(passed[0]), origin_of(request.url)
    return first == now or (first, now) == (("http", now[1], 80), ("https", first[1], 443))


def stayed_safe(request: Request) -> bool:
    """Whether no redirect took it from HTTPS to HTTP, or to another port of the same host."""
    if stayed_home(request):
        return True
    first, now = origin_of(request.meta["redirect_urls"][0]), origin_of(request.url)
    return first[1] != now[1] and (first[0], now[0]) != ("https", "http")
