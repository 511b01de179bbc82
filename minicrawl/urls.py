"""Splitting, joining and normalising URLs.

Most URLs are already clean, and most links were seen before. So each job has a pattern that
spots the URLs that it would leave alone, and a bounded cache in front of the library.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import ParseResult, SplitResult, quote, urlparse, urlsplit, urlunsplit

__all__ = [
    "LinkResolver",
    "add_http_if_no_scheme",
    "canonical_url",
    "guess_scheme",
    "host_of",
    "is_fetchable",
    "join_url",
    "output_encoding",
    "safe_url",
    "split_url",
    "strip_url",
    "url_has_any_extension",
    "url_is_from_any_domain",
    "url_is_from_spider",
    "urlparse_cached",
]

CACHE_SIZE = 8192
# Longer URLs stay out of the caches, which bounds them in bytes too.
LONGEST_CACHED = 1024

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HOST = rf"(?:(?:(?!xn--)[a-z0-9_-]+\.)*(?!xn--)[a-z][a-z0-9_-]*|(?:{_OCTET}\.){{3}}{_OCTET})"
_PORT = r"(?::(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}))?"
_SEGMENTS = r"(?:/(?!\.)[\w.~,=+:@!$&*()-]*)+"
_PLAIN = rf"https?://{_HOST}{_PORT}{_SEGMENTS}"
_FRAGMENT = r"[\w.~,=+:@/&-]+"
_is_safe = re.compile(rf"{_PLAIN}(?:\?[\w.~,=+:/&%-]+)?(?:#{_FRAGMENT})?", re.A).fullmatch
_is_canonical = re.compile(rf"{_PLAIN}(?:\?[\w.~-]+=[\w.~-]*)?", re.A).fullmatch
_is_plain_fragment = re.compile(_FRAGMENT, re.A).fullmatch
_LAST_SEGMENT = r"(?![.%])[^/\\?#\s]*(?:[?#]|\Z)"
_origin_and_folder = re.compile(
    rf"(https?://{_HOST}{_PORT})/(?:[^?#]*/)?(?={_LAST_SEGMENT})", re.A
).match

is_fetchable = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://|about:|data:").match

# What a link that cannot be followed stands for in a request; the link is its fragment.
INVALID_LINK = "about:invalid"

_CONTROLS_AND_SPACE = "".join(map(chr, range(0x21)))
_PRINTABLE = "\t\n\r" + "".join(map(chr, range(0x20, 0x7F))).replace("#", "")
_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}

_split_cached = lru_cache(1024)(urlsplit)
_parse_cached = lru_cache(1024)(urlparse)


def split_url(url: str) -> SplitResult:
    return _split_cached(url) if len(url) <= LONGEST_CACHED else urlsplit(url)


def urlparse_cached(request_or_response: Any) -> ParseResult:
    url = request_or_response.url
    return _parse_cached(url) if len(url) <= LONGEST_CACHED else urlparse(url)


def host_of(url: str) -> str:
    """The host in lower case, or an empty string."""
    parts = url.split("/", 3)
    if len(parts) == 4 and not parts[1] and len(parts[2]) <= LONGEST_CACHED:
        return _host_of_authority(parts[0], parts[2])
    return urlsplit(url).hostname or ""


@lru_cache(CACHE_SIZE)
def _host_of_authority(scheme: str, authority: str) -> str:
    return urlsplit(f"{scheme}//{authority}").hostname or ""


def safe_url(url: str, encoding: str = "utf-8") -> str:
    """The URL as it can be sent: escaped, with an ASCII host and no line breaks."""
    if _is_safe(url):
        return url
    from w3lib.url import safe_url_string

    return safe_url_string(url, output_encoding(encoding))


def canonical_url(url: str, keep_fragments: bool = False) -> str:
    """One spelling for URLs that differ only in ways that servers ignore."""
    if _is_canonical(url):
        return url
    from w3lib.url import canonicalize_url

    return canonicalize_url(url, keep_fragments=keep_fragments)


@lru_cache(64)
def output_encoding(encoding: str) -> str:
    """The encoding of queries and forms on a page in *encoding*: wide ones give way to UTF-8."""
    name = codecs.lookup(encoding).name
    return "utf-8" if name.startswith("utf") else encoding


def join_url(base: str, link: str, encoding: str = "utf-8") -> str:
    """Resolve a link as a browser does. Raises ValueError if it is broken."""
    from ada_url import join_url as join

    if not link.isascii() and output_encoding(encoding) != "utf-8":
        address, hash_sign, fragment = link.partition("#")
        path, question_mark, query = address.partition("?")
        query = quote(query, _PRINTABLE, encoding, "minicrawl.query")
        link = path + question_mark + query + hash_sign + fragment
    try:
        return join(base, link)
    except ValueError:
        raise ValueError(f"The link {link[:200]!r} does not make a valid URL") from None


def _character_references(error: Any) -> tuple[str, int]:
    """What browsers put in a query for characters that the page's encoding lacks."""
    missing = error.object[error.start : error.end]
    return "".join(f"%26%23{ord(character)}%3B" for character in missing), error.end


codecs.register_error("minicrawl.query", _character_references)


class LinkResolver:
    """Turns the links of one page into URLs that are safe to request."""

    __slots__ = ("_base", "_encoding", "_folder", "_is_local", "_origin")

    def __init__(self, base: str, encoding: str = "utf-8", *, is_local: bool = False) -> None:
        self._base = base
        self._encoding = encoding
        self._is_local = is_local
        # Pages of one site or folder resolve most links alike, so they share cache entries.
        match = _origin_and_folder(base) if len(base) <= LONGEST_CACHED else None
        self._origin, self._folder = (match[1] + "/", match[0]) if match else ("", "")

    def target(self, link: str) -> str:
        """Like ``resolve``, and refuses ``mailto:``, an app's scheme and the like as well."""
        url = self.resolve(link)
        if url.startswith(_FOLLOWED) or url.startswith(self._base.partition(":")[0] + "://"):
            return url
        raise ValueError(f"The link {link[:200]!r} names nothing to download")

    def as_spelt(self, link: str) -> str:
        """Like ``resolve``, but escapes only what a browser does."""
        self.resolve(link)
        return join_url(self._base, link, self._encoding)

    def resolve(self, link: str) -> str:
        """Raises ValueError for a broken link, and for one from the web to a local file."""
        fragment = ""
        if "#" in link and self._origin:
            address, _, rest = link.partition("#")
            if _is_plain_fragment(rest) and address[-1:] not in _NEEDS_WHOLE_LINK:
                link = address
                fragment = rest
        if not self._origin or len(link) > LONGEST_CACHED:
            url = _resolve(self._base, link, self._encoding)
        elif link.startswith(("/", "https://", "http://")):
            url = _resolve_cached(self._origin, link, self._encoding)
        elif link[:1] in _NEEDS_WHOLE_BASE or ":" in link:
            url = _resolve_cached(self._base, link, self._encoding)
        else:
            url = _resolve_cached(self._folder, link, self._encoding)
        if url[0] == "f" and url.startswith("file:") and not self._is_local:
            raise ValueError(f"The link {link[:200]!r} leads from the web to a local file")
        return f"{url}#{fragment}" if fragment else url


_FOLLOWED = ("https://", "http://", "ftp://", "file://", "data:")
_NEEDS_WHOLE_LINK = frozenset(_CONTROLS_AND_SPACE)
_NEEDS_WHOLE_BASE = frozenset(["", "?", "#", *_CONTROLS_AND_SPACE])


def _resolve(base: str, link: str, encoding: str) -> str:
    return safe_url(join_url(base, link, encoding))


_resolve_cached = lru_cache(CACHE_SIZE)(_resolve)


def url_is_from_any_domain(url: str, domains: Iterable[str]) -> bool:
    """Whether the URL is on one of the domains or a subdomain. A domain may name a port."""
    host = host_of(url)
    if not host:
        return False
    for domain in domains:
        name = split_url(url).netloc.rpartition("@")[2].lower() if ":" in domain else host
        if not (domain.isascii() and name.isascii()):
            domain, name = ascii_domain(domain), ascii_domain(name)
        if f".{name}".endswith(f".{domain.lower()}") or host == domain:
            return True
    return False


@lru_cache(1024)
def ascii_domain(domain: str) -> str:
    """An international name as URLs have it. A port stays, and so does what is no name."""
    if domain.isascii():
        return domain
    from ada_url import idna

    name, colon, port = domain.partition(":")
    return (idna.encode(name).decode() or name) + colon + port


def url_is_from_spider(url: str, spider: Any) -> bool:
    domains = getattr(spider, "allowed_domains", None) or ()
    return url_is_from_any_domain(url, [spider.name, *domains])


def url_has_any_extension(url: str, extensions: Iterable[str]) -> bool:
    """Whether the path ends in one of the extensions, which are given with their dots."""
    folder, slash, name = split_url(url).path.lower().rpartition("/")
    return (folder + slash + name.partition(";")[0]).endswith(tuple(extensions))


def add_http_if_no_scheme(url: str) -> str:
    if re.match(r"\w+://|data:[^,]*,", url):
        return url
    return f"http:{url}" if url.startswith("//") else f"http://{url}"


def guess_scheme(url: str) -> str:
    """Complete what a person typed: a path becomes a file: URL, a bare host an http: one."""
    if re.match(r"(?:\.{1,2}|~)?/[^/]|[a-zA-Z]:\\|\\\\", url):
        from w3lib.url import any_to_uri

        return any_to_uri(url)
    return add_http_if_no_scheme(url)


def strip_url(
    url: str,
    strip_credentials: bool = True,
    strip_default_port: bool = True,
    origin_only: bool = False,
    strip_fragment: bool = True,
) -> str:
    parts = split_url(url)
    scheme, authority, path, query, fragment = parts
    if strip_credentials or origin_only:
        authority = authority.rpartition("@")[2]
    if strip_default_port and parts.port and parts.port == _DEFAULT_PORTS.get(scheme):
        authority = authority.rpartition(":")[0]
    if origin_only:
        path, query = "/", ""
    return urlunsplit((scheme, authority, path, query, "" if strip_fragment else fragment))
