from itertools import pairwise

import pytest

from tests.support.crawling import spider
from tests.support.simulation import Simulation, page

URLS = ["http://a.test/1", "http://a.test/2", "http://b.test/1", "http://b.test/2"]


def refused(replies, urls=URLS, **settings):
    """a.test gives these statuses and headers first, and then its pages."""
    replies = iter(replies)

    def web(request):
        status, headers = next(replies, (200, {})) if "a.test" in request.url else (200, {})
        return page(request, status=status, headers=headers)

    pages = spider(start_urls=urls, parse=lambda self, response: {"url": response.url})
    return Simulation(pages, {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, **settings}, web).run()


@pytest.mark.parametrize(
    ("headers", "pause"),
    [
        ({"Retry-After": "3"}, 3),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:30 GMT"}, 29.9),
        ({"Retry-After": "Sunday, 06-Nov-94 08:49:37 GMT", "Date": "Sun Nov  6 08:49:30 1994"}, 7),
        ({"Retry-After": "9" * 400}, 600),
    ],
)
def test_retry_after_pauses_the_whole_host_and_no_other(headers, pause):
    run = refused([(429, headers)])
    assert run.times("a.test")[:2] == [0, pytest.approx(0.1 + pause)]
    assert run.times("b.test") == [0, 0.1]
    assert len(run.items) == 4


@pytest.mark.parametrize("headers", [{}, *({"Retry-After": each} for each in ("soon", "-1", "0"))])
def test_without_it_the_pause_doubles_up_to_a_cap(headers):
    run = refused([(503, headers)] * 6, URLS[:1], RETRY_TIMES=9, BACKOFF_MAX_DELAY=10)
    gaps = [later - earlier - 0.1 for earlier, later in pairwise(run.times())]
    for gap, most in zip(gaps, [1, 2, 4, 8, 10, 10], strict=True):
        assert most / 2 <= gap <= most


def test_replies_that_were_already_on_their_way_count_as_one():
    urls = [f"http://a.test/{n}" for n in range(8)]
    run = refused([(429, {})] * 8, urls, CONCURRENT_REQUESTS_PER_DOMAIN=8)
    assert 0.6 <= run.times()[8] <= 1.1


def test_a_good_reply_starts_the_doubling_anew():
    run = refused([(503, {})] * 3 + [(200, {}), (503, {})], URLS[:2], RETRY_TIMES=9)
    assert run.times()[5] - run.times()[4] <= 1.1


def test_it_can_be_turned_off():
    run = refused([(429, {"Retry-After": "3"})], BACKOFF_ENABLED=False)
    assert run.times("a.test") == [0, 0.1, 0.2]
