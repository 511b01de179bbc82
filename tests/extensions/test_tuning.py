import pytest

from minicrawl import Spider
from minicrawl.extensions._tuning import Tuning, parse_setting
from tests.support.simulation import Simulation


class Many(Spider):
    name = "many"
    start_urls = [f"http://a.test/{number}" for number in range(20)]

    def parse(self, response):
        return None


@pytest.mark.parametrize("name", ["CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN"])
def test_more_concurrency_is_used_at_once(name):
    settings = {name: 1, "ROBOTSTXT_OBEY": False}
    crawl = Simulation(Many, settings, latency=lambda request: 10).run(until=1)
    Tuning(crawl.crawler).hear(parse_setting(f"{name}=3"))
    assert crawl.run(until=2).in_flight == 3
    assert crawl.run().most_in_flight == 3
