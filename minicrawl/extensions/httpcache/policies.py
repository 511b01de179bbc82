"""What is worth storing, and for how long it may be used."""

from __future__ import annotations

import math
import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.settings import BaseSettings

Directives = dict[bytes, bytes | None]

_DIRECTIVE = re.compile(rb'([^\s,=]+)(\s*=\s*(?:"([^"]*)"|([^\s,]*)))?')
_PERMANENT = (300, 301, 308)
_WORTH_REVALIDATING = (200, 203, 401)
_VALIDATORS = {b"ETag": b"If-None-Match", b"Last-Modified": b"If-Modified-Since"}


def parse_cachecontrol(header: bytes) -> Directives:
    """``b"public, max-age=60"`` becomes ``{b"public": None, b"max-age": b"60"}``."""
    found = _DIRECTIVE.findall(header)
    return {name.lower(): (quoted or bare) if has else None for name, has, quoted, bare in found}


def rfc1123_to_epoch(date_str: str | bytes | None) -> int | None:
    text = date_str.decode("latin-1") if isinstance(date_str, bytes) else date_str
    try:
        parts = parsedate_tz(text)
        return int(mktime_tz(parts)) if parts else None
    except (ValueError, OverflowError):
        return None


class _Policy:
    def __init__(self, settings: BaseSettings) -> None:
        self.ignore_schemes = settings.getlist("HTTPCACHE_IGNORE_SCHEMES")
        self.ignore_http_codes = [int(n) for n in settings.getlist("HTTPCACHE_IGNORE_HTTP_CODES")]

    def should_cache_request(self, request: Request) -> bool:
        return request.url.partition(":")[0] not in self.ignore_schemes

    def should_cache_response(self, response: Response, request: Request) -> bool:
        return response.status not in self.ignore_http_codes


class DummyPolicy(_Policy):
    """Stores everything, and never asks the server again."""

    def is_cached_response_fresh(self, cachedresponse: Response, request: Request) -> bool:
        return True

    def is_cached_response_valid(
        self, cachedresponse: Response, response: Response, request: Request
    ) -> bool:
        return True


class RFC2616Policy(_Policy):
    """Follows the headers, as a browser's own cache does."""

    MAXAGE = 365 * 24 * 60 * 60
    obeys_vary = True

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self.always_store = settings.getbool("HTTPCACHE_ALWAYS_STORE")
        self.ignore_response_cache_controls = [
            (name if isinstance(name, bytes) else name.encode()).strip().lower()
            for name in settings.getlist("HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS")
        ]

    def should_cache_request(self, request: Request) -> bool:
        is_refused = b"no-store" in self._parse_cachecontrol(request)
        return not is_refused and super().should_cache_request(request)

    def should_cache_response(self, response: Response, request: Request) -> bool:
        given, status, headers = (
            self._parse_cachecontrol(response),
            response.status,
            response.headers,
        )
        if b"no-store" in given or status == 304 or status in self.ignore_http_codes:
            return False
        has_lifetime = b"max-age" in given or b"Expires" in headers or status in _PERMANENT
        can_revalidate = status in _WORTH_REVALIDATING and any(n in headers for n in _VALIDATORS)
        return self.always_store or has_lifetime or can_revalidate

    def is_cached_response_fresh(self, cachedresponse: Response, request: Request) -> bool:
        """If it is not, the request is made to ask whether the page has changed."""
        given, asked = self._parse_cachecontrol(cachedresponse), self._parse_cachecontrol(request)
        must_ask = b"no-cache" in given or b"no-cache" in (asked or _pragmas_of(request))
        varying = b",".join(cachedresponse.headers.getlist(b"Vary")).split(b",")
        must_ask = must_ask or b"*" in map(bytes.strip, varying)
        now = time.time()
        lifetime = self._compute_freshness_lifetime(cachedresponse, request, now)
        if (oldest := _seconds(asked.get(b"max-age"))) is not None:
            lifetime = min(lifetime, oldest)
        if b"max-stale" in asked and b"must-revalidate" not in given:
            grace = asked[b"max-stale"]
            lifetime += math.inf if grace is None else _seconds(grace) or 0
        age = self._compute_current_age(cachedresponse, request, now)
        if age < lifetime and not must_ask:
            return True
        for validator, condition in _VALIDATORS.items():
            if value := cachedresponse.headers.get(validator):
                request.headers[condition] = value
        return False

    def is_cached_response_valid(
        self, cachedresponse: Response, response: Response, request: Request
    ) -> bool:
        if response.status >= 500:
            return b"must-revalidate" not in self._parse_cachecontrol(cachedresponse)
        return response.status == 304

    def _parse_cachecontrol(self, r: Request | Response) -> Directives:
        directives = parse_cachecontrol(b",".join(r.headers.getlist(b"Cache-Control")))
        for name in self.ignore_response_cache_controls if hasattr(r, "status") else ():
            directives.pop(name, None)
        return directives

    def _compute_freshness_lifetime(
        self, response: Response, request: Request, now: float
    ) -> float:
        if (stated := _seconds(self._parse_cachecontrol(response).get(b"max-age"))) is not None:
            return stated
        headers = response.headers
        sent = rfc1123_to_epoch(headers.get(b"Date")) or now
        if b"Expires" in headers:  # One that is no date means "already".
            return max(0, (rfc1123_to_epoch(headers[b"Expires"]) or 0) - sent)
        changed = rfc1123_to_epoch(headers.get(b"Last-Modified"))
        if changed and changed <= sent:
            return (sent - changed) / 10  # the share that RFC 9111, 4.2.2 suggests
        return self.MAXAGE if response.status in _PERMANENT else 0

    def _compute_current_age(self, response: Response, request: Request, now: float) -> float:
        stored = request.meta.get("cache_timestamp", now)
        sent = rfc1123_to_epoch(response.headers.get(b"Date")) or now
        # The second counts on our own clock, in case the server's is ahead.
        return float(max(now - sent, (_seconds(response.headers.get(b"Age")) or 0) + now - stored))


def _pragmas_of(request: Request) -> Directives:
    """They count only where a request has no Cache-Control."""
    return parse_cachecontrol(b",".join(request.headers.getlist(b"Pragma")))


def _seconds(text: bytes | None) -> float | None:
    return float(text) if text and text.isdigit() else None
