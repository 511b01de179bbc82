import pytest
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from minicrawl import Request, signals
from minicrawl.exceptions import DropItem
from minicrawl.http import Response
from tests.support.crawling import spider
from tests.support.simulation import Simulation

PAGE = Response("http://a.test/")


class Slow:
    def process_item(self, item, spider):
        return deferLater(spider.crawler.clock, 30, lambda: {**item, "passed": True})


def run_adding(add, signal=signals.spider_idle, **settings):
    teas = spider(start_urls=["http://a.test/first"], parse=lambda self, response: None)
    run = Simulation(teas, {"ITEM_PIPELINES": {Slow: 1}, **settings})
    run.responses = []

    def add_once():
        run.crawler.signals.disconnect(add_once, signal)
        add(run.crawler.engine.scraper)

    run.crawler.signals.connect(add_once, signal)
    run.crawler.signals.connect(
        lambda response: run.responses.append(response), signals.item_scraped
    )
    return run.run()


@pytest.mark.parametrize("signal", [signals.spider_opened, signals.spider_idle])
@pytest.mark.parametrize(
    "add",
    [
        lambda scraper: scraper._process_spidermw_output({}, Request(PAGE.url), PAGE, None),
        lambda scraper: scraper._process_spidermw_output({}, PAGE),
        lambda scraper: scraper.start_itemproc({}, response=PAGE),
        lambda scraper: scraper.handle_spider_output([{}, None], None, PAGE),
    ],
)
def test_the_crawl_waits_for_an_added_item(add, signal):
    run = run_adding(add, signal)
    assert (run.items, run.responses, run.crawler.failed) == ([{"passed": True}], [PAGE], False)


def test_an_added_request_is_crawled():
    run = run_adding(lambda scraper: scraper.handle_spider_output([Request(PAGE.url)], None, None))
    assert run.urls[1:] == [PAGE.url]


def test_an_outcome_of_the_pipelines_does_not_pass_them_again():
    def add(scraper):
        scraper._itemproc_finished({"n": 1}, {}, PAGE, None)
        scraper._itemproc_finished(Failure(DropItem("old")), {}, PAGE, None)

    run = run_adding(add)
    assert (run.items, run.stats["item_dropped_count"]) == ([{"n": 1}], 1)


def test_added_items_keep_to_the_limit():
    def add(scraper):
        scraper.handle_spider_output([{}] * 5, None, PAGE)

    run = run_adding(add, CLOSESPIDER_ITEMCOUNT=2)
    assert (len(run.items), run.crawler.failed) == (2, False)


def test_an_item_is_refused_once_the_crawl_is_over():
    scraper = run_adding(lambda scraper: None).crawler.engine.scraper
    with pytest.raises(RuntimeError, match="not open"):
        scraper.start_itemproc({}, response=None)
