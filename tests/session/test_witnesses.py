"""A sign-in that fails without a word, told from pages that are forbidden, on a fake clock."""

import pytest

from minicrawl import Request
from tests.support.crawling import spider
from tests.support.simulation import Simulation, page

PAGES = 120


class Club:
    """Page 0 is public. The session is in a cookie, or the site knows it in some other way."""

    def __init__(self, by_cookie, works=lambda sign_ins: True, lasts=None, public=(), forbidden=()):
        self.by_cookie = by_cookie
        self.works = works
        self.lasts = lasts
        self.public = {0, *public}
        self.forbidden = forbidden
        self.signs_out = None
        self.sign_ins = 0
        self.served = 0
        self.is_open = False

    def answer(self, request):
        if request.url.endswith("login"):
            self.sign_ins += 1
            self.is_open = self.works(self.sign_ins)
            return page(request, headers={"Set-Cookie": "sid=1"})
        number = int(request.url.rpartition("/")[2])
        if number in self.public:
            return page(request)
        self.is_open &= number != self.signs_out
        is_known = b"Cookie" in request.headers or not self.by_cookie
        if not (self.is_open and is_known) or number in self.forbidden:
            return page(request, status=401)
        self.served += 1
        self.is_open = self.served != self.lasts
        return page(request)

    def crawl(self, concurrency, links=lambda number: [] if number else range(PAGES - 1, 0, -1)):
        def parse(self, response):
            number = int(response.url.rpartition("/")[2])
            yield {"number": number}
            yield from response.follow_all([f"/{each}" for each in links(number)])

        members = {
            "open_session": lambda self: Request("http://club.test/login"),
            "session_expired": lambda self, response: response.status == 401,
            "start_urls": ["http://club.test/0"],
            "parse": parse,
        }
        settings = {"CONCURRENT_REQUESTS": concurrency}
        return Simulation(spider(**members), settings, self.answer).run()


pytestmark = [
    pytest.mark.parametrize("by_cookie", [True, False]),
    pytest.mark.parametrize("concurrency", [1, 8]),
]


@pytest.mark.parametrize("is_chain", [True, False])
def test_a_public_page_does_not_vouch_for_a_sign_in_that_stopped_working(
    by_cookie, concurrency, is_chain
):
    club = Club(by_cookie, works=lambda sign_ins: sign_ins == 1, lasts=100)
    run = club.crawl(concurrency, *[lambda number: [number + 1]] * is_chain)
    assert run.stats["finish_reason"] == "sign_in_failed"
    assert "download" not in +run.crawler.failures.counts
    assert club.sign_ins <= 5


def test_sign_ins_that_mend_nothing_are_few_however_many_pages_are_public(by_cookie, concurrency):
    public = [number for number in range(PAGES) if number % 8]
    club = Club(by_cookie, works=lambda sign_ins: False, public=public)
    assert club.crawl(concurrency).stats["finish_reason"] == "sign_in_failed"
    assert club.sign_ins <= 8


@pytest.mark.parametrize("public", [(), range(PAGES)])
def test_one_forbidden_page_fails_alone(by_cookie, concurrency, public):
    club = Club(by_cookie, public=set(public) - {50}, forbidden=[50])
    run = club.crawl(concurrency)
    assert len(run.items) == PAGES - 1
    assert not run.crawler.failed


@pytest.mark.parametrize("public", [(), range(50)])
def test_a_page_that_signs_out_fails_alone(by_cookie, concurrency, public):
    club = Club(by_cookie, public=public)
    club.signs_out = 50
    run = club.crawl(concurrency)
    assert len(run.items) == PAGES - 1
    assert club.sign_ins <= 6
    assert not run.crawler.failed


def test_many_forbidden_pages_cost_few_sign_ins_once_a_page_is_known_to_be_private(
    by_cookie, concurrency
):
    forbidden = range(30, PAGES, 10)
    club = Club(by_cookie, lasts=None if by_cookie else 10, forbidden=forbidden)
    run = club.crawl(concurrency)
    assert len(run.items) == PAGES - len(forbidden)
    assert club.sign_ins <= 5
    assert not run.crawler.failed
