"""What is known of each host's health, and the part of it that all processes share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from minicrawl._log import hide_passwords

if TYPE_CHECKING:
    from twisted.internet.defer import Deferred

    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

TOPIC = "host"
MAX_HOSTS = 20_000
MAX_SHARED_AT_FIRST_ANSWER = 1000  # Later hosts are shared once they have given a few pages.
SHARED_AT_ANSWER = 10
SUSPECT_AT_PAGES = 3


def origin_of(url: str) -> str:
    end = url.find("/", 8)
    return url[:end] if end > 0 else url


@dataclass(slots=True)
class Outage:
    slot: str
    concurrency: int  # the slot's, to go back to
    since: float
    is_partial: bool = False  # The known page still answers.
    is_given_up: bool = False
    cause: str = "no answer"
    rounds: int = 0
    pause: float = 0.0
    next_probe: float = 0.0
    answers_elsewhere: int = -1  # at the last probe
    refused: int = 0


@dataclass(slots=True)
class Streak:
    """The different pages that have failed since the host's last answer."""

    pages: set[int] = field(default_factory=set)
    first_attempts: int = 0
    check_at: int = SUSPECT_AT_PAGES
    waiters: list[Deferred[None]] | None = None  # while the known page is being asked for


@dataclass(slots=True)
class Host:
    origin: str
    known_page: str | None = None  # It has answered, and is safe to ask for again.
    answers: int = 0
    streak: Streak | None = None
    outage: Outage | None = None

    @property
    def name(self) -> str:
        return hide_passwords(self.origin)


class Hosts(dict[str, Host]):
    """The hosts that have answered, in this run or an earlier one of its job, by origin."""

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__()
        self.down: dict[str, Host] = {}
        self._crawler = crawler
        self._began = crawler.clock.seconds()
        crawler.shared.holders[TOPIC] = self

    def add(self, origin: str) -> Host:
        if len(self) >= MAX_HOSTS:
            for host in list(self.values())[: MAX_HOSTS // 2]:
                if host.outage is None and host.answers < SHARED_AT_ANSWER:
                    del self[host.origin]
                elif host.outage is None:
                    host.answers //= 2
        host = self[origin] = Host(origin)
        return host

    def introduce(self, host: Host, request: Request, status: int) -> None:
        """One of a host's first answers."""
        is_news = host.answers == 1 and host.known_page is None
        if host.known_page is None and request.method == "GET" and status < 300:
            host.known_page = request.url
            is_news = True
        if is_news if len(self) <= MAX_SHARED_AT_FIRST_ANSWER else host.answers == SHARED_AT_ANSWER:
            self.publish(host)

    def begin_outage(self, host: Host, outage: Outage) -> None:
        host.outage = outage
        self.down[host.origin] = host
        self._crawler.slots.slot(outage.slot).concurrency = 1

    def widen(self, outage: Outage) -> None:
        slot = self._crawler.slots.slot(outage.slot)
        slot.concurrency = max(slot.concurrency, outage.concurrency)

    def end_outage(self, host: Host) -> None:
        if host.outage is not None:
            self.widen(host.outage)
            del self.down[host.origin]
            host.outage = None
            host.streak = None

    def publish(self, host: Host) -> None:
        outage = host.outage
        state = outage and [outage.slot, outage.concurrency, outage.since, outage.is_given_up]
        self._crawler.shared.publish(TOPIC, host.origin, [host.origin, host.known_page, state])

    def hear(self, value: Any) -> None:
        origin, known_page, state = value
        host = self.get(origin) or self.add(origin)
        host.known_page = host.known_page or known_page
        if state is None:
            self.end_outage(host)
            return
        slot, concurrency, since, is_given_up = state
        if since < self._began:
            return  # An earlier run's. This one looks for itself.
        if host.outage is None:
            self.begin_outage(host, Outage(slot, concurrency, since))
        assert host.outage is not None
        host.outage.concurrency = max(host.outage.concurrency, concurrency)
        if is_given_up and not host.outage.is_given_up:
            host.outage.is_given_up = True
            host.outage.next_probe = 2 * self._crawler.clock.seconds() - since
            self.widen(host.outage)
