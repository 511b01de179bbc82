"""Takes proxies from the environment or the system, and keeps credentials with their proxy."""

from __future__ import annotations

import sys
import urllib.request
from contextlib import suppress
from functools import cached_property, lru_cache
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote
from zlib import crc32

from minicrawl._transport.routes import socks_login
from minicrawl.downloadermiddlewares.httpauth import basic_credentials
from minicrawl.downloadermiddlewares.origins import origin_of
from minicrawl.exceptions import ConfigurationError, InvalidRequestError, NotConfigured
from minicrawl.http.rawheaders import has_header
from minicrawl.urls import ascii_domain

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["HttpProxyMiddleware"]

_HEADER = b"Proxy-Authorization"


@lru_cache(maxsize=1024)
def split_proxy(url: str) -> tuple[str, tuple[str, str] | None]:
    """A proxy's address, with a scheme and nothing secret; and its user and password, if any."""
    scheme, separator, rest = url.strip().partition("://")
    if not separator:
        scheme, rest = "http", scheme
    userinfo, _, location = rest.rpartition("@")
    user, _, password = userinfo.partition(":")
    address = f"{scheme.lower()}://{location.partition('/')[0]}"
    user, password = (unquote(part, errors="surrogateescape") for part in (user, password))
    return address, (user, password) if userinfo else None


class HttpProxyMiddleware:
    def __init__(self, auth_encoding: str | None = "latin-1") -> None:
        self.auth_encoding = auth_encoding or "latin-1"
        self._environment = urllib.request.getproxies_environment()
        self._asks_system = not self._environment
        self._no_proxy = self._environment.pop("no", "")
        self._system_exempts = lru_cache(maxsize=4096)(urllib.request.proxy_bypass)

    @cached_property
    def proxies(self) -> dict[str, str]:
        """By scheme: the environment's, or else those in the settings of Windows or macOS."""
        return urllib.request.getproxies() if self._asks_system else self._environment

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        if not crawler.settings.getbool("HTTPPROXY_ENABLED"):
            raise NotConfigured
        middleware = cls(crawler.settings["HTTPPROXY_AUTH_ENCODING"])
        # Asking macOS for its settings can crash a process that was forked.
        if sys.platform == "darwin" and crawler.is_worker:
            middleware._asks_system = False
        elif sys.platform == "darwin" and str(crawler.settings["WORKERS"]).strip() != "1":
            middleware._refuse_system_proxy()
        return middleware

    def _refuse_system_proxy(self) -> None:
        if self._asks_system and not self.proxies.keys().isdisjoint(("http", "https")):
            raise ConfigurationError(
                "Workers cannot read the proxy in the settings of macOS. Name it in the "
                "environment, as http_proxy and https_proxy, or set no_proxy='*' to go direct."
            )

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        meta, headers = request.meta, request.headers
        # A redirect may have changed the scheme or the host, so the environment is asked again.
        if "_scheme_proxy" in meta and meta.pop("_scheme_proxy") == meta.get("proxy"):
            del meta["proxy"]
        proxy = meta.get("proxy")
        if self.proxies and "proxy" not in meta and (proxy := self._default_proxy(request.url)):
            meta["_scheme_proxy"] = split_proxy(proxy)[0]
        if not proxy:
            if has_header(headers, _HEADER):
                del headers[_HEADER]
            return
        if not isinstance(proxy, str):
            raise InvalidRequestError(f"meta['proxy'] must be a URL, not a {type(proxy).__name__}.")
        address, credentials = split_proxy(proxy)
        meta["proxy"] = address
        owner, checksum = meta.pop("_auth_proxy", address), meta.pop("_auth_checksum", None)
        if credentials and address.startswith("socks"):
            user, password = (part.encode(errors="surrogateescape") for part in credentials)
            headers[_HEADER] = socks_login(user, password)
        elif credentials:
            headers[_HEADER] = basic_credentials(*credentials, self.auth_encoding)
        elif owner != address and checksum in (None, crc32(headers.get(_HEADER) or b"")):
            headers.pop(_HEADER, None)
        if header := headers.get(_HEADER):
            meta["_auth_proxy"], meta["_auth_checksum"] = address, crc32(header)

    def _default_proxy(self, url: str) -> str | None:
        scheme, host, port = origin_of(url)
        if scheme not in ("http", "https") or _is_exempt(host, port, self._no_proxy):
            return None
        if self._asks_system and self._system_exempts(host):
            return None
        return self.proxies.get(scheme) or self.proxies.get("all")


@lru_cache(maxsize=1024)
def _is_exempt(host: str, port: int | None, no_proxy: str) -> bool:
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.removesuffix(f":{port}") if "::" not in entry or "]" in entry else entry
        name = ascii_domain(name.lstrip("*").strip(".[]"))
        if entry == "*" or f".{host}".endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(name, strict=False):
                return True
    return False
