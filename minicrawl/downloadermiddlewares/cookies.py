"""Keeps cookies between requests, in one jar or several."""

from __future__ import annotations

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from zlib import crc32

from minicrawl.exceptions import NotConfigured
from minicrawl.http.cookies import Cookie, CookieJar, as_bytes, as_text, make_cookie
from minicrawl.http.rawheaders import has_header
from minicrawl.middleware import SharesState
from minicrawl.urls import ascii_domain, host_of

if TYPE_CHECKING:
    from minicrawl.core.shared import SharedState
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["CookiesMiddleware"]

logger = logging.getLogger(__name__)

# (identity, jar key, domain, path, name, value or None if removed, expires, secure, host only,
# created). Earlier releases stored it without the last.
Change = tuple[str, Any, str, bytes, bytes, bytes | None, float | None, bool, bool, float]

TOPIC = "cookie"

# The checksum of the header that a jar wrote, to tell it from the user's when a request returns.
_WRITTEN = "_cookie_checksum"


class _Jars(dict[Any, CookieJar]):
    def __init__(self, make: Callable[[Any], CookieJar]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> CookieJar:
        return self.setdefault(key, self._make(key))

    def __reduce__(self) -> tuple[Any, ...]:
        """Subclasses pickle the jars to stay logged in, and the crawler must not go with them."""
        return defaultdict, (CookieJar, dict(self))


class CookiesMiddleware(SharesState):
    crawler: ICrawler
    _shared: SharedState | None = None
    _is_hearing = False

    def __init__(self, debug: bool = False) -> None:
        self.jars: dict[Any, CookieJar] = _Jars(self._make_jar)
        self.debug = debug

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        middleware = cls(crawler.settings.getbool("COOKIES_DEBUG"))
        middleware.crawler = crawler
        return middleware

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        meta = request.meta
        if _WRITTEN in meta and meta.pop(_WRITTEN) == crc32(request.headers.get("Cookie") or b""):
            request.headers.pop("Cookie", None)
        if not (self.jars or request.cookies) or meta.get("dont_merge_cookies"):
            return
        key, headers = meta.get("cookiejar"), request.headers
        given = list(_given_cookies(request)) if request.cookies else ()
        for cookie in given:
            self.jars[key].set_cookie(cookie)
        if has_header(headers, b"Cookie"):
            _add_missing(request, given)
        elif (jar := self.jars.get(key)) and (header := jar.header_for(request.url)):
            headers[b"Cookie"] = header
            meta[_WRITTEN] = crc32(header)
        if self.debug and (sent := headers.get("Cookie")):
            logger.debug("Cookies for %s: %s", request, sent.decode(errors="backslashreplace"))

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if has_header(response.headers, b"Set-Cookie") and not request.meta.get(
            "dont_merge_cookies"
        ):
            self.jars[request.meta.get("cookiejar")].extract_cookies(response, request)
            for line in response.headers.getlist("Set-Cookie") if self.debug else ():
                logger.debug("Cookie from %s: %s", response, line.decode(errors="backslashreplace"))
        return response

    def share_state(self, crawler: ICrawler) -> None:
        if crawler.shared.holders.setdefault(TOPIC, self) is self:
            self._shared = crawler.shared

    def hear(self, change: Sequence[Any]) -> None:
        """Repeat a change that was made elsewhere."""
        _, key, domain, path, name, value, *rest = change
        cookie = Cookie(as_text(name), as_text(value or b""), domain, as_text(path), *rest[:3])
        cookie.created = rest[3] if rest[3:] else 0.0
        jar = self.jars[tuple(key) if isinstance(key, list) else key]
        self._is_hearing = True
        try:
            jar.remove(cookie) if value is None else jar.set_cookie(cookie)
        finally:
            self._is_hearing = False

    def changes(self) -> list[Change]:
        """What would fill empty jars as these are."""
        return [_change(key, cookie, True) for key, jar in self.jars.items() for cookie in jar]

    def _make_jar(self, key: Any) -> CookieJar:
        jar = CookieJar(now=self.crawler.clock.seconds if hasattr(self, "crawler") else time.time)
        jar.on_change = partial(self._report, key)
        return jar

    def _report(self, key: Any, cookie: Cookie, is_kept: bool) -> None:
        if self._shared is not None and self._shared.replicas and not self._is_hearing:
            change = _change(key, cookie, is_kept)
            self._shared.publish(TOPIC, change[0], change)


def _change(key: Any, cookie: Cookie, is_kept: bool) -> Change:
    place = (key, cookie.domain, as_bytes(cookie.path), as_bytes(cookie.name))
    value = as_bytes(cookie.value) if is_kept else None
    scope = (cookie.expires, cookie.secure, cookie.host_only)
    return (ascii(place), *place, value, *scope, cookie.created)


def _given_cookies(request: Request) -> Iterator[Cookie]:
    """The cookies of ``Request(cookies=...)``, which may be a dict or a list of dicts."""
    given: Any = request.cookies
    if isinstance(given, Mapping):
        given = [{"name": name, "value": value} for name, value in given.items()]
    for fields in given:
        cookie = None
        if fields.get("name") is not None and fields.get("value") is not None:
            cookie = make_cookie(
                request.url,
                as_text(fields["name"]),
                as_text(fields["value"]).partition(";")[0],
                domain=ascii_domain(as_text(fields.get("domain") or host_of(request.url))),
                path=as_text(fields.get("path") or ""),
                secure=bool(fields.get("secure", request.url.startswith("https:"))),
            )
        if cookie is not None:
            yield cookie
        else:
            logger.warning(
                "Left out the cookie %r of %s. A cookie needs a name, a value without "
                "control codes, and a domain that the URL belongs to.",
                fields.get("name"),
                request,
            )


def _add_missing(request: Request, cookies: Sequence[Cookie]) -> None:
    """Put the request's own cookies after a header that the user wrote."""
    if cookies and (written := request.headers.get("Cookie")):
        names = {as_text(pair.partition(b"=")[0].strip()) for pair in written.split(b";")}
        missing = [cookie.pair for cookie in cookies if cookie.name not in names]
        request.headers["Cookie"] = b"; ".join([written, *missing])
