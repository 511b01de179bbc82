"""What plug-ins for Scrapy do with the engine and the downloader."""

import asyncio
import time

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request, signals
from minicrawl.core.downloader import Slot
from minicrawl.core.engine import ExecutionEngine
from minicrawl.core.scheduler import Scheduler
from minicrawl.crawler import Crawler
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.throttle import AutoThrottle
from minicrawl.http import Response
from tests.support.crawling import Crawl, crawl, spider
from tests.support.simulation import Simulation

URLS = [f"http://a.test/{number}" for number in range(3)]
STEADY = {"DOWNLOAD_DELAY": 10, "RANDOMIZE_DOWNLOAD_DELAY": False}


def simulation(settings=None, when_open=lambda crawler: None):
    run = Simulation(spider(start_urls=URLS, parse=lambda self, response: None), settings)
    run.crawler.signals.connect(lambda: when_open(run.crawler), signals.spider_opened)
    return run


def set_on_the_spider(crawler):
    crawler.spider.download_delay = 2


def set_on_the_slot(crawler):
    key, slot = crawler.engine.downloader._get_slot(Request(URLS[0]))
    assert key == "a.test"
    slot.delay = 2


def put_in_a_slot(crawler):
    crawler.engine.downloader.slots["a.test"] = Slot(8, 2, False)


@pytest.mark.parametrize("change", [set_on_the_spider, set_on_the_slot, put_in_a_slot])
def test_a_plugin_can_change_a_delay_once_the_spider_is_open(change):
    assert simulation(STEADY, change).run().times() == [0, 2, 4]


def test_the_change_holds_for_slots_that_a_resumed_queue_has_made():
    class Restoring(Scheduler):
        def open(self, spider):
            super().open(spider)
            spider.crawler.slots.slot("a.test")

    run = simulation({**STEADY, "SCHEDULER": Restoring}, set_on_the_spider)
    assert run.run().times() == [0, 2, 4]


@pytest.mark.parametrize("limit", ["total_concurrency", "domain_concurrency"])
def test_the_downloaders_limits_can_be_changed(limit):
    run = simulation(when_open=lambda crawler: setattr(crawler.engine.downloader, limit, 2))
    assert run.run().most_in_flight == 2


def test_the_views_show_what_is_in_hand():
    engine = simulation({"CONCURRENT_REQUESTS_PER_DOMAIN": 2}).run(until=0.05).crawler.engine
    slot = engine.downloader.slots["a.test"]
    assert len(engine.slot.inprogress) == 2
    assert slot.active == engine.slot.inprogress
    assert (slot.free_transfer_slots(), len(engine.slot.scheduler)) == (0, 1)
    assert engine.scraper.slot.is_idle()
    assert engine.open_spiders == [engine.spider]


def test_an_engine_that_is_not_to_close_when_idle_stays_open():
    run = simulation(when_open=lambda crawler: setattr(crawler.engine.slot, "close_if_idle", False))
    assert run.run(until=60).crawler.crawling
    run.crawler.engine.slot.close_if_idle = True
    assert run.run().stats["finish_reason"] == "finished"


def test_a_built_chain_of_middlewares_can_be_changed():
    def answer_all(request, spider):
        return Response(request.url, status=203)

    def change(crawler):
        crawler.engine.downloader.middleware.methods["process_request"].appendleft(answer_all)

    run = simulation(when_open=change).run()
    assert (run.urls, run.stats["downloader/response_status_count/203"]) == ([], 3)


def engine_by_hand(closed):
    run = Crawl(Crawler(spider(parse=lambda self, response: [{"text": response.text}])))
    run.crawler.spider = run.crawler._create_spider()
    run.crawler._apply_settings()
    return run, ExecutionEngine(run.crawler, closed.append)


@ensureDeferred
async def test_an_engine_can_be_built_and_run_by_hand():
    closed = []
    run, engine = engine_by_hand(closed)
    await engine.open_spider(run.crawler.spider, [Request("data:,tea")])
    await engine.start()
    assert (run.items, closed) == ([{"text": "tea"}], [run.crawler.spider])


@ensureDeferred
async def test_an_engine_that_was_only_opened_can_be_closed():
    closed = []
    run, engine = engine_by_hand(closed)
    with pytest.raises(ConfigurationError, match=r"Set crawler\.spider"):
        await engine.open_spider(spider()())
    await engine.open_spider()
    await engine.close()
    assert (run.stats["finish_reason"], len(closed)) == ("shutdown", 1)


@ensureDeferred
async def test_the_async_methods_can_become_tasks():
    async def parse(self, response):
        engine = self.crawler.engine
        other = await asyncio.create_task(engine.download_async(Request("data:,tea")))
        await asyncio.create_task(self.crawler.signals.send_catch_log_async(object()))
        self.closing = asyncio.create_task(engine.close_spider_async(reason="enough"))
        return {"text": other.text}

    run = await crawl(spider(start_urls=["data:,"], parse=parse))
    assert (run.items, run.stats["finish_reason"]) == ([{"text": "tea"}], "enough")


def test_a_subclass_of_autothrottle_can_reach_the_slot():
    class Fixed(AutoThrottle):
        def _response_downloaded(self, response, request, spider):
            super()._response_downloaded(response, request, spider)
            self._get_slot(request, spider)[1].delay = 7

    extensions = {"EXTENSIONS": {AutoThrottle: None, Fixed: 0}, "AUTOTHROTTLE_ENABLED": True}
    assert simulation({**STEADY, **extensions}).run().times() == [0, 10, 17]


@ensureDeferred
async def test_the_chain_of_middlewares_takes_a_download_function_of_any_dialect():
    async def modern(request):
        return Response(request.url, 201)

    def classic(request, spider):
        return Response(request.url, 202)

    _, engine = engine_by_hand([])
    await engine.open_spider()
    download = engine.downloader.middleware.download
    assert (await download(transfer=modern, request=Request(URLS[0]))).status == 201
    assert (await download(classic, Request(URLS[0]), engine.spider)).status == 202
    await engine.close()


@pytest.mark.parametrize("is_job", [False, True])
@ensureDeferred
async def test_a_monitor_can_count_the_queues_and_time_the_engine(tmp_path, is_job):
    def parse(self, response):
        engine = self.crawler.engine
        scheduler = engine.slot.scheduler
        engine.crawl(Request("data:,later", lambda response: None))
        on_disk = None if scheduler.dqs is None else len(scheduler.dqs)
        is_timed = 0 <= time.time() - engine.start_time < 60
        yield {"memory": len(scheduler.mqs), "disk": on_disk, "is_timed": is_timed}

    settings = {"JOBDIR": str(tmp_path) if is_job else None}
    run = await crawl(spider(start_urls=["data:,first"], parse=parse), settings)
    waiting = {"memory": 0, "disk": 1} if is_job else {"memory": 1, "disk": None}
    assert run.items == [{**waiting, "is_timed": True}]
