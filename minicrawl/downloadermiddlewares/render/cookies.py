"""Carries cookies from the crawl to a tab, and what the page has changed back."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from minicrawl.downloadermiddlewares.cookies import TOPIC
from minicrawl.http.cookies import Cookie, CookieJar, as_text, make_cookie, site_of
from minicrawl.urls import host_of

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler


class CookieExchange:
    def __init__(self, crawler: ICrawler, request: Request) -> None:
        middleware: Any = crawler.shared.holders.get(TOPIC)
        self._url = request.url
        self._jar = CookieJar()
        if middleware is not None and not request.meta.get("dont_merge_cookies"):
            self._jar = middleware.jars[request.meta.get("cookiejar")]
        host = host_of(request.url)
        site = site_of(host)
        self._lent = [
            cookie
            for cookie in self._jar
            if f".{cookie.domain}".endswith(f".{site}") and not cookie.is_expired()
        ]
        # The header may be the user's own, or that of another middleware.
        names = {cookie.name for cookie in self._lent}
        for pair in as_text(request.headers.get("Cookie") or b"").split(";"):
            name, _, value = pair.strip().partition("=")
            if name and name not in names:
                self._lent.append(Cookie(name, value, host))
        self._lent = [cookie for cookie in self._lent if (cookie.name + cookie.value).isprintable()]

    def for_browser(self) -> list[dict[str, Any]]:
        return [
            {
                "name": cookie.name,
                "value": cookie.value,
                "domain": cookie.domain if cookie.host_only else f".{cookie.domain}",
                "path": cookie.path,
                "secure": cookie.secure,
                "httpOnly": cookie.has_nonstandard_attr("HttpOnly"),
            }
            for cookie in self._lent
        ]

    def take_back(self, found: list[Any]) -> list[str]:
        """Gives the changes at the page's own host as ``Set-Cookie`` lines, for the chain.

        Only changes, since other requests have gone on with the jar in the meantime.
        """
        before = {_place(cookie): cookie for cookie in self._lent}
        changes = []
        for cookie in map(_from_browser, found):
            old = before.pop(_place(cookie), None)
            if old is None or old.value != cookie.value or cookie.expires is not None:
                changes.append(cookie)
        changes += [cookie._replace(value="", expires=1) for cookie in before.values()]
        lines = []
        for cookie in changes:
            is_own = make_cookie(self._url, "name", "", domain=cookie.domain) is not None
            if is_own and (cookie.domain == host_of(self._url) or not cookie.host_only):
                lines.append(_as_line(cookie))
            else:
                self._jar.set_cookie(cookie)
        return lines


def _place(cookie: Cookie) -> tuple[str, str, str]:
    return cookie.domain, cookie.path, cookie.name


def _from_browser(found: Any) -> Cookie:
    cookie = Cookie(
        name=found["name"],
        value=found["value"],
        domain=found["domain"].removeprefix("."),
        path=found["path"],
        expires=found["expires"] if found["expires"] > 0 else None,
        secure=found["secure"],
        host_only=not found["domain"].startswith("."),
    )
    cookie._rest = {"HttpOnly": None} if found["httpOnly"] else {}
    return cookie


def _as_line(cookie: Cookie) -> str:
    parts = [as_text(cookie.pair), f"Path={cookie.path}"]
    if not cookie.host_only:
        parts.append(f"Domain={cookie.domain}")
    if cookie.expires is not None:
        # Not Expires, which would be read by the server's clock.
        parts.append(f"Max-Age={round(cookie.expires - time.time())}")
    if cookie.secure:
        parts.append("Secure")
    return "; ".join([*parts, *cookie._rest])
