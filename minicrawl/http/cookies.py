"""A cookie jar by RFC 6265."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from minicrawl._components.refusals import LeftOut, other_arguments
from minicrawl.urls import host_of, split_url

if TYPE_CHECKING:
    import http.cookiejar

    from minicrawl.http import Request, Response
    from minicrawl.http.standardjar import StandardJar

__all__ = ["Cookie", "CookieJar"]

MAX_COOKIE_BYTES = 4096  # Name and value together, as in browsers.
MAX_ATTRIBUTE_BYTES = 1024
MAX_COOKIES_PER_DOMAIN = 180
MAX_COOKIES = 100_000
MAX_LIFETIME = 400 * 24 * 3600
MIN_CLOCK_SKEW = 5  # seconds. Less may be only the time that a reply took.

_CONTROL_CODE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"[+-]?[0-9]+")
_NO_POLICY = (
    "A jar keeps to RFC 6265, and has no policy or options. "
    'Use meta["dont_merge_cookies"], or remove cookies with clear().'
)
_REST = {"httponly": "HttpOnly", "samesite": "SameSite"}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE_TOKEN = re.compile(r"[0-9a-z:]+")
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}


class _Fields(NamedTuple):
    name: str
    value: str
    domain: str
    path: str = "/"
    expires: float | None = None
    secure: bool = False
    host_only: bool = True


class Cookie(_Fields):
    """Bytes that are not UTF-8 are kept in the name and the value as surrogate escapes.

    It also has the attributes of ``http.cookiejar.Cookie``.
    """

    version = 0
    port = comment = comment_url = None
    port_specified = domain_initial_dot = rfc2109 = False
    created = 0.0  # A jar sets it.
    # These decide nothing about sending it, so they stay in the process that was given it.
    path_specified = True
    _rest: Mapping[str, Any] = MappingProxyType({})

    @property
    def domain_specified(self) -> bool:
        return not self.host_only

    @property
    def discard(self) -> bool:
        return self.expires is None

    def has_nonstandard_attr(self, name: str) -> bool:
        return name in self._rest

    def get_nonstandard_attr(self, name: str, default: Any = None) -> Any:
        return self._rest.get(name, default)

    def is_expired(self, now: float | None = None) -> bool:
        return self.expires is not None and self.expires <= (time.time() if now is None else now)

    @property
    def pair(self) -> bytes:
        return as_bytes(f"{self.name}={self.value}" if self.name else self.value)


class CookieJar:
    """``on_change``, if set, is called with each cookie that changes and whether it is kept."""

    set_policy = LeftOut(_NO_POLICY)
    _last_created = 0.0

    @other_arguments(_NO_POLICY)
    def __init__(self, *, now: Callable[[], float] = time.time) -> None:
        self.on_change: Callable[[Cookie, bool], None] | None = None
        self._now = now
        # The domain written longest ago comes first, and in each the oldest cookie.
        self._domains: dict[str, dict[tuple[str, str], Cookie]] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Cookie]:
        return iter([cookie for each in self._domains.values() for cookie in each.values()])

    def __getstate__(self) -> dict[str, Any]:
        """A jar that is saved or copied leaves its crawl's clock and listener behind."""
        return {**vars(self), "on_change": None, "_now": time.time}

    @property
    def jar(self) -> StandardJar:
        """Code for Scrapy lists and sets cookies through this."""
        from minicrawl.http.standardjar import StandardJar

        return StandardJar(self)

    @property
    def _cookies(self) -> Mapping[str, Any]:
        return self.jar._cookies

    def make_cookies(self, response: Response, request: Request) -> list[Cookie]:
        """The cookies that a response sets, and may set."""
        lines = response.headers.getlist("Set-Cookie")
        date = response.headers.get("Date")
        parsed = (parse_set_cookie(line, request.url, self._now(), date) for line in lines)
        return [cookie for cookie in parsed if cookie is not None]

    def extract_cookies(self, response: Response, request: Request) -> None:
        for cookie in self.make_cookies(response, request):
            self.set_cookie(cookie)

    def add_cookie_header(self, request: Request) -> None:
        if header := self.header_for(request.url):
            request.headers.setdefault("Cookie", header)

    def header_for(self, url: str) -> bytes:
        """The value of the ``Cookie`` header for a URL; empty if there is nothing to send."""
        host = host_of(url)
        near = [each for name in _domains_of(host) if (each := self._domains.get(name))]
        if not near:
            return b""
        parts, now = split_url(url), self._now()
        path, is_secure = parts.path or "/", parts.scheme == "https"
        matching = [
            cookie
            for cookies in near
            for cookie in cookies.values()
            if (is_secure or not cookie.secure)
            and (not cookie.host_only or cookie.domain == host)
            and (cookie.expires is None or cookie.expires > now)
            and (cookie.path == "/" or _path_matches(path, cookie.path))
        ]
        matching.sort(key=lambda cookie: (-len(cookie.path), cookie.created))
        return b"; ".join([cookie.pair for cookie in matching])

    def set_cookie(self, cookie: Cookie | http.cookiejar.Cookie) -> None:
        """Keep a cookie or, if it has expired, remove the one that it replaces."""
        if not isinstance(cookie, Cookie):
            cookie = _from_standard(cookie)
        now = self._now()
        if cookie.expires is not None and cookie.expires <= now:
            self.remove(cookie)
            return
        cookies = self._domains[cookie.domain] = self._domains.pop(cookie.domain, {})
        old = cookies.get((cookie.path, cookie.name))
        if not cookie.created:
            is_replacing = old is not None and not old.is_expired(now)
            # The step keeps the order of cookies that come in the same instant.
            later = max(now, self._last_created + 1e-6)
            cookie.created = old.created if old and is_replacing else later
        self._last_created = max(self._last_created, cookie.created)
        cookies[cookie.path, cookie.name] = cookie
        self._count += old is None
        if self.on_change and (old != cookie or old.created != cookie.created):
            self.on_change(cookie, True)
        if len(cookies) > MAX_COOKIES_PER_DOMAIN:
            expired = (each for each in cookies.values() if (each.expires or now + 1) <= now)
            self.remove(next(expired, None) or next(iter(cookies.values())))
        if self._count > MAX_COOKIES:
            self.clear(next(iter(self._domains)))

    def set_cookie_if_ok(self, cookie: Cookie | http.cookiejar.Cookie, request: Request) -> None:
        """Keep a cookie only if the answer to this request could have set it."""
        if make_cookie(request.url, cookie.name, cookie.value or "", domain=cookie.domain):
            self.set_cookie(cookie)

    def remove(self, cookie: Cookie | http.cookiejar.Cookie) -> None:
        if not isinstance(cookie, Cookie):
            cookie = _from_standard(cookie)
        cookies = self._domains.get(cookie.domain, {})
        if cookies.pop((cookie.path, cookie.name), None) is None:
            return
        self._count -= 1
        if not cookies:
            del self._domains[cookie.domain]
        if self.on_change:
            self.on_change(cookie, False)

    def clear(
        self, domain: str | None = None, path: str | None = None, name: str | None = None
    ) -> None:
        """Remove all cookies, or those with the given domain, path and name."""
        among = self if domain is None else self._domains.get(domain.lstrip("."), {}).values()
        for cookie in list(among):
            if path in (None, cookie.path) and name in (None, cookie.name):
                self.remove(cookie)

    def clear_expired_cookies(self) -> None:
        for cookie in self:
            if cookie.is_expired(self._now()):
                self.remove(cookie)

    def clear_session_cookies(self) -> None:
        for cookie in self:
            if cookie.expires is None:
                self.remove(cookie)


def _from_standard(given: Any) -> Cookie:
    scope = given.domain.removeprefix(".").lower(), given.path, given.expires, given.secure
    cookie = Cookie(given.name, given.value or "", *scope, not given.domain_specified)
    cookie.path_specified = given.path_specified
    cookie._rest = dict(given._rest)
    return cookie


def as_text(value: object) -> str:
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else str(value)


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def parse_set_cookie(line: bytes, url: str, now: float, date: bytes | None = None) -> Cookie | None:
    """The cookie that a ``Set-Cookie`` line from this URL sets, or None if it must be ignored."""
    pair, *attributes = as_text(line).split(";")
    name, value = pair.split("=", 1) if "=" in pair else ("", pair)
    found: dict[str, str] = {}
    for attribute in attributes:
        key, _, text = attribute.partition("=")
        if len(text) <= MAX_ATTRIBUTE_BYTES:
            found[key.strip().lower()] = text.strip(" \t")
    name, value = name.strip(" \t"), value.strip(" \t")
    if len(as_bytes(name + value)) > MAX_COOKIE_BYTES:
        return None
    if not name and "=" in value:
        return None  # It would come back looking like a cookie with a name.
    if not _keeps_its_prefix(name, value, found, url):
        return None
    expires = None
    if _MAX_AGE.fullmatch(found.get("max-age", "")):
        expires = now + max(-1, min(int(found["max-age"]), MAX_LIFETIME))
    elif "expires" in found:
        expires = _by_our_clock(_parse_date(found["expires"]), date, now)
    cookie = make_cookie(
        url,
        name,
        value,
        domain=found.get("domain", ""),
        path=found.get("path", ""),
        expires=expires,
        secure="secure" in found,
    )
    if cookie is not None:
        cookie.path_specified = found.get("path", "").startswith("/")
        cookie._rest = {name: found[key] or None for key, name in _REST.items() if key in found}
    return cookie


def _by_our_clock(expires: float | None, date: bytes | None, now: float) -> float | None:
    """A cookie lasts as long as it does by the ``Date`` of its reply, as in browsers."""
    sent = _parse_date(as_text(date)) if date else None
    if expires is None or sent is None or (expires > sent and abs(now - sent) < MIN_CLOCK_SKEW):
        return expires
    return now + (expires - sent)


def _keeps_its_prefix(name: str, value: str, attributes: dict[str, str], url: str) -> bool:
    """Whether a cookie was set as ``__Secure-`` or ``__Host-`` promises its server."""
    start = (name or value).lower()
    if not start.startswith(("__secure-", "__host-")):
        return True
    is_hosts_own = not attributes.get("domain") and attributes.get("path") == "/"
    is_secure = "secure" in attributes and url.startswith("https:")
    return bool(name) and is_secure and (is_hosts_own or start.startswith("__secure-"))


def make_cookie(
    url: str,
    name: str,
    value: str,
    *,
    domain: str = "",
    path: str = "",
    expires: float | None = None,
    secure: bool = False,
) -> Cookie | None:
    """A cookie in the scope that this URL may give it, or None if it may not be set."""
    host, domain = host_of(url), domain.removeprefix(".").lower()
    if not (host and (name or value)) or _CONTROL_CODE.search(name + value):
        return None
    if domain and domain not in _domains_of(host):
        if domain.strip("[]") != host:
            return None
        domain = ""
    if domain and _is_public_suffix(domain):
        if domain != host:
            return None
        domain = ""
    if not path.startswith("/"):
        path = split_url(url).path.rpartition("/")[0] or "/"
    return Cookie(name, value, domain or host, path, expires, secure, host_only=not domain)


def _parse_date(text: str) -> float | None:
    """Section 5.1.1: the parts may come in any order, and a time zone is ignored."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year, month, day = int(found["year"][0]), _MONTHS.index(found["month"][0]) + 1, found["day"][0]
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    hour, minute, second = map(int, found["time"].groups())
    try:
        return datetime(year, month, int(day), hour, minute, second, 0, UTC).timestamp()
    except ValueError:
        return None


def _path_matches(path: str, scope: str) -> bool:
    return path == scope or path.startswith(scope if scope.endswith("/") else scope + "/")


@lru_cache(maxsize=4096)
def _domains_of(host: str) -> tuple[str, ...]:
    """The domains whose cookies a host may get. An IP address has no parents."""
    labels = host.split(".")
    if labels[-1].isdigit() or ":" in host:
        return (host,)
    return tuple(".".join(labels[start:]) for start in reversed(range(len(labels))))


@lru_cache(maxsize=4096)
def _is_public_suffix(domain: str) -> bool:
    if "." not in domain.rstrip("."):
        return True
    return not domain[-1].isdigit() and bool(_suffix_list().is_public(domain))


@lru_cache(maxsize=4096)
def site_of(host: str) -> str:
    """The widest domain whose cookies a host may share."""
    return next((name for name in _domains_of(host) if not _is_public_suffix(name)), host)


@cache
def _suffix_list() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
