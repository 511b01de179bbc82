"""Obeys robots.txt, by RFC 9309."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import to_deferred
from minicrawl._components.hooks import bind_spider
from minicrawl._components.loading import load_component
from minicrawl.core.shared import KEEP_FILE_SECONDS, KEEP_TROUBLE_SECONDS, File
from minicrawl.core.slots import Recalled, Slots
from minicrawl.exceptions import IgnoreRequest, NotConfigured
from minicrawl.http import Request, Response
from minicrawl.http.request import NO_CALLBACK
from minicrawl.urls import strip_url

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.robotstxt import RobotParser

__all__ = ["RobotsTxtMiddleware"]

logger = logging.getLogger(__name__)

MiddlewareT = TypeVar("MiddlewareT", bound="RobotsTxtMiddleware")

MAX_ORIGINS = 20_000
# The file must be fetched the way that the page would be: a proxied crawl never goes direct.
_INHERITED_META = (
    *("proxy", "_auth_proxy", "_auth_checksum"),
    *("bindaddress", "download_verify_certificates"),
)


@dataclass
class _Origin:
    rules: RobotParser | None = None  # None allows everything
    trouble: str = ""  # why the file could not be read, which refuses everything
    expires_at: float = math.inf
    waiters: list[Deferred[None]] | None = field(default_factory=list)  # None once it is known


class RobotsTxtMiddleware:
    DOWNLOAD_PRIORITY = 1000

    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        if not settings.getbool("ROBOTSTXT_OBEY"):
            raise NotConfigured
        self.crawler = crawler
        self._parser_class = load_component(settings["ROBOTSTXT_PARSER"], "ROBOTSTXT_PARSER")
        self._fixed_agent = settings["ROBOTSTXT_USER_AGENT"]
        self._default_agent = settings["USER_AGENT"] or "minicrawl"
        self._origins: dict[str, _Origin] = {}  # the longest unused first
        self._check = bind_spider(self.process_request_2, crawler, 2)

    @classmethod
    def from_crawler(cls: type[MiddlewareT], crawler: ICrawler) -> MiddlewareT:
        return cls(crawler)

    def process_request(self, request: Request, spider: Any = None) -> Deferred[None] | None:
        if request.meta.get("dont_obey_robotstxt") or not request.url.startswith("http"):
            return None
        origin = self._origin_of(request)
        if origin.waiters is None:
            self._judge(None, origin, request)
            return None
        origin.waiters.append(known := Deferred[None]())
        slots: Slots = self.crawler.slots
        return slots.park(request, known).addCallback(self._judge, origin, request)

    def robot_parser(self, request: Request, spider: Any = None) -> Deferred[RobotParser | None]:
        """The rules for a request's origin; None if it has none."""
        origin, known = self._origin_of(request), succeed(None)
        if origin.waiters is not None:
            origin.waiters.append(known := Deferred())
        return known.addCallback(lambda _: origin.rules)

    def process_request_2(
        self, rp: RobotParser | None, request: Request, spider: Any = None
    ) -> None:
        if rp is None:
            return
        agent = self._agent(request)
        if not rp.allowed(request.url, agent):
            self._refuse(request, "Forbidden by robots.txt", robots=(rp, agent))
        if delay := hasattr(rp, "crawl_delay") and rp.crawl_delay(agent):
            self._keep_delay(request, float(delay))

    def _judge(self, _: None, origin: _Origin, request: Request) -> None:
        if origin.trouble:
            self._refuse(request, f"robots.txt could not be read ({origin.trouble})")
        self._check(origin.rules, request)

    def _agent(self, request: Request) -> Any:
        return (
            self._fixed_agent
            or request.headers.get(b"User-Agent")
            or getattr(self.crawler.spider, "user_agent", None)
            or self._default_agent
        )

    def _refuse(self, request: Request, cause: str, **grounds: Any) -> None:
        logger.debug("%s: %s", cause, request)
        self.crawler.stats.inc_value("robotstxt/forbidden")
        self.crawler.failures.dropped(cause, request.url)
        refusal = IgnoreRequest(cause)
        vars(refusal).update(grounds)  # `trace` and `why` find the rule with these.
        raise refusal

    def _keep_delay(self, request: Request, delay: float) -> None:
        slots = self.crawler.slots
        slot = slots.slot(slots.key_of(request))
        if slot.min_delay < delay < math.inf:
            slot.min_delay = delay
            logger.info("%s asks for %g seconds between requests (Crawl-delay)", slot.key, delay)

    def _origin_of(self, request: Request) -> _Origin:
        url = strip_url("/".join(request.url.split("/", 3)[:3]), origin_only=True) + "robots.txt"
        origin = self._origins.pop(url, None)
        if origin is not None and origin.expires_at > self.crawler.clock.seconds():
            self._origins[url] = origin
            return origin
        if len(self._origins) >= MAX_ORIGINS:
            del self._origins[next(iter(self._origins))]
        origin = self._origins[url] = _Origin()
        download = partial(self._download, self._request_for(url, request))
        chain: Deferred[Any] = self.crawler.shared.fetch_once(f"robots:{url}", download)
        chain.addCallback(self._read, origin, url)
        chain.addErrback(lambda failure: self._read(_no_answer(failure), origin, url))
        if self.crawler.signals.has_receivers(signals.robots_parsed):
            chain.addCallback(self._send_parsed, origin, request)
        chain.addCallback(self._announce, origin)
        return origin

    def _request_for(self, url: str, page: Request) -> Request:
        meta = {key: page.meta[key] for key in _INHERITED_META if key in page.meta}
        meta |= {"dont_obey_robotstxt": True, "allow_offsite": True, "dont_sign_in": True}
        request = Request(url, NO_CALLBACK, meta=meta, priority=self.DOWNLOAD_PRIORITY)
        if credentials := page.headers.get(b"Proxy-Authorization"):
            request.headers[b"Proxy-Authorization"] = credentials
        return request

    def _download(self, request: Request) -> Deferred[File]:
        stats = self.crawler.stats

        def answered(response: Response) -> File:
            stats.inc_value("robotstxt/response_count")
            stats.inc_value(f"robotstxt/response_status_count/{response.status}")
            return response.status, response.body

        def failed(failure: Failure) -> File | Deferred[File]:
            if failure.check(Recalled):  # The crawl has closed, which says nothing of the site.
                return Deferred()
            if failure.check(IgnoreRequest):  # Such as endless redirects: there is no file.
                return 404, b""
            stats.inc_value(f"robotstxt/exception_count/{failure.type}")
            return _no_answer(failure)

        stats.inc_value("robotstxt/request_count")
        return to_deferred(self.crawler.engine.download(request)).addCallbacks(answered, failed)

    def _read(self, answer: File, origin: _Origin, url: str) -> None:
        status, content = answer
        if 200 <= status < 300:
            origin.rules = self._parser_class.from_crawler(self.crawler, content)
        elif not 300 <= status < 500:
            origin.trouble = f"HTTP status {status}" if status else content.partition(":")[0]
            logger.warning(
                "Cannot read %s (%s), so that site's requests are refused for the next %d "
                "minutes. Set ROBOTSTXT_OBEY = False to crawl it regardless.",
                *(url, origin.trouble if status else content, KEEP_TROUBLE_SECONDS // 60),
            )

    def _send_parsed(self, _: object, origin: _Origin, request: Request) -> Deferred[Any] | None:
        if origin.trouble:
            return None
        rules = origin.rules or self._parser_class.from_crawler(self.crawler, b"")
        return self.crawler.signals.send_catch_log_deferred(
            signals.robots_parsed, robotparser=rules, request=request
        )

    def _announce(self, _: object, origin: _Origin) -> None:
        seconds = KEEP_TROUBLE_SECONDS if origin.trouble else KEEP_FILE_SECONDS
        origin.expires_at = self.crawler.clock.seconds() + seconds
        waiters, origin.waiters = origin.waiters or [], None
        for waiter in waiters:
            if not waiter.called:
                waiter.callback(None)


def _no_answer(failure: Failure) -> tuple[int, str]:
    return 0, f"{type(failure.value).__name__}: {failure.value}"
