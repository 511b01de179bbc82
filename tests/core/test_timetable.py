"""meta["not_before"], on a clock that starts at 0."""

from datetime import UTC, datetime

import pytest

from minicrawl import Request, Spider
from tests.support.simulation import Simulation


def spider_of(*times):
    class Timed(Spider):
        name = "timed"

        def start_requests(self):
            for name, time in times:
                yield Request(f"http://a.test/{name}", meta={"not_before": time})

        def parse(self, response):
            return None

    return Timed


def test_a_request_waits_without_a_slot_and_keeps_the_crawl_open():
    times = [("late", 900), ("soon", datetime.fromtimestamp(30, UTC)), ("now", None)]
    settings = {"CONCURRENT_REQUESTS": 1, "ROBOTSTXT_OBEY": False}
    crawl = Simulation(spider_of(*times), settings).run()
    assert [crawl.times(name) for name in ("now", "soon", "late")] == [[0], [30], [900]]
    assert crawl.crawler.failures.close_reason == "finished"


def test_a_stopped_crawl_does_not_wait_and_leaves_no_timer():
    crawl = Simulation(spider_of(("late", 900)), {"CLOSESPIDER_TIMEOUT": 10}).run()
    assert (crawl.times(), crawl.clock.getDelayedCalls()) == ([], [])


@pytest.mark.parametrize("value", ["60", True, float("nan"), float("inf"), -1, 1.8e12, [1]])
def test_a_wrong_value_costs_only_its_request(value, caplog):
    crawl = Simulation(spider_of(("page", value), ("page", 5))).run()
    assert crawl.times() == [5]
    assert "Give a datetime, or a Unix time in seconds" in caplog.text
