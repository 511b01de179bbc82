"""From a URL and a proxy to the way that a connection takes."""

from __future__ import annotations

import re
from base64 import b64encode
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from minicrawl.exceptions import InvalidRequestError

_URL = re.compile(r"([^/?#]*//[^/?#]*)([^#]*)")
_UNSENDABLE = re.compile(r"[^!-~]+")
_HOST = re.compile(r"(?:[\w!$&'()*+,;=~-]{1,63}(?:\.|\Z))+|[0-9a-f.]*:[0-9a-f:.]+", re.ASCII)
_PORTS = {"http": 80, "https": 443}
_PROXY_PORTS = {**_PORTS, "socks5": 1080, "socks5h": 1080}

BindAddress = tuple[str, int] | None


class Proxy(NamedTuple):
    scheme: str
    host: str
    port: int
    authorization: bytes | None  # As in a Proxy-Authorization header, for SOCKS too.

    def __repr__(self) -> str:
        return f"{self.scheme}://{join_address(self.host, self.port)}"


class Route(NamedTuple):
    """Requests with equal routes may share a connection."""

    secure: bool
    host: str
    port: int
    authority: bytes
    proxy: Proxy | None
    forwarded: bool  # The proxy reads the request, where otherwise it only carries its bytes.
    verify: bool
    bind: BindAddress

    def __str__(self) -> str:
        address = join_address(self.host, self.port)
        return f"{address} through the proxy {self.proxy}" if self.proxy else address


def locate(
    url: str, proxy: Proxy | None = None, verify: bool = True, bind: BindAddress = None
) -> tuple[Route, bytes]:
    """The route to a URL, and its path and query as they go on the wire."""
    parts = _URL.match(url)
    if parts is None:
        raise InvalidRequestError("The URL has no host. Write it as http://host/path.")
    origin, path = parts.groups()
    if not (path.isascii() and path.isprintable()) or " " in path:
        path = _UNSENDABLE.sub(lambda run: quote(run[0], errors="surrogateescape"), path)
    return _route(origin, proxy, verify, bind), (path if path[:1] == "/" else "/" + path).encode()


@lru_cache(maxsize=4096)
def _route(origin: str, proxy: Proxy | None, verify: bool, bind: BindAddress) -> Route:
    scheme, host, port = _split_origin(origin, _PORTS, "URL")
    secure = scheme == "https"
    authority = join_address(host, port).removesuffix(f":{_PORTS[scheme]}").encode()
    forwarded = proxy is not None and not secure and proxy.scheme in _PORTS
    return Route(secure, host, port, authority, proxy, forwarded, verify, bind)


@lru_cache(maxsize=4096)
def parse_proxy(url: str, authorization: bytes | None = None) -> Proxy:
    """Credentials in the URL win over ``authorization``, which may be an earlier proxy's."""
    url = url if "://" in url else f"http://{url}"
    scheme, host, port = _split_origin(url, _PROXY_PORTS, "proxy")
    parts = urlsplit(url)
    if "@" in parts.path + parts.query + parts.fragment:
        raise InvalidRequestError("Percent-encode the /, ? or # in the proxy's credentials.")
    if parts.username or parts.password:
        user, password = (unquote_to_bytes(each or "") for each in (parts.username, parts.password))
        authorization = (_basic_login if scheme in _PORTS else socks_login)(user, password)
    if authorization and re.search(rb"[\r\n\0]", authorization):
        raise InvalidRequestError("The Proxy-Authorization header has a line break or a NUL.")
    return Proxy(scheme, host, port, authorization)


def socks_login(user: bytes, password: bytes) -> bytes:
    """As a header carries it to the transport. Basic has no room for a colon in the name."""
    if b":" in user:
        return b"Socks %b:%b" % (b64encode(user), b64encode(password))
    return _basic_login(user, password)


def _basic_login(user: bytes, password: bytes) -> bytes:
    return b"Basic " + b64encode(b"%b:%b" % (user, password))


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _split_origin(url: str, ports: dict[str, int], what: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        host, port = unquote(parts.hostname or ""), parts.port
    except ValueError:
        # The text is left out, since it may be part of a password.
        raise InvalidRequestError(f"The {what} has no valid host and port.") from None
    if parts.scheme not in ports:
        raise InvalidRequestError(
            f"The {what} has the scheme {parts.scheme!r}. Use one of: {', '.join(ports)}."
        )
    if not host.isascii():
        from ada_url import idna

        host = idna.encode(host).decode()
    if len(host) > 254 or not _HOST.fullmatch(host):
        raise InvalidRequestError(f"The {what} has the host {host[:100]!r}, which is not valid.")
    return parts.scheme, host, ports[parts.scheme] if port is None else port
