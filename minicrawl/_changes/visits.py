"""Tells how each page has ended, from the process that ran its callback."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Self

from minicrawl.core.events import lease_scraped
from minicrawl.core.figures import names_a_sign_in
from minicrawl.http import Response

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.interfaces import ICrawler

page_visited = object()  # A signal, with a visit.

OK = "ok"
NOT_FOUND = "not found"
FAILED = "failed"
SKIPPED = "skipped"  # on purpose, as for robots.txt

_CUT_SHORT = frozenset(["dataloss", "incomplete", "truncated"])


class Visit(NamedTuple):
    origin: str  # before any redirect
    url: str
    request: bytes | None  # its fingerprint
    callback: str | None
    state: str
    links: int = 0
    items: int = 0


def failed_visit(url: str) -> Visit:
    """For a failure of which only the address is known."""
    return Visit(url, url, None, None, FAILED)


class VisitReporter:
    run_in_workers = True

    def __init__(self, crawler: ICrawler) -> None:
        self._signals = crawler.signals
        self._fingerprint = crawler.request_fingerprinter.fingerprint
        crawler.signals.connect(self._report, lease_scraped)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def _report(self, lease: Lease) -> None:
        request = lease.request
        assert request is not None
        passed = request.meta.get("redirect_urls")
        visit = Visit(
            origin=passed[0] if passed else request.url,
            url=lease.result.url if isinstance(lease.result, Response) else request.url,
            request=self._fingerprint(request),
            callback=getattr(request.callback, "__name__", "parse"),
            state=_state_of(lease),
            links=lease.requests,
            items=lease.items,
        )
        self._signals.send_catch_log(page_visited, visit=visit)


def _state_of(lease: Lease) -> str:
    """The status counts whether or not the spider handles it."""
    response = lease.result
    if not isinstance(response, Response):
        return SKIPPED if lease.outcome is None else FAILED
    if response.status in (404, 410):
        return NOT_FOUND
    if lease.failure is not None or response.status >= 400 or response.status == 304:
        return FAILED
    is_turned_away = lease.landing and not lease.items and names_a_sign_in(lease.landing[0])
    return FAILED if is_turned_away or not _CUT_SHORT.isdisjoint(response.flags) else OK
