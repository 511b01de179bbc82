"""Members of the built-in components that Scrapy's subclasses call or override."""

import json
import logging
from datetime import date, datetime

import pytest
from scrapy import Request, Selector, Spider
from scrapy.core.downloader.handlers.ftp import FTPDownloadHandler
from scrapy.core.scheduler import BaseScheduler
from scrapy.core.spidermw import SpiderMiddlewareManager
from scrapy.extensions.periodic_log import PeriodicLog
from scrapy.http import Response
from scrapy.pipelines import ItemPipelineManager
from scrapy.settings import Settings, SettingsAttribute
from scrapy.spidermiddlewares.urllength import UrlLengthMiddleware
from scrapy.squeues import FifoMemoryQueue, LifoMemoryQueue
from scrapy.utils import signal
from scrapy.utils.defer import deferred_f_from_coro_f
from scrapy.utils.log import LogCounterHandler
from scrapy.utils.serialize import ScrapyJSONEncoder
from scrapy.utils.test import get_crawler


def crawler_with(**settings):
    crawler = get_crawler(Spider, settings)
    crawler.spider = Spider.from_crawler(crawler, name="teas")
    return crawler


@deferred_f_from_coro_f
async def test_pipelines_run_from_a_coroutine():
    steps = []

    class Pricing:
        def open_spider(self):
            steps.append("open")

        async def process_item(self, item):
            return item | {"price": 2}

        def close_spider(self):
            steps.append("close")

    manager = ItemPipelineManager.from_crawler(crawler_with(ITEM_PIPELINES={Pricing: 1}))
    await manager.open_spider_async()
    steps.append(await manager.process_item_async({}))
    await manager.close_spider_async()
    assert steps == ["open", {"price": 2}, "close"]


@deferred_f_from_coro_f
async def test_spider_middlewares_run_outside_a_crawl():
    async def callback(response, request):
        return [{"a": 1}, Request("http://a.test/" + "long" * 9)]

    manager = SpiderMiddlewareManager.from_crawler(crawler_with(URLLENGTH_LIMIT=20))
    request = Request("http://a.test/")
    response = Response(request.url, request=request)
    output = await manager.scrape_response_async(callback, response, request)
    assert [each async for each in output] == [{"a": 1}]


def test_the_parts_of_a_periodic_log():
    crawler = crawler_with(PERIODIC_LOG_STATS={"include": ["tea"]}, LOGSTATS_INTERVAL=30)
    crawler.stats.set_stats({"tea": 2, "milk": 1})
    log = PeriodicLog.from_crawler(crawler)
    assert (log.log_crawler_stats(), log.multiplier) == ({"stats": {"tea": 2}}, 2)
    assert not log.param_allowed("tea/green", ["tea"], ["green"])


def test_a_log_counter_counts_by_level():
    crawler = crawler_with()
    LogCounterHandler(crawler).emit(logging.makeLogRecord({"levelname": "NOTE"}))
    assert crawler.stats.get_value("log_count/NOTE") == 1


def test_a_signal_is_sent_to_a_crawlers_receivers():
    def receive(cups):
        return cups + 1

    crawler = crawler_with()
    crawler.signals.connect(receive, "poured")
    assert signal.send_catch_log("poured", crawler, cups=1) == [(receive, 2)]
    signal.disconnect_all("poured", crawler)
    assert signal.send_catch_log("poured", crawler, cups=1) == []


@pytest.mark.parametrize(("kind", "first"), [(FifoMemoryQueue, 1), (LifoMemoryQueue, 2)])
def test_a_queue_shows_its_next(kind, first):
    queue = kind.from_crawler(None)
    assert queue.peek() is None
    queue.push(1)
    queue.push(2)
    assert queue.peek() == queue.pop() == first


def test_a_scheduler_of_ones_own_is_built_by_its_base():
    class Empty(BaseScheduler):
        enqueue_request = next_request = has_pending_requests = lambda self, *request: None

    assert type(Empty.from_crawler(crawler_with())) is Empty


def test_a_setting_keeps_the_higher_priority():
    attribute = SettingsAttribute("a", 10)
    attribute.set("b", 10)
    attribute.set("c", 5)
    assert (attribute.value, attribute.priority) == ("b", 10)


def test_a_selectors_root_may_come_by_position():
    root = Selector(text="<b>tea</b>").root
    assert Selector(None, None, "html", root).css("b::text").get() == "tea"


def test_the_url_limit_from_settings():
    assert UrlLengthMiddleware.from_settings(Settings({"URLLENGTH_LIMIT": 9})).maxlength == 9


def test_an_encoder_with_its_own_date_format():
    class Dotted(ScrapyJSONEncoder):
        DATE_FORMAT = "%d.%m.%Y"

    text = Dotted().encode([date(2020, 1, 2), datetime(2020, 1, 2, 3, 4, 5)])
    assert json.loads(text) == ["02.01.2020", "02.01.2020 03:04:05"]


def test_a_handler_may_give_its_base_the_settings_alone():
    class Mirror(FTPDownloadHandler):
        def __init__(self, settings):
            super().__init__(settings)

    crawler = crawler_with()
    assert Mirror.from_crawler(crawler).crawler is crawler
