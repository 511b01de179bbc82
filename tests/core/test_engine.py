import asyncio
from itertools import count

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import Deferred, gatherResults, succeed

from minicrawl import Request, signals
from minicrawl.crawler import Crawler, CrawlerRunner
from minicrawl.exceptions import CloseSpider, ConfigurationError, DontCloseSpider
from tests.support.crawling import crawl, spider
from tests.support.simulation import Simulation, page


def urls(number, host="a.test"):
    return [f"http://{host}/{n}" for n in range(number)]


def one_item(self, response):
    yield {"url": response.url}


def test_a_crawl_ends_with_nothing_left_on_the_clock():
    run = Simulation(spider(start_urls=urls(3), parse=one_item)).run()
    assert [item["url"] for item in run.items] == urls(3)
    assert run.stats["finish_reason"] == "finished"
    assert not run.crawler.failed
    assert run.clock.getDelayedCalls() == []


def test_start_requests_are_read_lazily():
    taken = count()

    def start_requests(self):
        while True:
            yield Request(f"http://a.test/{next(taken)}")

    run = Simulation(spider(start_requests=start_requests, parse=one_item)).run(until=0.15)
    assert next(taken) < 100
    run.crawler.stop()
    assert run.run().stats["finish_reason"] == "shutdown"
    assert len(run.items) == len(run.sent)


@pytest.mark.parametrize("failing", ["/list/", "/detail/"])
def test_retries_do_not_pile_up_behind_an_endless_start(failing):
    def start_requests(self):
        for number in count():
            yield Request(f"http://a.test/list/{number}")

    def parse(self, response):
        if "/list/" in response.url:
            yield Request(response.url.replace("list", "detail"))

    def web(request):
        fails = failing in request.url and "retry_times" not in request.meta
        return page(request, status=500 if fails else 200)

    endless = spider(start_requests=start_requests, parse=parse)
    run = Simulation(endless, {"CONCURRENT_REQUESTS": 8}, web).run(until=10)
    assert run.stats["retry/count"] > 200
    assert len(run.crawler.engine.scheduler) < 100


def test_pause_holds_requests_back_until_unpause():
    run = Simulation(spider(start_urls=urls(20), parse=one_item)).run(until=0.05)
    run.crawler.engine.pause()
    assert len(run.run(until=60).sent) == 8
    run.crawler.engine.unpause()
    assert len(run.run().items) == 20


def test_slow_pipelines_hold_downloads_back():
    waiting = []

    class Stuck:
        def process_item(self, item):
            waiting.append(Deferred())
            return waiting[-1]

    settings = {"ITEM_PIPELINES": {Stuck: 1}, "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 10_000}
    run = Simulation(spider(start_urls=urls(500), parse=one_item), settings).run(until=60)
    assert 10 <= len(run.sent) < 30


def test_an_idle_receiver_can_add_work_and_keep_the_crawl_open():
    run, calls = Simulation(spider(parse=one_item)), count(1)

    def idle():
        if (call := next(calls)) == 1:
            run.crawler.engine.crawl(Request("http://a.test/late"))
        elif call == 2:
            raise DontCloseSpider
        else:
            raise CloseSpider("enough")

    run.crawler.signals.connect(idle, signals.spider_idle)
    assert run.run().items == [{"url": "http://a.test/late"}]
    assert run.stats["finish_reason"] == "enough"


def test_close_spider_finishes_the_work_in_hand_and_tells_the_spider():
    reasons = []

    def parse(self, response):
        yield {"url": response.url}
        raise CloseSpider("seen enough")

    closing = spider(start_urls=urls(50), parse=parse, closed=lambda _, why: reasons.append(why))
    run = Simulation(closing).run()
    assert len(run.items) == len(run.sent) == 8
    assert reasons == ["seen enough"]
    assert not run.crawler.failed


def test_stopping_does_not_wait_for_a_sleeping_host():
    run = Simulation(spider(start_urls=urls(5), parse=one_item), {"DOWNLOAD_DELAY": 600})
    run.run(until=1).crawler.stop()
    assert run.run().clock.seconds() == 1


def test_download_goes_past_the_scheduler_and_the_callback():
    def parse(self, response):
        side = self.crawler.engine.download(Request("http://a.test/0"))
        return side.addCallback(lambda other: {"status": other.status})

    run = Simulation(spider(start_urls=urls(1), parse=parse)).run()
    assert run.items == [{"status": 200}]
    assert run.urls == urls(1) * 2


@pytest.mark.parametrize("obeys_robots", [False, True])
@pytest.mark.parametrize("count", [1, 30])
def test_a_download_that_still_waits_at_the_close_fails(count, obeys_robots, caplog):
    downloads, outcomes = [], []

    def parse(self, response):
        self.crawler.slots.sleep("b.test", 600)
        for _ in range(count):
            side = self.crawler.engine.download(Request("http://b.test/"))
            downloads.append(side.addErrback(lambda failure: outcomes.append(str(failure.value))))
        raise CloseSpider("enough")

    def closed(self, reason):
        return gatherResults(downloads)

    waiting = spider(start_urls=urls(1), parse=parse, closed=closed)
    run = Simulation(waiting, {"ROBOTSTXT_OBEY": obeys_robots}).run(until=10)
    assert run.outcome == [None]
    assert outcomes == ["The crawl closed while this download waited for its host."] * count
    assert "Cannot read" not in caplog.text


async def coroutine(self, response):
    await asyncio.sleep(0)
    await succeed(None)
    return [{"n": 1}]


async def async_generator(self, response):
    await asyncio.sleep(0)
    yield {"n": 1}


@pytest.mark.parametrize(
    "parse",
    [
        lambda self, response: {"n": 1},
        lambda self, response: [{"n": 1}, None],
        lambda self, response: iter([{"n": 1}]),
        lambda self, response: succeed({"n": 1}),
        coroutine,
        async_generator,
    ],
)
@ensureDeferred
async def test_every_kind_of_callback_result(site, parse):
    site["/"] = "page"
    assert (await crawl(spider(start_urls=[site.url()], parse=parse))).items == [{"n": 1}]


@ensureDeferred
async def test_an_async_start_that_waits_for_ever_can_be_stopped(site):
    site["/"] = "page"

    async def start(self):
        yield Request(site.url(), cb_kwargs={"n": 7})
        await asyncio.Event().wait()

    def parse(self, response, n):
        yield {"n": n, "argument": self.argument}
        raise CloseSpider

    run = await crawl(spider(start=start, parse=parse), argument="x")
    assert run.items == [{"n": 7, "argument": "x"}]
    assert not run.crawler.failed


@ensureDeferred
async def test_many_crawlers_share_a_process(site):
    site["/"] = "page"
    runner = CrawlerRunner()
    crawlers = [Crawler(spider(start_urls=[site.url()] * n, parse=one_item)) for n in (1, 2, 3)]
    for crawler in crawlers:
        runner.crawl(crawler)
    await runner.join()
    assert [crawler.stats.get_value("item_scraped_count") for crawler in crawlers] == [1, 2, 3]


def test_one_bad_page_or_item_does_not_end_the_crawl(caplog):
    def parse(self, response):
        if response.url.endswith("0"):
            raise KeyError("price")
        yield "text"
        yield {"url": response.url}

    run = Simulation(spider(start_urls=["nonsense", *urls(2)], parse=parse)).run()
    assert run.items == [{"url": "http://a.test/1"}]
    assert run.stats["spider_exceptions/KeyError"] == 1
    assert "KeyError in TestSpider.parse at http://a.test/0" in caplog.text
    assert "gave an object of type str" in caplog.text
    assert run.crawler.failed


@pytest.mark.parametrize(
    ("setting", "interface", "lacks"),
    [
        ("ENGINE", "IEngine", "close_spider"),
        ("SCHEDULER", "IScheduler", "next_request"),
        ("DOWNLOADER", "IDownloader", "fetch"),
        ("ITEM_PIPELINES", "IPipeline", "process_item"),
    ],
)
def test_a_wrong_component_is_refused_by_name(setting, interface, lacks):
    class Hollow:
        def __init__(self, crawler=None):
            pass

    value = {Hollow: 1} if setting == "ITEM_PIPELINES" else Hollow
    with pytest.raises(ConfigurationError, match=f"Hollow does not meet {interface}.*{lacks}"):
        Simulation(spider(), {setting: value}).run()
