"""Which URLs belong to a site, and which of them name the same page."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from urllib.parse import urlunsplit

from minicrawl.fingerprints import fingerprint
from minicrawl.http._rendering import route_of
from minicrawl.urls import canonical_url, split_url, strip_url

if TYPE_CHECKING:
    from minicrawl.http import Request

# In meta: the scope that a sitemap is read for, since two of a list may share one.
READ_FOR = "site_read_for"

_PAGE_EXTENSION = r"\.(?:[sx]?html?|php|aspx?|jsp|cgi|cfm)"
_FILE_NAME = re.compile(rf"[^/]*{_PAGE_EXTENSION}\Z", re.I)
_INDEX = re.compile(rf"(?<=/)(?:index|default){_PAGE_EXTENSION}\Z", re.I)
_SESSION = re.compile(r";jsessionid=[^/]*", re.I)
_TRACKING = re.compile(
    r"(?:(?:utm|mtm|pk|hsa)_\w+|gclid|gbraid|wbraid|dclid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|srsltid|mc_[ce]id|_ga|_gl|_hsenc|_hsmi|mkt_tok|phpsessid|jsessionid)(?:=|\Z)",
    re.I,
)


def scope_of(start: str, landing: str) -> str:
    """The URL of the folder to stay in, once the start URL has led to ``landing``."""
    asked = _folder(_path(start))
    path = _path(landing)
    if _is_under(path, asked):
        folder = asked
    elif _path(start).endswith("/") and path.count("/") > 1:
        folder = path[: path.rindex("/") + 1]  # A folder has moved, and this is its first page.
    else:
        folder = _folder(path)
    parts = split_url(landing)
    return urlunsplit((parts.scheme, parts.netloc, folder, "", ""))


def is_inside(url: str, scope: str) -> bool:
    """On either of http and https, since a site's pages and sitemaps often mix them."""
    is_web = url.startswith(("http://", "https://"))
    return is_web and _host(url) == _host(scope) and _is_under(_path(url), split_url(scope).path)


def tidied(url: str, scope: str | None = None) -> str:
    """Without its fragment and what only tracks a visitor, and at the scope's origin."""
    parts = split_url(url)
    home = split_url(scope or url)
    query = "&".join(pair for pair in parts.query.split("&") if not _TRACKING.match(pair))
    return urlunsplit((home.scheme, home.netloc, _SESSION.sub("", parts.path), query, ""))


def identity(url: str) -> str:
    """Equal for the addresses of one page."""
    parts = split_url(canonical_url(strip_url(tidied(url))))
    return urlunsplit(parts._replace(path=_INDEX.sub("", parts.path)))


class PageFingerprinter:
    def fingerprint(self, request: Request) -> bytes:
        if request.url.startswith("http"):
            url = identity(request.url) + route_of(request.url)
            request = request.replace(url=url, body=request.meta.get(READ_FOR, request.body))
        return fingerprint(request, keep_fragments="#" in request.url)


def _host(url: str) -> str:
    return split_url(strip_url(url)).netloc.lower()


def _path(url: str) -> str:
    return split_url(canonical_url(url)).path


def _folder(path: str) -> str:
    return _FILE_NAME.sub("", _SESSION.sub("", path)).rstrip("/") + "/"


def _is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder)
