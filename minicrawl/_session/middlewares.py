"""The two ends of the downloader's chain: requests wait at one, responses are judged at the other.

The gate comes before anything adds a cookie or a token. The check comes before the cache, the
cookie jar and the redirects see a response.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import to_deferred
from minicrawl._session import originals
from minicrawl._session.keeper import GOOD_RESPONSES, Keeper
from minicrawl._session.originals import HAS_EXPIRED, ORIGINAL, PROBE, SENT_UNDER
from minicrawl._session.session import Session
from minicrawl._session.signin import OUTSIDE, SIGNS_IN, is_caller_signing_in, mark
from minicrawl.core.events import replacement_dropped
from minicrawl.core.losses import AlwaysExpired
from minicrawl.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from minicrawl.downloadermiddlewares.redirect import REDIRECT_CODES
from minicrawl.exceptions import NotConfigured
from minicrawl.http import HtmlResponse, Request, Response, TextResponse
from minicrawl.http.refresh import get_meta_refresh
from minicrawl.spiders._session import expiry_test

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler


class SessionGate:
    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._session = Session.of(crawler)
        self._keeper = None if crawler.is_worker else Keeper(crawler, self._session)
        self._may_expire = expiry_test(crawler.spider) is not None

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> Request | Deferred[Request | None] | None:
        if request.meta.get(OUTSIDE):
            return None
        if is_caller_signing_in():
            mark(request)
            return None
        if not self._session.is_suspended:
            return self._let_out(None, request)
        self._note_suspect(request)
        wait: Deferred[Any] = self._crawler.slots.park(request, self._session.when_open())
        return wait.addCallback(self._let_out, request)

    def process_response(self, request: Request, response: Response) -> Response:
        originals.forget(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        originals.forget(request)

    def _note_suspect(self, request: Request) -> None:
        """A redirect that waits on its way to the sign-in page is as good as expired."""
        session = self._session
        is_current = request.meta.get(SENT_UNDER) == session.state.id
        if is_current and request.url.partition("?")[0] == session.sign_in_page:
            _tell_expired(session, request)

    def _let_out(self, _: None, request: Request) -> Request | None:
        if not self._may_expire:
            return None
        meta = request.meta
        if HAS_EXPIRED in meta and meta[ORIGINAL]["url"] in self._session.state.blamed:
            raise AlwaysExpired(
                "It looks expired even after a new sign-in, while other pages do not. If it signs "
                "out, do not follow it; if it is forbidden, have session_expired() say no to it."
            )
        session_id = self._session.state.id
        is_stale = meta.get(SENT_UNDER, session_id) != session_id
        if is_stale and "redirect_urls" in meta:
            # It may be on its way to the sign-in page, which now leads somewhere else.
            if meta[ORIGINAL]["method"] in ("GET", "HEAD"):
                return originals.again(request)
            session_id = meta[SENT_UNDER]  # A form that was accepted must not be sent twice.
        originals.remember(request, session_id)
        return None


class SessionCheck:
    def __init__(self, crawler: ICrawler) -> None:
        looks_expired = expiry_test(crawler.spider)
        if looks_expired is None:
            raise NotConfigured
        self._looks_expired = looks_expired
        self._crawler = crawler
        self._session = Session.of(crawler)
        self._has_cache = crawler.settings.getbool("HTTPCACHE_ENABLED")
        self._inflater = HttpCompressionMiddleware(crawler=crawler)
        self._inflater.open_spider(crawler.spider)
        self._inflater.stats = None  # The chain's own will count the response.
        self._told_good = ""  # for which session
        self._told_private = ""
        crawler.signals.connect(self._dropped, replacement_dropped)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Any:
        if request.meta.get(SIGNS_IN):
            self._session.cookies.update(map(_name_of, response.headers.getlist("Set-Cookie")))
        if SENT_UNDER not in request.meta or request.meta.get(OUTSIDE):
            return response
        readable = self._inflater.process_response(request, response)
        if readable.request is None:
            readable.request = request
        verdict = to_deferred(None).addCallback(
            lambda _: to_deferred(self._looks_expired(readable))
        )
        if not isinstance(readable, TextResponse):
            verdict.addErrback(lambda _: False)  # A test that was written for pages has met a file.
        return verdict.addCallback(self._judge, request, response, readable)

    def _judge(
        self, is_expired: object, request: Request, response: Response, readable: Response
    ) -> Request | Response:
        meta = request.meta
        if is_expired:
            return self._send_again(request, response)
        if not self._session.is_current(meta[SENT_UNDER]):
            self._drop_old_cookies(response)
        is_redirect = response.status in REDIRECT_CODES and b"Location" in response.headers
        if self._has_cache and (is_redirect or _is_refresh(readable)):
            meta["_dont_cache"] = True  # Only its end will show whether it is an expiry.
        if is_redirect:
            return response
        if PROBE in meta:
            return originals.as_duplicate(request)
        if "cached" not in response.flags and response.status < 500:
            self._note_good(request, readable)
        return response

    def _send_again(self, request: Request, response: Response) -> Request:
        meta = request.meta
        if "cached" in response.flags:  # It says nothing of this session.
            return originals.again(request, dont_cache=True)
        self._crawler.stats.inc_value("session/expired")
        if "redirect_urls" in meta:
            self._session.sign_in_page = request.url.partition("?")[0]
        is_blamed = meta[ORIGINAL]["url"] in self._session.state.blamed
        if meta[SENT_UNDER] == self._session.state.id and not is_blamed:
            _tell_expired(self._session, request)
        return originals.again(request, **{HAS_EXPIRED: meta.get(HAS_EXPIRED, 0) + 1})

    def _note_good(self, request: Request, response: Response) -> None:
        self._crawler.stats.inc_value(GOOD_RESPONSES)
        session_id = request.meta[SENT_UNDER]
        session = self._session
        if session_id != session.state.id:
            return
        is_page = isinstance(response, TextResponse) and response.status == 200
        url = request.url if is_page and request.method == "GET" else ""
        if url:
            session.good_pages.append(url)
        if self._told_good != session_id:
            self._told_good = session_id
            session.tell("good", session_id, url)
        if HAS_EXPIRED in request.meta:
            if session.last["mended"] != session_id:
                session.tell("mended", session_id)
            if url and self._told_private != session_id:
                self._told_private = session_id
                session.tell("private", url)

    def _drop_old_cookies(self, response: Response) -> None:
        """A late answer under the last session must not undo the sign-in."""
        lines = response.headers.getlist("Set-Cookie")
        kept = [line for line in lines if _name_of(line) not in self._session.cookies]
        if len(kept) < len(lines):
            del response.headers["Set-Cookie"]
            for line in kept:
                response.headers.appendlist("Set-Cookie", line)

    def _dropped(self, request: Request) -> None:
        """The page that was seen before may be the sign-in page, and only fetching it tells."""
        if SENT_UNDER in request.meta and "redirect_urls" in request.meta:
            self._crawler.engine.crawl(originals.as_probe(request))


def _tell_expired(session: Session, request: Request) -> None:
    original = request.meta[ORIGINAL]
    times = request.meta.get(HAS_EXPIRED, 0)
    if session.good_pages and not session.is_suspended:
        session.tell("served", *session.good_pages)
    session.tell("expired", session.state.id, original["url"], times, original["method"])


def _name_of(cookie_line: bytes) -> str:
    return cookie_line.partition(b"=")[0].strip().decode("latin-1")


def _is_refresh(response: Response) -> bool:
    if b"Refresh" in response.headers:
        return True
    return isinstance(response, HtmlResponse) and bool(get_meta_refresh(response)[1])
