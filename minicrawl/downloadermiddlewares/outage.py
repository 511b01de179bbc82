"""Waits for a host that was answering and now fails throughout.

    answering --> suspected --> paused --> given up
        ^-------------'------------'----------'  any answer

A few different pages that fail in a row may be broken ones, so a page that has answered is asked
for again. If that fails too, the host is paused. Its own requests are then the probes, one at a
time, and each that fails goes back to the queue with its retries unspent.
"""

from __future__ import annotations

import logging
import math
from typing import TYPE_CHECKING, Any, Self

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._components.loading import load_component
from minicrawl.core.losses import PROBE, HostDownError
from minicrawl.downloadermiddlewares._hosts import (
    SHARED_AT_ANSWER,
    Host,
    Hosts,
    Outage,
    Streak,
    origin_of,
)
from minicrawl.exceptions import ConfigurationError, IgnoreRequest, NotConfigured
from minicrawl.http import Request, Response
from minicrawl.http.request import NO_CALLBACK

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["HostDownError", "OutageMiddleware"]

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 5
MIN_PROBE_TIMEOUT = 5
# So many new pages in a row, and nine for each answer, outweigh a known page: a cache may serve it.
OVERWHELMING_PAGES = 16
# A crawl does not stand still for so few hosts, if they are a small part of it.
FEW_HOSTS = 10
_ROUTE_META = ("proxy", "bindaddress", "cookiejar", "download_slot", "download_verify_certificates")
_CHECK = "_outage_check"
_CHECK_META = ("dont_retry", "dont_cache", "dont_redirect", "dont_obey_robotstxt", "allow_offsite")


class OutageMiddleware:
    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        self._wait = settings.getfloat("OUTAGE_WAIT")
        if not 0 <= self._wait < math.inf:
            raise ConfigurationError(
                f"OUTAGE_WAIT is {self._wait:g}. Give it a number of seconds, or 0 to turn it off."
            )
        if not (self._wait and settings.getbool("RETRY_ENABLED")):
            raise NotConfigured
        self.crawler = crawler
        self._hosts = Hosts(crawler)
        self._down = self._hosts.down
        self._answers = 0
        codes = map(int, settings.getlist("RETRY_HTTP_CODES"))
        self._codes = {code for code in codes if code >= 500}
        self._errors = tuple(
            load_component(each, "RETRY_EXCEPTIONS")
            for each in settings.getlist("RETRY_EXCEPTIONS")
        )

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        if self._down and (host := self._down.get(origin_of(request.url))):
            self._probe_or_refuse(host, request)

    def process_response(self, request: Request, response: Response) -> Any:
        if PROBE in request.meta:
            _end_probe(request)
        status = response.status
        if status >= 500:
            if status not in self._codes or "cached" in response.flags:
                return response
            return self._failed(request, f"HTTP status {status}", response)
        url = request.url
        origin = origin_of(url)
        host = self._hosts.get(origin)
        if host and host.answers >= SHARED_AT_ANSWER and not (host.streak or host.outage):
            host.answers += 1
            self._answers += 1
        elif url.startswith("http") and "cached" not in response.flags:
            self._answered(host, request, status)
        return response

    def process_exception(self, request: Request, exception: Exception) -> Any:
        if PROBE in request.meta:
            _end_probe(request)
        if isinstance(exception, self._errors):
            return self._failed(request, type(exception).__name__, None)
        # By its text, which is all that the other processes know of a lost robots.txt.
        if isinstance(exception, IgnoreRequest) and HostDownError.__name__ in str(exception):
            raise HostDownError(str(exception))
        return None

    # Telling an outage from broken pages

    def _answered(self, host: Host | None, request: Request, status: int) -> None:
        if _CHECK in request.meta:
            return
        if _is_robots_txt(request) and not (host and host.outage):
            return  # Often a static file, which outlives the site behind it.
        host = host or self._hosts.add(origin_of(request.url))
        host.answers += 1
        self._answers += 1
        host.streak = None
        if host.outage is not None:
            seconds = self.crawler.clock.seconds() - host.outage.since
            logger.info("%s answers again, after %.0f seconds", host.name, seconds)
            self._hosts.end_outage(host)
            self._hosts.publish(host)
        if host.answers <= SHARED_AT_ANSWER and not _is_robots_txt(request):
            self._hosts.introduce(host, request, status)

    def _failed(self, request: Request, cause: str, otherwise: Response | None) -> Any:
        host = self._hosts.get(origin_of(request.url))
        if host is None or request.meta.get("dont_retry"):
            return otherwise
        if host.outage is None:
            streak = host.streak = host.streak or Streak()
            self._suspect(host, streak, request, cause)
            if streak.waiters is not None:
                checked: Deferred[None] = Deferred()
                streak.waiters.append(checked)
                self.crawler.slots.park(request, checked)
                return checked.addCallback(lambda _: self._keep(host, request, cause) or otherwise)
        return self._keep(host, request, cause) or otherwise

    def _suspect(self, host: Host, streak: Streak, request: Request, cause: str) -> None:
        page = hash((request.url, request.body))
        if page in streak.pages:
            return
        streak.pages.add(page)
        streak.first_attempts += not request.meta.get("retry_times")
        is_overwhelming = streak.first_attempts >= max(OVERWHELMING_PAGES, 9 * host.answers)
        if host.known_page is None:
            if streak.first_attempts >= OVERWHELMING_PAGES // 2:
                self._pause(host, request, cause)
        elif host.answers and is_overwhelming:
            self._pause(host, request, cause, is_partial=True)
        # Every page waits for robots.txt, so no other can fail with it.
        elif streak.waiters is None and (
            len(streak.pages) >= streak.check_at or _is_robots_txt(request)
        ):
            streak.waiters = []
            self._ask_for(host.known_page, request).addBoth(
                self._checked, host, streak, request, cause
            )

    def _ask_for(self, url: str, failed: Request) -> Deferred[Response]:
        meta = {key: failed.meta[key] for key in _ROUTE_META if key in failed.meta}
        meta |= dict.fromkeys((_CHECK, *_CHECK_META), True)
        meta["retry_times"] = 1  # It is a repeat, to any middleware that treats those apart.
        check = Request(url, NO_CALLBACK, meta=meta, dont_filter=True)
        self._begin_probe(check)
        self.crawler.stats.inc_value("outage/checks")
        reply: Deferred[Response] = self.crawler.engine.download(check)
        return reply

    def _checked(
        self, result: Response | Failure, host: Host, streak: Streak, request: Request, cause: str
    ) -> None:
        if isinstance(result, Failure):
            is_down = isinstance(result.value, self._errors)
        else:
            is_down = result.status in self._codes
        streak.check_at = 2 * len(streak.pages)
        if is_down and host.streak is streak and host.outage is None:
            self._pause(host, request, cause)
        waiters = streak.waiters or []
        streak.waiters = None
        for waiter in waiters:
            if not waiter.called:  # Or the closing crawl has recalled it.
                waiter.callback(None)

    # The outage

    def _pause(self, host: Host, request: Request, cause: str, is_partial: bool = False) -> None:
        slots = self.crawler.slots
        key = str(slots.key_of(request))
        now = self.crawler.clock.seconds()
        self._hosts.begin_outage(host, Outage(key, slots.slot(key).concurrency, now, is_partial))
        self._hosts.publish(host)
        self.crawler.stats.inc_value("outage/count")
        logger.warning(
            "%s has stopped answering (%s). Waiting for it for up to %g seconds (OUTAGE_WAIT).",
            host.name,
            cause,
            self._wait,
        )

    def _keep(self, host: Host, request: Request, cause: str) -> Request | None:
        """The request to queue in place of one that has failed, if its host is to blame."""
        outage = host.outage
        if outage is None:
            return None
        outage.cause = cause
        now = self.crawler.clock.seconds()
        left = outage.since + self._wait - now
        step = -1
        if not outage.is_given_up:
            is_new_round = now >= outage.next_probe
            if left <= 0 or (is_new_round and self._is_holding_up_the_crawl(outage)):
                self._give_up(host, outage, now)
            elif is_new_round:
                # By turns the next probe is this page, since some sites fail every first
                # attempt, and another, since this one may be broken.
                outage.rounds += 1
                step = 1 if outage.rounds % 2 else -2
                outage.pause = min(2 * outage.pause or FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS)
                outage.next_probe = now + min(outage.pause, left)
                outage.answers_elsewhere = self._answers
                self.crawler.slots.sleep(outage.slot, min(outage.pause, left))
        if outage.is_given_up:
            raise self._loss(host)
        self.crawler.stats.inc_value("outage/requeued")
        return request.replace(dont_filter=True, priority=request.priority + step)

    def _is_holding_up_the_crawl(self, outage: Outage) -> bool:
        if outage.answers_elsewhere != self._answers or outage.pause <= FIRST_PAUSE_SECONDS:
            return False
        failing = [host for host in self._hosts.values() if host.streak or host.outage]
        are_few = len(failing) <= min(FEW_HOSTS, len(self._hosts) // 5)
        return are_few and 10 * sum(host.answers for host in failing) < self._answers

    def _give_up(self, host: Host, outage: Outage, now: float) -> None:
        outage.is_given_up = True
        outage.next_probe = now + self._wait
        self._hosts.widen(outage)
        self._hosts.publish(host)
        logger.warning(
            "%s is still down after %.0f seconds. Its requests now fail without being sent.",
            host.name,
            now - outage.since,
        )

    def _probe_or_refuse(self, host: Host, request: Request) -> None:
        outage = host.outage
        assert outage is not None
        if outage.is_given_up:
            now = self.crawler.clock.seconds()
            outage.refused += 1
            # If a part of the site works, ever rarer samples of the queue may find more of it.
            is_sample = outage.is_partial and outage.refused.bit_count() == 1
            if now < outage.next_probe and not is_sample:
                raise self._loss(host)
            outage.next_probe = now + max(self._wait, MAX_PAUSE_SECONDS)
        self._begin_probe(request)

    def _begin_probe(self, request: Request) -> None:
        """A host that hangs must not stretch the wait to several whole timeouts."""
        meta = request.meta
        own = meta.setdefault(PROBE, meta.get("download_timeout"))
        usual = float(own or self.crawler.settings.getfloat("DOWNLOAD_TIMEOUT")) or math.inf
        meta["download_timeout"] = min(usual, max(self._wait / 2, MIN_PROBE_TIMEOUT))

    def _loss(self, host: Host) -> HostDownError:
        assert host.outage is not None
        return HostDownError(
            f"{host.name} has stopped answering ({host.outage.cause}). "
            "To wait longer for it, raise OUTAGE_WAIT."
        )


def _end_probe(request: Request) -> None:
    own = request.meta.pop(PROBE)
    request.meta.pop("download_timeout", None)
    if own is not None:
        request.meta["download_timeout"] = own


def _is_robots_txt(request: Request) -> bool:
    return request.url.endswith("/robots.txt")
