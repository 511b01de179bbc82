import logging

import pytest
from twisted.python.failure import Failure

from minicrawl.exceptions import DropItem
from minicrawl.logformatter import LogFormatter, logformatter_adapter
from tests.support.crawling import spider
from tests.support.simulation import Simulation, page


class Picky:
    def process_item(self, item):
        if isinstance(item["fate"], Exception):
            raise item["fate"]
        return item


def parse(self, response):
    yield from ({"fate": fate} for fate in ("kept", DropItem("stale"), ValueError("bad item")))
    raise KeyError("bad page")


def web(request):
    if "down" in request.url:
        raise OSError("no route")
    return page(request)


@pytest.fixture
def run(caplog):
    def crawl_with(formatter, level=logging.INFO, **settings):
        caplog.set_level(level)
        owner = spider(start_urls=["http://a.test/", "http://down.test/"], parse=parse)
        settings.update(LOG_FORMATTER=formatter, ITEM_PIPELINES={Picky: 0}, RETRY_TIMES=0)
        return Simulation(owner, settings, web).run()

    return crawl_with


EVENTS = ["crawled", "scraped", "dropped", "item_error", "spider_error", "download_error"]


def test_pages_and_items_are_logged_at_debug(run, caplog):
    run(LogFormatter, logging.DEBUG)
    assert "Crawled (200) <GET http://a.test/>" in caplog.messages
    assert "Scraped from <200 http://a.test/>\n{'fate': 'kept'}" in caplog.messages


@pytest.mark.parametrize("event", EVENTS)
def test_each_line_can_be_reworded_and_raised_in_level(run, caplog, event):
    entry = {"level": logging.CRITICAL, "msg": "own %s", "args": (event,)}
    run(type("Own", (LogFormatter,), {event: lambda *args: entry}))
    critical = [each.getMessage() for each in caplog.records if each.levelname == "CRITICAL"]
    assert critical == [f"own {event}"]


def test_errors_that_are_left_out_of_the_log_are_still_counted(run, caplog):
    crawl = run(type("Mute", (LogFormatter,), dict.fromkeys(EVENTS, lambda *args: None)))
    assert not any(text in caplog.text for text in ("stale", "bad item", "bad page"))
    assert (crawl.stats["failures/code"], crawl.stats["failures/download"]) == (2, 1)


def test_a_formatter_that_raises_costs_no_item_and_hides_no_error(run, caplog):
    crawl = run(type("Broken", (LogFormatter,), dict.fromkeys(EVENTS, lambda *args: 1 / 0)))
    assert crawl.items == [{"fate": "kept"}]
    assert "ZeroDivisionError in Broken.scraped" in caplog.text
    assert "bad page" in caplog.text


def test_the_level_of_a_drop(run, caplog):
    run(LogFormatter, DEFAULT_DROPITEM_LOG_LEVEL="INFO")
    assert [each.levelname for each in caplog.records if "stale" in each.getMessage()] == ["INFO"]
    assert LogFormatter().dropped({}, DropItem("", "ERROR"), None, None)["level"] == logging.ERROR


def test_the_source_of_an_errbacks_item_is_the_error():
    assert LogFormatter().scraped({}, Failure(OSError("gone")), None)["args"]["src"] == "gone"


@pytest.mark.parametrize(
    "entry",
    [
        {"msg": "%(n)s%%", "args": {"n": 5}},
        {"msg": "%s%%", "args": (5,)},
        {"msg": "%(n)s%%", "n": 5},
        {"msg": "5%"},
    ],
)
def test_each_way_to_give_the_values(entry, caplog):
    logging.getLogger().log(*logformatter_adapter({"level": logging.ERROR, **entry}))
    assert caplog.messages == ["5%"]
