"""The contract of spider middlewares, with plain and async hooks and callbacks mixed."""

import asyncio
from itertools import count, islice

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.exceptions import CloseSpider
from tests.support.crawling import crawl, spider


def tagging(label, is_async, **hooks):
    """A middleware that adds its label to each item's trail."""

    def plain(self, response, result, spider):
        for item in result:
            yield {"trail": f"{item['trail']} {label}"}

    async def asynchronous(self, response, result):
        async for item in result:
            yield {"trail": f"{item['trail']} {label}"}

    output = asynchronous if is_async else plain
    return type(label, (), {"process_spider_output": output, **hooks})


def explode(self, response, *more, spider=None):
    raise LookupError


def rescuing(answer):
    return lambda self, response, exception: answer


def plain_callback(self, response):
    yield {"trail": "callback"}
    if self.fails:
        raise LookupError


async def async_callback(self, response):
    await asyncio.sleep(0)
    for item in plain_callback(self, response):
        yield item


INPUT, OUTPUT, EXCEPTION = (f"process_spider_{kind}" for kind in ("input", "output", "exception"))
RESCUED = {"trail": "rescue"}


@pytest.mark.parametrize("parse", [plain_callback, async_callback])
@pytest.mark.parametrize("styles", [(0, 0, 0), (1, 1, 1), (0, 1, 0)])
@pytest.mark.parametrize(
    ("hooks", "options", "trails", "errors"),
    [
        ({}, "", ["callback C B A"], 0),
        ({OUTPUT: lambda self, response, result: None}, "", ["callback C A"], 0),
        ({OUTPUT: lambda self, response, result: 7}, "", [], 1),
        ({OUTPUT: explode}, "", [], 1),
        ({INPUT: explode}, "errback", ["errback C B A"], 0),
        ({INPUT: explode}, "", [], 1),
        ({INPUT: explode, EXCEPTION: rescuing([RESCUED])}, "", ["rescue A"], 0),
        ({INPUT: lambda self, response: 7}, "", [], 1),
        ({EXCEPTION: rescuing(None)}, "fails errback", ["callback C B A"], 1),
        ({EXCEPTION: rescuing([RESCUED])}, "fails", ["callback C B A", "rescue A"], 0),
        ({EXCEPTION: rescuing(RESCUED)}, "fails", ["callback C B A", "rescue A"], 0),
        ({EXCEPTION: rescuing(7)}, "fails", ["callback C B A"], 1),
    ],
)
@ensureDeferred
async def test_what_follows_each_result(site, parse, styles, hooks, options, trails, errors):
    site["/"] = "page"

    def start_requests(self):
        errback = (lambda failure: {"trail": "errback"}) if "errback" in options else None
        yield Request(site.url(), errback=errback)

    chain = [tagging("A", styles[0]), tagging("B", styles[1], **hooks), tagging("C", styles[2])]
    probe = spider(start_requests=start_requests, parse=parse, fails="fails" in options)
    run = await crawl(probe, {"SPIDER_MIDDLEWARES": dict(zip(chain, count(541)))})
    assert [item["trail"] for item in run.items] == trails
    assert run.stats.get("failures/code", 0) == errors


class ClassicStart:
    def process_start_requests(self, start_requests, spider):
        spider.calls += 1
        yield from islice(start_requests, 1, None)


class ModernStart:
    async def process_start(self, start):
        async for request in start:
            yield request.replace(url=request.url + "x")


def start_requests(self):
    yield from (Request(f"{self.origin}/{n}") for n in count())


async def start(self):
    for request in start_requests(self):
        yield request


@pytest.mark.parametrize("entry", [start_requests, start])
@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
@ensureDeferred
async def test_start_hooks_of_both_dialects_take_an_endless_start(site, entry, order):
    def parse(self, response):
        raise CloseSpider

    site["/1x"] = "page"
    endless = spider(origin=site.origin, calls=0, parse=parse, **{entry.__name__: entry})
    middlewares = dict(zip([ClassicStart, ModernStart], order, strict=True))
    run = await crawl(endless, {"SPIDER_MIDDLEWARES": middlewares, "CONCURRENT_REQUESTS": 1})
    assert site.targets == ["/1x"]
    assert run.crawler.spider.calls == 1
    assert not run.crawler.failed
