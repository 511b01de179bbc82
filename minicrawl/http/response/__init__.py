"""What a server answered."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urljoin

from minicrawl._components.loading import load_object, qualified_name
from minicrawl.exceptions import NotSupported
from minicrawl.http.headers import Headers
from minicrawl.http.request import Callback, Request, requests_alike
from minicrawl.link import Link
from minicrawl.urls import INVALID_LINK, LinkResolver

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address

__all__ = ["Response", "get_base_url", "response_from_dict"]

logger = logging.getLogger(__name__)

ResponseT = TypeVar("ResponseT", bound="Response")


class Response:
    """An HTTP response. ``url`` and ``body`` change only through ``replace``."""

    #: The constructor's arguments, which are attributes too. Subclasses add their own.
    attributes: tuple[str, ...] = (
        "url",
        "status",
        "headers",
        "body",
        "flags",
        "request",
        "certificate",
        "ip_address",
        "protocol",
    )

    _resolver: LinkResolver | None = None

    def __init__(
        self,
        url: str,
        status: int = 200,
        headers: Any = None,
        body: bytes | str | None = b"",
        flags: list[str] | None = None,
        request: Request | None = None,
        certificate: Any = None,
        ip_address: IPv4Address | IPv6Address | None = None,
        protocol: str | None = None,
    ) -> None:
        self._headers = headers.copy() if isinstance(headers, Headers) else Headers(headers)
        self.status = int(status)
        self._set_url(url)
        self._set_body(body)
        self.flags = list(flags) if flags else []
        self.request = request
        self.certificate = certificate
        self.ip_address = ip_address
        self.protocol = protocol

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"A response's URL must be a str, not {type(url).__name__}")
        self._url = url

    def _set_body(self, body: bytes | str | None) -> None:
        if body is not None and not isinstance(body, bytes):
            raise TypeError(
                f"A response's body must be bytes, not {type(body).__name__}. "
                "For a str, use TextResponse or HtmlResponse and give an encoding."
            )
        self._body = body or b""

    @property
    def url(self) -> str:
        return self._url

    @property
    def body(self) -> bytes:
        return self._body

    @property
    def headers(self) -> Headers:
        return self._headers

    @headers.setter
    def headers(self, value: Any) -> None:
        self._headers = value if isinstance(value, Headers) else Headers(value)

    @property
    def meta(self) -> dict[str, Any]:
        if self.request is None:
            raise AttributeError("This response has no meta, because it belongs to no request")
        return self.request.meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        if self.request is None:
            raise AttributeError("This response has no cb_kwargs, because it belongs to no request")
        return self.request.cb_kwargs

    def __repr__(self) -> str:
        return f"<{self.status} {self.url}>"

    def copy(self: ResponseT) -> ResponseT:
        return self.replace()

    def replace(self: ResponseT, *args: Any, cls: Any = None, **kwargs: Any) -> ResponseT:
        """A new response like this one, apart from the arguments given."""
        for name in self.attributes:
            if name not in kwargs:
                kwargs[name] = getattr(self, name)
        response: ResponseT = (cls or type(self))(*args, **kwargs)
        return response

    def to_dict(self) -> dict[str, Any]:
        """The response as a dict, without its request and its certificate."""
        kept = (name for name in self.attributes if name not in ("request", "certificate"))
        data = {name: getattr(self, name) for name in kept}
        data["headers"] = self.headers.to_lists()
        if type(self) is not Response:
            data["_class"] = qualified_name(type(self))
        return data

    @classmethod
    def from_dict(cls: type[ResponseT], d: dict[str, Any]) -> ResponseT:
        return cls(**{name: d[name] for name in cls.attributes if name in d})

    @property
    def text(self) -> str:
        raise AttributeError(_NOT_TEXT)

    def css(self, *args: Any, **kwargs: Any) -> Any:
        raise NotSupported(_NOT_TEXT)

    def xpath(self, *args: Any, **kwargs: Any) -> Any:
        raise NotSupported(_NOT_TEXT)

    def jmespath(self, *args: Any, **kwargs: Any) -> Any:
        raise NotSupported(_NOT_TEXT)

    def markdown(self) -> str:
        raise NotSupported(_NOT_TEXT)

    def structured_data(self) -> dict[str, Any]:
        raise NotSupported(_NOT_TEXT)

    @property
    def base_url(self) -> str:
        """What relative links are resolved against."""
        return self.url

    def _link_encoding(self) -> str:
        return "utf-8"

    @property
    def link_resolver(self) -> LinkResolver:
        """Resolves this page's links as a browser does."""
        if self._resolver is None:
            self._resolver = self._new_resolver(self._link_encoding())
        return self._resolver

    def _new_resolver(self, encoding: str) -> LinkResolver:
        return LinkResolver(self.base_url, encoding, is_local=self.url.startswith("file:"))

    def urljoin(self, url: str) -> str:
        """Make a URL absolute, and leave its characters as they are."""
        return urljoin(self.base_url, url)

    def _address_of(self, link: Any) -> str:
        if isinstance(link, Link):
            return link.url
        if link is None:
            raise ValueError("The link to follow is None. Check that the selector found one.")
        if not isinstance(link, str):
            raise TypeError(f"The link to follow must be a str, not {type(link).__name__}")
        return link

    def follow(
        self,
        url: Any,
        callback: Callback | None = None,
        method: str = "GET",
        headers: Any = None,
        body: bytes | str | None = None,
        cookies: Any = None,
        meta: dict[str, Any] | None = None,
        encoding: str | None = None,
        priority: int = 0,
        dont_filter: bool = False,
        errback: Callback | None = None,
        cb_kwargs: dict[str, Any] | None = None,
        flags: list[str] | None = None,
    ) -> Request:
        """A request for a link of this page.

        A link that cannot be followed gives a request for ``about:invalid``, which the crawl
        drops: an exception here would end the caller's loop, and lose the links after it.
        """
        address = self._address_of(url)
        resolver = self._new_resolver(encoding) if encoding else self.link_resolver
        if (target := _target(resolver, address)) is None:
            target = f"{INVALID_LINK}#{quote(address[:200], '/:@', errors='replace')}"
            dont_filter = True  # They all have one fingerprint, but each is to be counted.
        return Request(
            target, callback, method, headers, body, cookies, meta,
            encoding or self._link_encoding(), priority, dont_filter, errback, flags, cb_kwargs,
        )  # fmt: skip

    def follow_all(
        self,
        urls: Iterable[Any],
        callback: Callback | None = None,
        method: str = "GET",
        headers: Any = None,
        body: bytes | str | None = None,
        cookies: Any = None,
        meta: dict[str, Any] | None = None,
        encoding: str | None = None,
        priority: int = 0,
        dont_filter: bool = False,
        errback: Callback | None = None,
        cb_kwargs: dict[str, Any] | None = None,
        flags: list[str] | None = None,
    ) -> Iterator[Request]:
        """A request for each link. Links that cannot be followed are left out."""
        if isinstance(urls, str) or not hasattr(urls, "__iter__"):
            raise TypeError("follow_all() takes an iterable of links. For one link, use follow().")
        resolver = self._new_resolver(encoding) if encoding else self.link_resolver
        targets = self._targets(urls, resolver)
        if type(self).follow is not Response.follow:
            return (
                self.follow(
                    target, callback=callback, method=method, headers=headers, body=body,
                    cookies=cookies, meta=meta, encoding=encoding, priority=priority,
                    dont_filter=dont_filter, errback=errback, cb_kwargs=cb_kwargs, flags=flags,
                )
                for target in targets
            )  # fmt: skip
        charset = encoding or self._link_encoding()
        if all(each is None for each in (headers, cookies, meta, flags, cb_kwargs)):
            return requests_alike(
                targets, callback=callback, method=method, body=body, encoding=charset,
                priority=priority, dont_filter=dont_filter, errback=errback,
            )  # fmt: skip
        return (
            Request(
                target, callback, method, headers, body, cookies, meta,
                charset, priority, dont_filter, errback, flags, cb_kwargs,
            )
            for target in targets
        )  # fmt: skip

    def _targets(self, links: Iterable[Any], resolver: LinkResolver) -> Iterator[str]:
        for link in links:
            address = link if type(link) is str else self._address_of(link)
            try:
                url = resolver.resolve(address)
            except ValueError:
                url = ""
            if url.startswith(("https://", "http://")):
                yield url
            elif target := _target(resolver, address):
                yield target


def get_base_url(response: Response) -> str:
    return response.base_url


def response_from_dict(d: dict[str, Any]) -> Response:
    """The reverse of ``Response.to_dict``."""
    cls = load_object(d.get("_class", Response))
    if not (isinstance(cls, type) and issubclass(cls, Response)):
        raise TypeError(f"{d['_class']!r} is not a kind of Response")
    return cls.from_dict(d)


_NOT_TEXT = "This response is not text. Its bytes are in response.body."


def _target(resolver: LinkResolver, address: str) -> str | None:
    try:
        return resolver.target(address)
    except ValueError as error:
        logger.debug("Not following a link: %s", error)
        return None
