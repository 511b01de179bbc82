"""What is known of each host's health, and the part of it that all processes share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from minicrawl._log import hide_passwords
from minicrawl.core.figures import OK
from minicrawl.core.losses import HOSTS_TOPIC
from minicrawl.http.request import NO_CALLBACK

if TYPE_CHECKING:
    from twisted.internet.defer import Deferred

    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler

MAX_HOSTS = 20_000
MAX_SHARED_AT_FIRST_ANSWER = 1000  # Later hosts are shared once they have given a few pages.
SHARED_AT_ANSWER = 10
SUSPECT_AT_PAGES = 3
RECENT_PAGES = 3
MAX_SAMPLE_GAP = 37  # A prime, so as not to fall in step with a pattern of pages.
MAX_KNOWN_PAGE_BYTES = 2**20

# Which of the pages that the host has answered before fail now.
Extent = Literal["all", "some", "none"]


def origin_of(url: str) -> str:
    end = url.find("/", 8)
    return url[:end] if end > 0 else url


@dataclass(slots=True)
class Outage:
    slot: str
    concurrency: int  # the slot's, to go back to
    since: float
    extent: Extent = "all"
    witness: str | None = None  # the known page that fails
    is_given_up: bool = False
    share: float = 0.0  # the host's, of the crawl's pages when it was given up
    pages: float = 0.0  # and so how many it gave, in all processes
    cause: str = "no answer"
    rounds: int = 0
    pause: float = 0.0
    next_probe: float = 0.0
    answers_elsewhere: int = -1  # at the last probe
    scouts: int = 0  # new pages that have failed since the last pause
    refused: int = 0


@dataclass(slots=True)
class Streak:
    """The different pages that have failed since the host's last answer."""

    pages: set[int] = field(default_factory=set)
    first_attempts: int = 0
    checked: int = 0  # how many pages there were at the last check
    is_confirmed: bool = False  # whether the known page failed then
    is_last_attempt_checked: bool = False
    waiters: list[Deferred[None]] | None = None  # while a known page is being asked for


@dataclass(slots=True)
class Host:
    origin: str
    # The known pages: they have answered, and are safe to ask for again.
    first_page: str | None = None
    recent_pages: tuple[str, ...] = ()  # the next to be asked for comes first
    answers: int = 0
    pages: int = 0  # about how many of the answers were for the spider, unlike files and images
    look_at: int = 0  # Below so many answers, one needs only to be counted.
    streak: Streak | None = None
    outage: Outage | None = None

    @property
    def name(self) -> str:
        return hide_passwords(self.origin)

    def begin_streak(self) -> Streak:
        self.look_at = 0
        self.streak = self.streak or Streak()
        return self.streak

    def page_to_check(self, failed_url: str) -> str | None:
        """One page that fails is no outage, so it cannot be its own witness."""
        is_alone = self.streak is None or len(self.streak.pages) < 2
        known = (*self.recent_pages, self.first_page)
        return next((url for url in known if url and not (is_alone and url == failed_url)), None)


class Hosts(dict[str, Host]):
    """The hosts that have answered, in this run or an earlier one of its job, by origin."""

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__()
        self.down: dict[str, Host] = {}
        self._crawler = crawler
        self._began = crawler.clock.seconds()
        crawler.shared.holders[HOSTS_TOPIC] = self

    def add(self, origin: str) -> Host:
        if len(self) >= MAX_HOSTS:
            for host in list(self.values())[: MAX_HOSTS // 2]:
                if host.outage is None and host.answers < SHARED_AT_ANSWER:
                    del self[host.origin]
                elif host.outage is None:
                    host.answers //= 2
                    host.look_at = 0
        host = self[origin] = Host(origin)
        return host

    def note_answer(self, host: Host, request: Request, response: Response) -> None:
        """Each of a host's first answers, and a sample of the rest."""
        gap = min(host.answers // 4, MAX_SAMPLE_GAP)
        if request.callback is not NO_CALLBACK:
            host.pages += gap if host.look_at else 1
        if host.answers >= SHARED_AT_ANSWER:
            host.look_at = host.answers + gap - 1
        is_news = host.answers == 1 and host.first_page is None
        if request.method == "GET" and response.status < 300:
            url = request.url
            if host.first_page is None:
                host.first_page = url
                is_news = True
            elif len(response.body) <= MAX_KNOWN_PAGE_BYTES and url not in host.recent_pages:
                host.recent_pages = (url, *host.recent_pages[: RECENT_PAGES - 1])
        is_early = is_news and len(self) <= MAX_SHARED_AT_FIRST_ANSWER
        if is_early or host.answers == SHARED_AT_ANSWER:
            self.publish(host)

    def share_of(self, host: Host) -> float:
        return host.pages / max(1, sum(each.pages for each in self.values()))

    def give_up(self, outage: Outage, share: float) -> None:
        outage.is_given_up = True
        outage.share = share
        outage.pages = share * self._crawler.figures.run[OK]
        self.widen(outage)

    def is_main_host_down(self) -> bool:
        """A main host has given more than a third of the pages."""
        pages = self._crawler.figures.run[OK]
        return any(host.outage and 3 * host.outage.pages > pages for host in self.down.values())

    def begin_outage(self, host: Host, outage: Outage) -> None:
        host.begin_streak()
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

    def publish(self, host: Host) -> None:
        outage = host.outage
        state = outage and [
            *(outage.slot, outage.concurrency, outage.since, outage.extent, outage.witness),
            *(outage.is_given_up, outage.share),
        ]
        fact = [host.origin, host.first_page, state, *host.recent_pages]
        self._crawler.shared.publish(HOSTS_TOPIC, host.origin, fact)

    def hear(self, value: Any) -> None:
        origin, first_page, state, *recent_pages = value
        host = self.get(origin) or self.add(origin)
        host.first_page = host.first_page or first_page
        host.recent_pages = tuple(recent_pages) or host.recent_pages
        if state is None:
            if host.outage is not None:
                host.streak = None
                self.end_outage(host)
            return
        heard = Outage(*state)
        if heard.since < self._began:
            return  # An earlier run's. This one looks for itself.
        if host.outage is None:
            self.begin_outage(host, Outage(*state[:5]))
        outage = host.outage
        assert outage is not None
        outage.concurrency = max(outage.concurrency, heard.concurrency)
        if heard.is_given_up and not outage.is_given_up:
            outage.next_probe = 2 * self._crawler.clock.seconds() - heard.since
            self.give_up(outage, heard.share)
