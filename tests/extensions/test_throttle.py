import pytest

from tests.support.crawling import spider
from tests.support.simulation import Simulation, page


def last_gap(latency, status=200, **settings):
    pages = spider(start_urls=[f"http://a.test/{n}" for n in range(30)], parse=lambda *_: None)
    settings |= {"AUTOTHROTTLE_ENABLED": True, "RANDOMIZE_DOWNLOAD_DELAY": False}
    run = Simulation(pages, settings, lambda r: page(r, status=status), lambda _: latency).run()
    return pytest.approx(run.times()[-1] - run.times()[-2], abs=0.01)


def test_the_delay_settles_at_the_latency_over_the_target():
    assert last_gap(0.4) == 0.4
    assert last_gap(0.4, AUTOTHROTTLE_TARGET_CONCURRENCY=2) == 0.2


def test_the_delay_stays_within_its_bounds():
    assert last_gap(0.1, DOWNLOAD_DELAY=1) == 1
    assert last_gap(0.1, DOWNLOAD_SLOTS={"a.test": {"delay": 2}}) == 2
    assert last_gap(20, AUTOTHROTTLE_MAX_DELAY=8) == 8


def test_fast_error_replies_never_speed_a_crawl_up():
    assert last_gap(0.01, status=404) == 5
