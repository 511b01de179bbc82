"""HTTP basic authentication."""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote_to_bytes

from minicrawl import signals
from minicrawl.downloadermiddlewares.origins import stayed_home, stayed_safe
from minicrawl.exceptions import ConfigurationError
from minicrawl.urls import split_url, url_is_from_any_domain

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["HttpAuthMiddleware"]

ANY_DOMAIN = "*"


def basic_credentials(user: object, password: object, encoding: str = "latin-1") -> bytes:
    pair = f"{user or ''}:{password or ''}"
    try:
        return b"Basic " + b64encode(pair.encode(encoding))
    except UnicodeEncodeError:  # UTF-8 is the one other charset of RFC 7617.
        return b"Basic " + b64encode(pair.encode(errors="surrogateescape"))


def _credentials_in(url: str) -> bytes | None:
    parts = split_url(url)
    if not (parts.scheme.startswith("http") and (parts.username or parts.password)):
        return None
    return b"Basic " + b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))


class HttpAuthMiddleware:
    """Credentials come from the request's meta or URL, the spider's attributes or the settings."""

    _auth: bytes | None = None
    _domain = ANY_DOMAIN
    _configured: tuple[Any, Any, Any] = (None, None, None)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware, get = cls(), crawler.settings.get
        middleware._configured = get("HTTPAUTH_USER"), get("HTTPAUTH_PASS"), get("HTTPAUTH_DOMAIN")
        middleware._read_credentials(crawler.spider or crawler.spidercls)
        crawler.signals.connect(middleware.spider_opened, signals.spider_opened)
        return middleware

    def spider_opened(self, spider: Spider) -> None:
        self._read_credentials(spider)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        meta = request.meta
        if "http_user" in meta or "http_pass" in meta:
            auth = basic_credentials(meta.get("http_user"), meta.get("http_pass"))
            domain = meta.get("http_auth_domain") or ANY_DOMAIN
        elif "@" in request.url and (written := _credentials_in(request.url)):
            request.headers.setdefault("Authorization", written)
            return
        elif self._auth:
            auth, domain = self._auth, self._domain
        else:
            return
        if domain == ANY_DOMAIN:
            is_welcome = stayed_home(request)
        else:
            is_welcome = url_is_from_any_domain(request.url, [domain]) and stayed_safe(request)
        if is_welcome:
            request.headers.setdefault("Authorization", auth)

    def _read_credentials(self, spider: object) -> None:
        user, password, domain = self._configured
        user, password = getattr(spider, "http_user", user), getattr(spider, "http_pass", password)
        if not user and not password:
            return
        if hasattr(spider, "http_auth_domain"):
            domain = spider.http_auth_domain or ANY_DOMAIN
        if not domain:
            raise ConfigurationError(
                "Basic auth needs to know who may get the password. Set HTTPAUTH_DOMAIN, or the "
                f"spider's http_auth_domain, to a domain, or to {ANY_DOMAIN!r} for every site."
            )
        self._auth, self._domain = basic_credentials(user, password), domain
