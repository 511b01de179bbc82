"""Puts a row's other columns into the ``meta`` of its request."""

from __future__ import annotations

import logging
import re
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from minicrawl._urllist.listing import Row
from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware
from minicrawl.urls import safe_url

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.urls")

MAX_WAITING = 10_000

# Keys that steer a crawl. A cell is data, and must not choose a proxy or a file to write.
steers_the_crawl = re.compile(
    r"_.*|(?:dont|ftp|handle_httpstatus|playwright|zyte|splash|autothrottle)(?:_.*)?"
    r"|download_(?:fail_on_dataloss|latency|maxsize|slot|timeout|verify_certificates|warnsize)"
    r"|redirect_(?:reasons|times|ttl|urls)|http_(?:auth_domain|pass|user)|depth(?:_reset)?"
    r"|(?:max_|proxy_)?retry_times|(?:archive|cache)_timestamp|cached_response|reschedule_times"
    r"|is_(?:secure|start_request|unverifiable)|allow_offsite|bindaddress|cookiejar|html_parser"
    r"|give_up_log_level|not_before|priority_adjust|proxy|referrer_policy|render|rule|slow_after"
    r"|verbatim_url"
).fullmatch


def meta_of(columns: dict[str, str]) -> dict[str, str]:
    return {key: columns[name] for key, name in _keys_for(tuple(columns))}


@lru_cache(64)
def _keys_for(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each name as it is written, and in lower case, since exports differ in that."""
    keys = {name.lower(): name for name in names if not steers_the_crawl(name.lower())}
    keys |= {f"column {name}" if steers_the_crawl(name) else name: name for name in names}
    return list(keys.items())


class ColumnsMiddleware(BaseSpiderMiddleware):
    """For a spider that makes its own requests from ``start_urls``: finds the row of each.

    A request belongs to the waiting row that has its URL. One from the start that has another URL
    belongs to the last row, if the spider has taken no other since its last request, or if the URL
    holds that row's.
    """

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__(crawler)
        self._waiting: dict[str, list[Row]] = {}  # by URL: taken, and not yet seen in a request
        self._last: Row | None = None  # None once the list has run out
        self._taken = 0  # since the last request
        self._has_warned = False

    def took(self, row: Row | None) -> None:
        self._last = row
        self._taken += 1
        if row is not None and row.columns:
            self._waiting.setdefault(safe_url(row.url), []).append(row)

    def get_processed_request(self, request: Request, response: Response | None) -> Request:
        row = self._claim(request.url)
        if response is None:
            row = row or self._guess(request)
            self._taken = 0
            while self._last is not None and len(self._waiting) > MAX_WAITING:
                del self._waiting[next(iter(self._waiting))]  # The spider has passed these over.
        if row is not None:
            for key, value in meta_of(row.columns).items():
                request.meta.setdefault(key, value)
        return request

    def _claim(self, url: str) -> Row | None:
        rows = self._waiting.get(url)
        if rows is None:
            return None
        if len(rows) == 1:
            del self._waiting[url]
        return rows.pop(0)

    def _guess(self, request: Request) -> Row | None:
        last = self._last
        if last is not None and (self._taken <= 1 or unquote(last.url) in unquote(request.url)):
            self._waiting.pop(safe_url(last.url), None)
            return last
        if self._waiting and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Cannot tell which row of the list %s comes from, so it lacks the other columns. "
                "Yield each request inside the loop over start_urls.",
                request,
            )
        return None
