"""Waits for a host that was answering and now fails throughout.

    answering --> suspected --> paused --> given up
        ^-------------'------------'----------'  any answer

Pages that fail may be broken ones. So after a few in a row, and before any is given up, a *known
page* is asked for: one that has answered lately and, if that fails, the host's first.

    known pages that fail   taken for                   pages not yet tried
    all                     an outage                   wait, and fail with it
    some                    one behind a cache          scout between pauses, and fail with it
    none                    broken pages, unless they   are all sent
                            are most of the host

While the host is paused its own requests are the probes, one at a time, and each that fails goes
back to the queue with its retries unspent. They may be broken too, so the known page that failed is
also asked for in each round.
"""

from __future__ import annotations

import logging
import math
from collections import Counter
from typing import TYPE_CHECKING, Any, Self

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import returns_deferred
from minicrawl._components.loading import load_component
from minicrawl.core.events import TAKES_NO_TURN
from minicrawl.core.losses import PROBE, HostDownError
from minicrawl.downloadermiddlewares._hosts import (
    SUSPECT_AT_PAGES,
    Extent,
    Host,
    Hosts,
    Outage,
    Streak,
    origin_of,
)
from minicrawl.downloadermiddlewares._probes import (
    CHECK,
    begin_probe,
    end_probe,
    known_page_request,
)
from minicrawl.exceptions import ConfigurationError, IgnoreRequest, NotConfigured
from minicrawl.http import Request, Response

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["HostDownError", "OutageMiddleware"]

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 5
# So many new pages in a row, and two for each answer, outweigh known pages: a cache may serve them.
OVERWHELMING_PAGES = 16
SCOUTS_EACH_ROUND = 50
# A crawl does not stand still for so few hosts, if they are a small part of it.
FEW_HOSTS = 10
# A host that comes and goes must not keep a broken page alive.
MAX_EXCUSES = 3
_UNAVAILABLE = "HTTP status 503"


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
        self._excuses: Counter[int] = Counter()  # by page
        self._max_retries = settings.getint("RETRY_TIMES")
        self._do_retries_come_last = settings.getint("RETRY_PRIORITY_ADJUST") < 0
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
        host = self._down and self._down.get(origin_of(request.url))
        if host and TAKES_NO_TURN not in request.meta:  # A part of a page cannot be made to wait.
            self._probe_or_refuse(host, request)

    def process_response(self, request: Request, response: Response) -> Any:
        was_probe = PROBE in request.meta
        if was_probe:
            end_probe(request)
        status = response.status
        if status >= 500:
            if status not in self._codes or "cached" in response.flags:
                return response
            return self._failed(request, f"HTTP status {status}", response, was_probe)
        url = request.url
        origin = origin_of(url)
        host = self._hosts.get(origin)
        if host and host.answers < host.look_at:
            host.answers += 1
            self._answers += 1
        elif url.startswith("http") and "cached" not in response.flags:
            self._answered(host, request, response)
        return response

    def process_exception(self, request: Request, exception: Exception) -> Any:
        was_probe = PROBE in request.meta
        if was_probe:
            end_probe(request)
        if isinstance(exception, self._errors):
            return self._failed(request, type(exception).__name__, None, was_probe)
        # By its text, which is all that the other processes know of a lost robots.txt.
        if isinstance(exception, IgnoreRequest) and HostDownError.__name__ in str(exception):
            raise HostDownError(str(exception))
        return None

    # Telling an outage from broken pages

    def _answered(self, host: Host | None, request: Request, response: Response) -> None:
        if CHECK in request.meta or TAKES_NO_TURN in request.meta:
            return
        if _is_robots_txt(request) and not (host and host.outage):
            return  # Often a static file, which outlives the site behind it.
        host = host or self._hosts.add(origin_of(request.url))
        host.answers += 1
        self._answers += 1
        host.streak = None
        if host.outage is not None:
            self._resume(host)
        if not _is_robots_txt(request):
            self._hosts.note_answer(host, request, response)

    def _failed(
        self, request: Request, cause: str, otherwise: Response | None, was_probe: bool
    ) -> Any:
        host = self._hosts.get(origin_of(request.url))
        if host is None or request.meta.get("dont_retry") or TAKES_NO_TURN in request.meta:
            return otherwise
        streak = host.begin_streak()
        page = hash((request.url, request.body))
        is_new = page not in streak.pages and not request.meta.get("retry_times")
        streak.pages.add(page)
        streak.first_attempts += is_new
        if host.outage and host.outage.extent == "none" and is_new and not host.outage.is_given_up:
            self._hosts.end_outage(host)  # There is more to try, so it is too early to wait.
            self._hosts.publish(host)
            was_probe = False
        was_down = was_probe or host.outage is not None

        def decide(_: None = None) -> Request | Response | None:
            if host.outage is not None:
                return self._keep(host, host.outage, request, cause, is_new)
            # The host has answered since, or is only finishing what it took on before it failed.
            if (was_down or streak.is_confirmed) and self._excuses[page] < MAX_EXCUSES:
                self._excuses[page] += 1
                return self._requeue(request)
            return otherwise

        if host.outage is None:
            self._suspect(host, streak, request, cause, is_new)
        elif host.outage.witness and streak.waiters is None and self._ends_round(host, is_new):
            self._check(host, streak, host.outage.witness, request, cause)
        if streak.waiters is None:
            return decide()
        checked: Deferred[None] = Deferred()
        streak.waiters.append(checked)
        self.crawler.slots.park(request, checked)
        return checked.addCallback(decide)

    def _suspect(
        self, host: Host, streak: Streak, request: Request, cause: str, is_new: bool
    ) -> None:
        if streak.waiters is not None:
            return
        url = host.page_to_check(request.url)
        is_overwhelming = streak.first_attempts >= max(OVERWHELMING_PAGES, 2 * host.answers)
        are_all_tried = not is_new and self._do_retries_come_last
        if url is None:
            if streak.first_attempts >= OVERWHELMING_PAGES // 2:
                self._pause(host, request, cause, "all")
        elif host.answers and streak.checked and is_overwhelming and are_all_tried:
            self._pause(host, request, cause, "none")
        elif self._is_check_due(streak, request, cause):
            streak.is_last_attempt_checked |= self._retries_left(request) <= 0
            self._check(host, streak, url, request, cause)

    def _is_check_due(self, streak: Streak, request: Request, cause: str) -> bool:
        unchecked = len(streak.pages) - streak.checked
        if streak.checked and cause == _UNAVAILABLE:
            return True  # Only an answer keeps the backoff from doubling for each broken page.
        retries_left = self._retries_left(request)
        if retries_left <= 0:  # The host may have failed since an earlier attempt's check.
            return unchecked > 0 or not streak.is_last_attempt_checked
        if _is_robots_txt(request):  # Every page waits for it, so no other can fail with it.
            return unchecked > 0
        # Before a last attempt too: a check after it may find the outage over, and blame the page.
        fewest = 1 if retries_left == 1 else SUSPECT_AT_PAGES
        return unchecked >= min(max(fewest, streak.checked), OVERWHELMING_PAGES)

    def _retries_left(self, request: Request) -> int:
        limit = request.meta.get("max_retry_times")
        retries: int = request.meta.get("retry_times", 0)
        return int(self._max_retries if limit is None else limit) - retries

    @returns_deferred
    async def _check(
        self, host: Host, streak: Streak, url: str, failed: Request, cause: str
    ) -> None:
        """Pages that fail meanwhile wait for what it finds."""
        waiters = streak.waiters = []
        outage = host.outage
        is_down = await self._is_down(url, failed)
        streak.checked = len(streak.pages)
        streak.is_confirmed = bool(is_down)
        if is_down and outage is None:
            since = self.crawler.clock.seconds()
            first = host.first_page or url
            is_partial = first != url and await self._is_down(first, failed) is False
            if host.streak is streak and host.outage is None:
                self._pause(host, failed, cause, "some" if is_partial else "all", url, since)
        elif is_down is False and outage is not None and host.outage is outage:
            host.streak = None
            self._resume(host)
        elif not is_down:  # A cache may hold this one and not the next.
            host.recent_pages = (*host.recent_pages[1:], *host.recent_pages[:1])
        streak.waiters = None
        for waiter in waiters:
            if not waiter.called:  # Or the closing crawl has recalled it.
                waiter.callback(None)

    async def _is_down(self, url: str, failed: Request) -> bool | None:
        """None if the request was not sent, or failed in a way that tells nothing."""
        check = known_page_request(url, failed)
        begin_probe(check, self.crawler.settings)
        self.crawler.stats.inc_value("outage/checks")
        try:
            response = await self.crawler.engine.download(check)
        except Exception as error:
            return isinstance(error, self._errors) or None
        return response.status in self._codes

    # The outage

    def _pause(
        self,
        host: Host,
        request: Request,
        cause: str,
        extent: Extent,
        witness: str | None = None,
        since: float | None = None,
    ) -> None:
        slots = self.crawler.slots
        key = str(slots.key_of(request))
        since = self.crawler.clock.seconds() if since is None else since
        self._hosts.begin_outage(
            host, Outage(key, slots.slot(key).concurrency, since, extent, witness)
        )
        self._hosts.publish(host)
        self.crawler.stats.inc_value("outage/count")
        logger.warning(
            "%s has stopped answering (%s). Waiting for it for up to %g seconds (OUTAGE_WAIT).",
            host.name,
            cause,
            self._wait,
        )

    def _resume(self, host: Host) -> None:
        assert host.outage is not None
        seconds = self.crawler.clock.seconds() - host.outage.since
        logger.info("%s answers again, after %.0f seconds", host.name, seconds)
        self._hosts.end_outage(host)
        self._hosts.publish(host)

    def _ends_round(self, host: Host, is_new: bool) -> bool:
        """Whether a pause follows this failure."""
        outage = host.outage
        assert outage is not None
        if outage.is_given_up:
            return False
        if is_new and outage.extent != "all" and outage.scouts < SCOUTS_EACH_ROUND:
            return False
        return outage.next_probe <= self.crawler.clock.seconds() < outage.since + self._wait

    def _keep(
        self, host: Host, outage: Outage, request: Request, cause: str, is_new: bool
    ) -> Request:
        """The request to queue in place of one whose host is to blame for its failure."""
        outage.cause = cause
        now = self.crawler.clock.seconds()
        left = outage.since + self._wait - now
        step = -1
        if not outage.is_given_up:
            is_new_round = self._ends_round(host, is_new)
            outage.scouts = 0 if is_new_round else outage.scouts + is_new
            if left <= 0 or (is_new_round and self._is_holding_up_the_crawl(outage)):
                self._give_up(host, outage, now)
            elif is_new_round:
                # By turns the next probe is this page, since some sites fail every first
                # attempt, and another, since this one may be broken.
                outage.rounds += 1
                step = 1 if outage.rounds % 2 and outage.extent == "all" else -2
                outage.pause = min(2 * outage.pause or FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS)
                outage.next_probe = now + min(outage.pause, left)
                outage.answers_elsewhere = self._answers
                self.crawler.slots.sleep(outage.slot, min(outage.pause, left))
        if outage.is_given_up:
            raise self._loss(host)
        return self._requeue(request, step)

    def _requeue(self, request: Request, step: int = 0) -> Request:
        self.crawler.stats.inc_value("outage/requeued")
        return request.replace(dont_filter=True, priority=request.priority + step)

    def _is_holding_up_the_crawl(self, outage: Outage) -> bool:
        if outage.answers_elsewhere != self._answers or outage.pause <= FIRST_PAUSE_SECONDS:
            return False
        failing = [host for host in self._hosts.values() if host.streak or host.outage]
        are_few = len(failing) <= min(FEW_HOSTS, len(self._hosts) // 5)
        return are_few and 10 * sum(host.answers for host in failing) < self._answers

    def _give_up(self, host: Host, outage: Outage, now: float) -> None:
        outage.next_probe = now + self._wait
        self._hosts.give_up(outage, self._hosts.share_of(host))
        self._hosts.publish(host)
        logger.warning(
            "%s is still down after %.0f seconds. Its requests no longer wait for it.",
            host.name,
            now - outage.since,
        )

    def _probe_or_refuse(self, host: Host, request: Request) -> None:
        outage = host.outage
        assert outage is not None
        is_owed_a_try = outage.extent == "none" and not request.meta.get("retry_times")
        if outage.is_given_up and not is_owed_a_try and CHECK not in request.meta:
            now = self.crawler.clock.seconds()
            outage.refused += 1
            # If a part of the site works, ever rarer samples of the queue may find more of it.
            is_sample = outage.extent == "some" and outage.refused.bit_count() == 1
            if now < outage.next_probe and not is_sample:
                raise self._loss(host)
            outage.next_probe = now + max(self._wait, MAX_PAUSE_SECONDS)
        begin_probe(request, self.crawler.settings)

    def _loss(self, host: Host) -> HostDownError:
        assert host.outage is not None
        return HostDownError(
            f"{host.name} has stopped answering ({host.outage.cause}). "
            "To wait longer for it, raise OUTAGE_WAIT."
        )


def _is_robots_txt(request: Request) -> bool:
    return request.url.endswith("/robots.txt")
