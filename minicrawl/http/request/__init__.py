"""What to fetch, and what to do with the answer."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NoReturn, TypeVar

from minicrawl._components.loading import load_object
from minicrawl.http.headers import Headers
from minicrawl.urls import CACHE_SIZE, LONGEST_CACHED, is_fetchable, safe_url

__all__ = ["NO_CALLBACK", "Request", "request_from_dict"]

RequestT = TypeVar("RequestT", bound="Request")
Callback = Callable[..., Any]

_is_token = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A).fullmatch


def NO_CALLBACK(*args: Any, **kwargs: Any) -> NoReturn:
    """The callback of a request that a component makes for itself, and no spider will see."""
    raise RuntimeError(
        "NO_CALLBACK was called. It marks requests whose response goes to no spider: "
        "pass such a request to engine.download(), or give it a real callback."
    )


class Request:
    """An HTTP request. ``url``, ``body`` and ``encoding`` change only through ``replace``."""

    #: The constructor's arguments, which are attributes too. Subclasses add their own.
    attributes: tuple[str, ...] = (
        "url",
        "callback",
        "method",
        "headers",
        "body",
        "cookies",
        "meta",
        "encoding",
        "priority",
        "dont_filter",
        "errback",
        "flags",
        "cb_kwargs",
    )

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_body",
        "_cb_kwargs",
        "_cookies",
        "_encoding",
        "_flags",
        "_headers",
        "_meta",
        "_url",
        "callback",
        "dont_filter",
        "errback",
        "method",
        "priority",
    )

    def __init__(
        self,
        url: str,
        callback: Callback | None = None,
        method: str = "GET",
        headers: Any = None,
        body: bytes | str | None = None,
        cookies: Any = None,
        meta: dict[str, Any] | None = None,
        encoding: str = "utf-8",
        priority: int = 0,
        dont_filter: bool = False,
        errback: Callback | None = None,
        flags: list[str] | None = None,
        cb_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self._encoding = encoding
        self._meta = dict(meta) if meta else None
        self._set_url(url)
        self.method = method if method == "GET" else _checked_method(method)
        self._body = b""
        if body is not None:
            self._set_body(body)
        if not isinstance(priority, int):
            raise TypeError(f"A request's priority must be an integer, not {priority!r}")
        if callback is not None and not callable(callback):
            raise _not_callable("callback", callback)
        if errback is not None and not callable(errback):
            raise _not_callable("errback", errback)
        self.priority = priority
        self.callback = callback
        self.errback = errback
        self.dont_filter = dont_filter
        self._headers = Headers(headers, encoding) if headers else None
        self._cookies = cookies or None
        self._flags = list(flags) if flags else None
        self._cb_kwargs = dict(cb_kwargs) if cb_kwargs else None

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"A request's URL must be a str, not {type(url).__name__}")
        if self._meta and self._meta.get("verbatim_url"):
            self._url = _absolute(url.replace("\r", "%0D").replace("\n", "%0A"))
        elif len(url) <= LONGEST_CACHED:
            self._url = _checked_url(url, self._encoding)
        else:
            self._url = _checked_url.__wrapped__(url, self._encoding)

    def _set_body(self, body: bytes | str | None) -> None:
        if isinstance(body, str):
            body = body.encode(self._encoding)
        elif body is not None and not isinstance(body, bytes):
            raise TypeError(
                f"A request's body must be str or bytes, not {type(body).__name__}. "
                "Use FormRequest or JsonRequest to send data."
            )
        self._body = body or b""

    @property
    def url(self) -> str:
        return self._url

    @property
    def body(self) -> bytes:
        return self._body

    @property
    def encoding(self) -> str:
        return self._encoding

    @property
    def meta(self) -> dict[str, Any]:
        if self._meta is None:
            self._meta = {}
        return self._meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        if self._cb_kwargs is None:
            self._cb_kwargs = {}
        return self._cb_kwargs

    @property
    def headers(self) -> Headers:
        headers = self._headers
        if headers is None:
            headers = self._headers = dict.__new__(Headers)
            if self._encoding != "utf-8":
                headers.encoding = self._encoding
        return headers

    @headers.setter
    def headers(self, value: Any) -> None:
        self._headers = value if isinstance(value, Headers) else Headers(value, self._encoding)

    @property
    def cookies(self) -> Any:
        if self._cookies is None:
            self._cookies = {}
        return self._cookies

    @cookies.setter
    def cookies(self, value: Any) -> None:
        self._cookies = value

    @property
    def flags(self) -> list[str]:
        if self._flags is None:
            self._flags = []
        return self._flags

    @flags.setter
    def flags(self, value: list[str] | None) -> None:
        self._flags = value

    def __repr__(self) -> str:
        return f"<{self.method} {self.url}>"

    def copy(self: RequestT) -> RequestT:
        return self.replace()

    def replace(self: RequestT, *args: Any, cls: Any = None, **kwargs: Any) -> RequestT:
        """A new request like this one, apart from the arguments given."""
        for name in self.attributes:
            if name not in kwargs:
                kwargs[name] = getattr(self, name)
        request: RequestT = (cls or type(self))(*args, **kwargs)
        return request

    @classmethod
    def from_curl(
        cls: type[RequestT], curl_command: str, ignore_unknown_options: bool = True, **kwargs: Any
    ) -> RequestT:
        """The request that a curl command would send. Keyword arguments override its parts."""
        from minicrawl.http.curl import curl_to_request_kwargs

        return cls(**{**curl_to_request_kwargs(curl_command, ignore_unknown_options), **kwargs})

    def to_curl(self) -> str:
        from minicrawl.http.curl import request_to_curl

        return request_to_curl(self)

    def to_dict(self, *, spider: Any = None) -> dict[str, Any]:
        """The request as a dict, with callbacks as names of the spider's methods."""
        data = {name: getattr(self, name) for name in self.attributes}
        data["headers"] = self.headers.to_lists()
        for role in ("callback", "errback"):
            if callable(data[role]):
                data[role] = _method_name(spider, data[role])
        if type(self) is not Request:
            data["_class"] = f"{type(self).__module__}.{type(self).__name__}"
        return data


def requests_alike(safe_urls: Iterable[str], **arguments: Any) -> Iterator[Request]:
    """A request for each URL, with arguments that are checked once. None may be a container."""
    model = None
    for url in safe_urls:
        model = model or Request("about:blank", **arguments)
        request = object.__new__(Request)
        request._url = url
        request._body = model._body
        request._encoding = model._encoding
        request.method = model.method
        request.priority = model.priority
        request.callback = model.callback
        request.errback = model.errback
        request.dont_filter = model.dont_filter
        request._headers = request._cookies = request._flags = None
        request._meta = request._cb_kwargs = None
        yield request


def request_from_dict(d: dict[str, Any], *, spider: Any = None) -> Request:
    """The reverse of ``Request.to_dict``."""
    cls = load_object(d["_class"]) if "_class" in d else Request
    if not (isinstance(cls, type) and issubclass(cls, Request)):
        raise TypeError(f"{d['_class']!r} is not a kind of Request")
    kwargs = {name: d[name] for name in cls.attributes if name in d}
    for role in ("callback", "errback"):
        if kwargs.get(role) and spider is not None:
            kwargs[role] = getattr(spider, str(d[role]), None)
            if kwargs[role] is None:
                raise ValueError(f"The request's {role}, {d[role]!r}, is not a method of {spider}")
    return cls(**kwargs)


def _method_name(spider: Any, method: Callback) -> str:
    function = getattr(method, "__func__", None)
    if function is not None and spider is not None:

        def is_at(name: str) -> bool:
            return getattr(getattr(spider, name, None), "__func__", None) is function

        name = getattr(function, "__name__", "")
        # A decorated or aliased method goes by another name than its own.
        if is_at(name) or (name := next(filter(is_at, dir(spider)), "")):
            return name
    raise ValueError(
        f"{method!r} is not a method of the spider {spider!r}, so the request cannot be stored. "
        "Make it a method, and pass values to it in cb_kwargs."
    )


@lru_cache(CACHE_SIZE)
def _checked_url(url: str, encoding: str) -> str:
    return _absolute(safe_url(url, encoding or "utf-8"))


def _absolute(url: str) -> str:
    if not is_fetchable(url):
        raise ValueError(
            f"Missing scheme in request url: {url}. "
            "Start it with https://, or use response.follow() for a link on a page."
        )
    return url


def _checked_method(method: str) -> str:
    method = str(method).upper()
    if not _is_token(method):
        raise ValueError(f"{method!r} is not an HTTP method. Use one word, such as GET or POST.")
    return method


def _not_callable(role: str, value: Any) -> TypeError:
    return TypeError(
        f"A request's {role} must be a callable, not {type(value).__name__}. "
        "Pass the method itself, as in self.parse."
    )
