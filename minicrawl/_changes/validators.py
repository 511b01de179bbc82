"""Asks for a page with its validators, and answers a 304 with the history's copy.

The callback then runs as on any night. So it gives the page's links, and a changed spider takes
effect.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Self
from weakref import WeakKeyDictionary

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._changes.copies import Copy, CopyReader, variant_of
from minicrawl._changes.history import FILE_NAME, folder_of
from minicrawl.downloadermiddlewares._caveats import Caveat
from minicrawl.exceptions import NotConfigured
from minicrawl.http.request import NO_CALLBACK
from minicrawl.responsetypes import responsetypes

if TYPE_CHECKING:
    from minicrawl.http import Headers, Request, Response
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.changes")

page_copied = object()  # A signal, with a URL and its copy. None says that it has none any more.

_CONDITIONS = {b"ETag": b"If-None-Match", b"Last-Modified": b"If-Modified-Since"}
_OF_THE_SPIDER = (*_CONDITIONS.values(), b"Range")
_OF_THE_BODY = (b"Content-Length", b"Content-Encoding", b"Content-Type", b"Transfer-Encoding")
_UNREADABLE = "Pages whose copy in the history could not be read: %s, such as %s"


class ValidatorsMiddleware:
    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        # An archive must have whole pages, and has no other answer to give.
        has_archive = settings["ARCHIVE_FILE"] or settings["REPLAY_FILES"]
        if has_archive or not settings.getbool("SINCE_VALIDATORS"):
            raise NotConfigured
        self._crawler = crawler
        self._reader = CopyReader(folder_of(crawler) / FILE_NAME)
        self._asked_about: WeakKeyDictionary[Request, Copy] = WeakKeyDictionary()
        self._unreadable = Caveat(crawler, "changes/unreadable_copies", logger, _UNREADABLE)
        crawler.signals.connect(self._reader.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> Deferred[None] | None:
        self._take_back_question(request)
        found = self._reader.read(request.url) if _can_be_copied(request) else None
        if found is None:
            return None
        asked: Deferred[None] = found.addCallback(self._ask, request)
        return asked.addErrback(self._pass_over, request)

    def process_response(self, request: Request, response: Response) -> Response:
        copy = self._take_back_question(request)
        if response.status == 304 and copy is not None:
            self._crawler.stats.inc_value("changes/not_modified")
            return _revived(copy, response)
        # A flag says that it is cut short, or from a cache.
        if response.status != 200 or response.flags or not _can_be_copied(request):
            return response
        new = _copy_of(request, response)
        if new is not None or copy is not None:
            self._crawler.signals.send_catch_log(page_copied, url=request.url, copy=new)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._take_back_question(request)

    def _ask(self, copy: Copy | None, request: Request) -> None:
        if copy is not None and copy.variant == variant_of(request, copy.headers):
            self._asked_about[request] = copy
            for validator, condition in _CONDITIONS.items():
                if value := copy.headers.get(validator):
                    request.headers[condition] = value

    def _pass_over(self, failure: Failure, request: Request) -> None:
        self._unreadable.count(request.url, str(failure.value))

    def _take_back_question(self, request: Request) -> Copy | None:
        """A redirect or a retry must not inherit it."""
        copy = self._asked_about.pop(request, None)
        if copy is not None:
            for condition in _CONDITIONS.values():
                request.headers.pop(condition, None)
        return copy


def _can_be_copied(request: Request) -> bool:
    """Files for the pipelines, robots.txt and the parts of a rendered page have no callback."""
    return (
        request.method == "GET"
        and request.callback is not NO_CALLBACK
        and not (request.body or request.meta.get("dont_cache"))
        and not any(name in request.headers for name in _OF_THE_SPIDER)
    )


def _copy_of(request: Request, response: Response) -> Copy | None:
    headers = response.headers
    if not any(map(headers.get, _CONDITIONS)):
        return None
    if b"no-store" in _joined(headers, b"Cache-Control") or b"*" in _joined(headers, b"Vary"):
        return None
    kept = headers.copy()
    kept.pop(b"Set-Cookie", None)  # It would undo tonight's session.
    return Copy(kept, response.body, variant_of(request, headers))


def _joined(headers: Headers, name: bytes) -> bytes:
    return b",".join(headers.getlist(name)).lower()


def _revived(copy: Copy, answer: Response) -> Response:
    headers = copy.headers.copy()
    headers.update(each for each in answer.headers.items() if each[0].title() not in _OF_THE_BODY)
    cls = responsetypes.from_args(headers=headers, url=answer.url, body=copy.body)
    return cls(
        url=answer.url,
        headers=headers,
        body=copy.body,
        flags=[*answer.flags, "not_modified"],
        certificate=answer.certificate,
        ip_address=answer.ip_address,
        protocol=answer.protocol,
    )
