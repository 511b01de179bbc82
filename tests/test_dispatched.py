"""Receivers that are connected through PyDispatcher."""

import gc

import pytest

from minicrawl import signals
from minicrawl.exceptions import CloseSpider
from minicrawl.signalmanager import SignalManager, dispatcher
from tests.support import cli
from tests.support.crawling import spider
from tests.support.simulation import Simulation


class Log:
    def __init__(self):
        self.heard = []

    def hear(self, signal):
        self.heard.append(signal)


def simulation(parse=lambda self, response: [{}]):
    return Simulation(spider(start_urls=["http://a.test/"], parse=parse))


@pytest.mark.parametrize("connect", [dispatcher.connect, SignalManager(dispatcher.Any).connect])
def test_a_receiver_hears_each_crawl_once(connect):
    log = Log()
    wanted = [signals.spider_opened, signals.request_scheduled, signals.spider_closed]
    for signal in wanted:
        connect(log.hear, signal)
    simulation().run()
    simulation().run()
    assert log.heard == wanted * 2


def test_a_receiver_for_any_signal_of_one_crawler_hears_no_other():
    log = Log()
    run = simulation()
    dispatcher.connect(log.hear, sender=run.crawler)
    simulation().run()
    assert log.heard == []
    run.run()
    assert log.heard.count(signals.item_scraped) == log.heard.count(signals.engine_stopped) == 1


def test_a_receiver_may_come_and_go_in_a_callback():
    log = Log()

    def parse(self, response):
        yield {}
        dispatcher.connect(log.hear, signals.item_scraped)
        yield {}
        dispatcher.disconnect(log.hear, signals.item_scraped)
        yield {}

    simulation(parse).run()
    assert log.heard == [signals.item_scraped]


def test_what_a_receiver_raises_counts():
    def close():
        raise CloseSpider("mine")

    run = simulation()
    dispatcher.connect(close, signals.spider_idle, run.crawler)
    assert run.run().stats["finish_reason"] == "mine"


def test_a_finished_crawl_keeps_no_receiver_alive():
    log = Log()
    heard = log.heard
    dispatcher.connect(log.hear, signals.spider_closed)
    first = simulation().run()
    del log
    gc.collect()
    simulation().run()
    assert (heard, first.items) == ([signals.spider_closed], [{}])


def test_a_scripts_receivers_hear_all_workers_in_the_parent(site, tmp_path):
    site["/"] = "tea"
    source = f"""
        import scrapy
        from scrapy.signalmanager import dispatcher

        statuses = []

        def received(response):
            statuses.append(response.status)

        def closed():
            print(statuses)

        dispatcher.connect(received, scrapy.signals.response_received)
        dispatcher.connect(closed, scrapy.signals.spider_closed)

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["{site.url()}"] * 3

            def parse(self, response):
                pass
    """
    result = cli.run(
        "runspider", cli.write(tmp_path / "teas.py", source), "--workers=2", cwd=tmp_path
    )
    assert result.stdout == "[200, 200, 200]\n", result.stderr
