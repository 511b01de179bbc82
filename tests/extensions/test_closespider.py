from itertools import count

import pytest
from twisted.internet.task import deferLater

from minicrawl import Request
from minicrawl.exceptions import DropItem
from minicrawl.extensions.closespider import CloseSpider
from tests.support.crawling import spider
from tests.support.simulation import Simulation


def endless(parse):
    def start_requests(self):
        return (Request(f"http://a.test/{n}") for n in count())

    return spider(start_requests=start_requests, parse=parse)


@pytest.mark.parametrize(
    ("name", "parse", "pages"),
    [
        ("pagecount", lambda *_: {}, 3),
        ("pagecount_no_item", lambda _, page: {} if page.url.endswith("/1") else None, 5),
        ("errorcount", lambda *_: 1 / 0, 3),
        ("timeout", lambda *_: {}, 4),
        ("timeout_no_item", lambda _, page: {} if page.url.endswith("/1") else None, 7),
    ],
)
def test_each_limit_ends_the_crawl(name, parse, pages):
    settings = {f"CLOSESPIDER_{name.upper()}": 3, "CONCURRENT_REQUESTS": 1}
    run = Simulation(endless(parse), settings, latency=lambda request: 0.9).run()
    assert (run.stats["finish_reason"], len(run.sent)) == (f"closespider_{name}", pages)
    assert run.crawler.failed == (name == "errorcount")


def test_the_item_count_is_exact_with_an_endless_callback_and_a_slow_pipeline_that_drops():
    passed = []

    class Slow:
        def process_item(self, item, spider):
            return deferLater(spider.crawler.clock, 1, self.sift, item)

        def sift(self, item):
            if item["n"] % 2:
                raise DropItem
            passed.append(item)
            return item

    numbers = endless(lambda *_: ({"n": n} for n in count()))
    run = Simulation(numbers, {"CLOSESPIDER_ITEMCOUNT": 5, "ITEM_PIPELINES": {Slow: 1}}).run()
    assert len(run.items) == len(passed) == 5
    assert run.stats["finish_reason"] == "closespider_itemcount"
    assert not run.crawler.failed


def test_a_subclass_passes_on_what_its_signals_send():
    class Own(CloseSpider):
        def page_count(self, response, request, spider):
            super().page_count(response, request, spider)

    settings = {"EXTENSIONS": {CloseSpider: None, Own: 0}, "CLOSESPIDER_PAGECOUNT": 3}
    run = Simulation(endless(lambda *_: {}), settings).run()
    assert run.stats["finish_reason"] == "closespider_pagecount"
    assert not run.crawler.failed
