"""Tells how each page has ended, from the process that ran its callback."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from minicrawl._changes.looks import look_of
from minicrawl._log import omissions
from minicrawl.core import events
from minicrawl.core.figures import landing_of, names_a_sign_in
from minicrawl.http import Request, Response
from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware, RequestStep, keep

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease
    from minicrawl.interfaces import ICrawler

page_visited = object()  # A signal, with a visit.

OK = "ok"
NOT_FOUND = "not found"
FAILED = "failed"
UNSOUND = "unsound"  # blank or damaged, with no error
SKIPPED = "skipped"  # on purpose, as for robots.txt
FILTERED = "filtered"  # before it was queued; another way may still lead there

MAX_FILTERED_REMEMBERED = 10_000

_CUT_SHORT = frozenset(["dataloss", "incomplete", "truncated"])
_FOR_GOOD = (301, 308)


class Visit(NamedTuple):
    origin: str  # before any redirect
    url: str
    state: str
    request: bytes | None = None  # its fingerprint
    is_diverted: bool = False  # to another page, by a redirect that is not for good
    callback: str | None = None
    links: int = 0
    items: int = 0
    first_link: str | None = None
    look: int | None = None


class VisitReporter(BaseSpiderMiddleware):
    def __init__(self, crawler: ICrawler) -> None:
        super().__init__(crawler)
        self._fingerprint = crawler.request_fingerprinter.fingerprint
        self._first_links: WeakKeyDictionary[Response, str] = WeakKeyDictionary()
        # Every page at the limit of depth may have the same hundred links.
        self._send_once = lru_cache(MAX_FILTERED_REMEMBERED)(self._send)
        crawler.failures.watchers.append(self._report_failure)
        connect = crawler.signals.connect
        connect(self._report_lease, events.lease_scraped)
        connect(self._report_filtered, omissions.request_filtered)
        connect(self._report_filtered, events.replacement_dropped)
        connect(self._report_damage, omissions.page_damaged)

    def _step_for(self, response: Response | None) -> RequestStep:
        if response is None:
            return keep
        is_first = True

        def note_first(request: Request) -> Request:
            nonlocal is_first
            if is_first:
                is_first = False
                self._first_links[response] = request.url
            return request

        return note_first

    def _report_lease(self, lease: Lease) -> None:
        request = lease.request
        assert request is not None
        response = lease.result if isinstance(lease.result, Response) else None
        visit = Visit(
            origin=_origin_of(request),
            url=request.url if response is None else response.url,
            state=state_of(lease),
            request=self._fingerprint(request),
            is_diverted=lease.landing is not None and _is_for_now(request),
            callback=getattr(request.callback, "__name__", "parse"),
            links=lease.requests,
            items=lease.items,
            first_link=None if response is None else self._first_links.pop(response, None),
            look=None if response is None else look_of(response),
        )
        self._send(visit)

    def _report_filtered(self, request: Request) -> None:
        state = state_of_filtered(request)
        is_diverted = _landing(request) is not None and _is_for_now(request)
        self._send_once(Visit(_origin_of(request), request.url, state, is_diverted=is_diverted))

    def _report_damage(self, url: str) -> None:
        self._send(Visit(url, url, UNSOUND))

    def _report_failure(self, kind: str, url: str | None) -> None:
        """For what a page's lease does not show, such as a worker's death."""
        if url is not None and kind in ("code", "export"):
            self._send(Visit(url, url, FAILED))

    def _send(self, visit: Visit) -> None:
        self.crawler.signals.send_catch_log(page_visited, visit=visit)


def _origin_of(request: Request) -> str:
    passed = request.meta.get("redirect_urls")
    return passed[0] if passed else request.url


def _is_for_now(redirected: Request) -> bool:
    return any(each not in _FOR_GOOD for each in redirected.meta.get("redirect_reasons", ()))


def _is_sign_in(landing: tuple[str, str] | None) -> bool:
    """A site may have such a word in all its addresses, as in /authors/."""
    if landing is None:
        return False
    end, start = landing
    return bool(names_a_sign_in(end)) and not names_a_sign_in(start)


def state_of_filtered(request: Request) -> str:
    return FAILED if _is_sign_in(_landing(request)) else FILTERED


def _landing(request: Request) -> tuple[str, str] | None:
    return landing_of(request) if request.meta.get("redirect_urls") else None


def state_of(lease: Lease) -> str:
    """The status counts whether or not the spider handles it."""
    response = lease.result
    if not isinstance(response, Response):
        return SKIPPED if lease.outcome is None else FAILED
    if response.status in (404, 410):
        return NOT_FOUND
    if lease.failure is not None or response.status >= 400 or response.status == 304:
        return FAILED
    if not _CUT_SHORT.isdisjoint(response.flags):
        return FAILED
    if lease.items:
        return OK
    if _is_sign_in(lease.landing):
        return FAILED
    is_blank = response.status != 204 and (not response.body or response.body.isspace())
    return UNSOUND if is_blank and not lease.requests else OK
