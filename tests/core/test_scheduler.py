"""One suite for every store."""

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.core.scheduler import Scheduler
from tests.support.crawling import crawl, spider
from tests.support.simulation import Simulation
from tests.support.site import Site, redirect


@pytest.fixture(params=["memory", "sqlite", "redis"])
def settings(request, tmp_path):
    stores = {"memory": {}, "sqlite": {"JOBDIR": tmp_path / "job"}}
    if request.param == "redis":
        stores["redis"] = {"JOB_STORE_URL": request.getfixturevalue("redis_server").url}
    return {"CONCURRENT_REQUESTS": 1, **stores[request.param]}


def following(site, *links):
    """A spider whose first page leads to requests with these paths and options."""
    site["/"] = "page"

    def parse(self, response):
        if response.url == site.url():
            yield from (response.follow(path, **options) for path, options in links)

    return spider(start_urls=[site.url()], parse=parse)


@ensureDeferred
async def test_the_highest_priority_goes_first_and_then_the_newest(site, settings):
    links = [("a", {}), ("low", {"priority": -1}), ("high", {"priority": 5}), ("b", {})]
    await crawl(following(site, *links), settings)
    assert site.targets == ["/", "/high", "/b", "/a", "/low"]


@ensureDeferred
async def test_a_fifo_queue_gives_the_oldest_first(site, settings):
    settings["SCHEDULER_MEMORY_QUEUE"] = "minicrawl.squeues.FifoMemoryQueue"
    await crawl(following(site, ("a", {}), ("b", {})), settings)
    assert site.targets == ["/", "/a", "/b"]


@ensureDeferred
async def test_start_requests_keep_their_order(site, settings):
    await crawl(spider(start_urls=[site.url(f"/{n}") for n in range(5)]), settings)
    assert site.targets == [f"/{n}" for n in range(5)]


@ensureDeferred
async def test_duplicates_are_dropped_unless_they_say_dont_filter(site, settings):
    links = [("a?x=1&y=2", {}), ("a?y=2&x=1#top", {}), *[("b", {"dont_filter": True})] * 2]
    run = await crawl(following(site, *links), settings)
    assert sorted(site.targets) == ["/", "/a?x=1&y=2", "/b", "/b"]
    assert run.stats["dupefilter/filtered"] == 1


@ensureDeferred
async def test_a_callback_gets_what_its_request_was_given(site, settings):
    site["/old"], site["/new"] = redirect("/new"), "page"

    def start_requests(self):
        yield Request(site.url("/old"), self.other, meta={"m": (1, b"2")}, cb_kwargs={"k": {3}})
        yield Request(site.url("/new?x"), lambda response: {"from": "a lambda"})

    def other(self, response, k):
        yield {"m": response.meta["m"], "k": k}

    run = await crawl(spider(start_requests=start_requests, other=other), settings)
    assert sorted(run.items, key=len) == [{"from": "a lambda"}, {"m": (1, b"2"), "k": {3}}]


@ensureDeferred
async def test_a_sleeping_host_holds_up_no_other(site, settings):
    def parse(self, response):
        if response.url.endswith("/last"):
            self.crawler.engine.close_spider(reason="seen")

    settings["DOWNLOAD_SLOTS"] = {"127.0.0.1": {"delay": 600}}
    settings["HTTPERROR_ALLOW_ALL"] = True
    with Site("127.0.0.2") as other:
        start_urls = [*(site.url(f"/{n}") for n in range(9)), other.url("/"), other.url("/last")]
        await crawl(spider(start_urls=start_urls, parse=parse), settings)
    assert site.targets == ["/0"]
    assert other.targets == ["/", "/last"]


def test_the_scheduler_hears_when_all_output_of_a_request_is_taken():
    events = []

    class Listening(Scheduler):
        def request_done(self, request, failure):
            events.append((request.url, failure and failure.type))

    def parse(self, response):
        events.append("output")
        yield 1 / len(response.url.removeprefix("http://a.test/")) and None

    start_urls = ["http://a.test/x", "http://a.test/"]
    Simulation(spider(start_urls=start_urls, parse=parse), {"SCHEDULER": Listening}).run()
    assert events == ["output", (start_urls[0], None), "output", (start_urls[1], ZeroDivisionError)]


def test_a_scheduler_with_only_the_classic_methods_still_keeps_the_limits():
    class Plain(list):
        def enqueue_request(self, request):
            self.append(request)
            return True

        def next_request(self):
            return self.pop(0) if self else None

        def has_pending_requests(self):
            return bool(self)

    settings = {"SCHEDULER": Plain, "DOWNLOAD_DELAY": 2, "RANDOMIZE_DOWNLOAD_DELAY": False}
    start_urls = [f"http://a.test/{n}" for n in range(30)]
    run = Simulation(spider(start_urls=start_urls, parse=lambda *_: None), settings).run()
    assert run.times() == [2 * n for n in range(30)]
