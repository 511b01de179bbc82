"""The contract of spider middlewares, with plain and async hooks and callbacks mixed."""

import asyncio
from contextvars import ContextVar
from functools import wraps
from itertools import count, islice

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import Deferred

from minicrawl import Request
from minicrawl.exceptions import CloseSpider, ConfigurationError
from tests.support.crawling import crawl, spider
from tests.support.simulation import Simulation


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
        ({EXCEPTION: rescuing(Deferred())}, "fails", ["callback C B A"], 1),
        ({EXCEPTION: explode}, "fails", ["callback C B A"], 1),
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


async def crawl_through(site, *chain, parse=plain_callback, fails=False):
    site["/"] = "page"
    probe = spider(start_urls=[site.url()], parse=parse, fails=fails)
    return await crawl(probe, {"SPIDER_MIDDLEWARES": dict(zip(chain, count(541)))})


@ensureDeferred
async def test_responses_go_up_the_numbers_and_exceptions_come_down(site):
    events = []

    def noting(label):
        hooks = {
            INPUT: lambda self, response: events.append(f"input {label}"),
            EXCEPTION: lambda self, response, exception: events.append(f"exception {label}"),
        }
        return type(label, (), hooks)

    await crawl_through(site, noting("A"), noting("B"), fails=True)
    assert events == ["input A", "input B", "exception B", "exception A"]


@ensureDeferred
async def test_what_an_output_hook_raises_is_offered_only_to_those_after_it(site):
    def rescuer(label, **hooks):
        return tagging(label, False, **{EXCEPTION: rescuing({"trail": label})}, **hooks)

    chain = tagging("A", True), rescuer("B"), rescuer("C", **{OUTPUT: explode}), rescuer("D")
    assert (await crawl_through(site, *chain)).items == [{"trail": "B A"}]


@ensureDeferred
async def test_a_request_given_for_an_exception_is_crawled(site):
    site["/next"] = "page"
    again = Request(site.url("/next"), callback=lambda response: {"trail": "next"})
    run = await crawl_through(site, tagging("A", False, **{EXCEPTION: rescuing(again)}), fails=True)
    assert run.items == [{"trail": "callback A"}, {"trail": "next A"}]


@pytest.mark.parametrize(
    ("name", "hook"),
    [
        (INPUT, lambda self, response: 7),
        (OUTPUT, lambda self, response, result: 7),
        (EXCEPTION, rescuing(7)),
    ],
)
@ensureDeferred
async def test_a_wrong_result_names_the_class_and_the_hook(site, caplog, name, hook):
    await crawl_through(site, type("Wrong", (), {name: hook}), fails=True)
    assert caplog.text.count(f"Wrong.{name} returned an object of type int. It must return") == 1


@pytest.mark.parametrize("name", [INPUT, EXCEPTION])
@ensureDeferred
async def test_a_hook_that_cannot_be_async_is_refused(site, name):
    async def hook(self, response, exception=None):
        pass

    with pytest.raises(ConfigurationError, match=f"Early.{name} cannot be async"):
        await crawl_through(site, type("Early", (), {name: hook}))


@pytest.mark.parametrize("parse", [plain_callback, async_callback])
@pytest.mark.parametrize("is_async", [False, True])
@ensureDeferred
async def test_a_decorated_hook_gets_the_stream_that_it_was_written_for(site, parse, is_async):
    inner = tagging("A", is_async).process_spider_output
    decorated = wraps(inner)(lambda *args, **kwargs: inner(*args, **kwargs))
    run = await crawl_through(site, type("A", (), {OUTPUT: decorated}), parse=parse)
    assert run.items == [{"trail": "callback A"}]


@pytest.mark.parametrize(("parse", "label"), [(plain_callback, "plain"), (async_callback, "twin")])
@ensureDeferred
async def test_the_async_twin_gets_async_output(site, parse, label):
    twin = {f"{OUTPUT}_async": tagging("twin", True).process_spider_output}
    run = await crawl_through(site, tagging("plain", False, **twin), parse=parse)
    assert run.items == [{"trail": f"callback {label}"}]


@pytest.mark.parametrize("parse", [plain_callback, async_callback])
@ensureDeferred
async def test_a_plain_hook_sees_context_variables(site, parse):
    page = ContextVar("page")

    class Tracing:
        def process_spider_input(self, response):
            page.set(response.url)

        def process_spider_output(self, response, result):
            yield from ({"page": page.get()} for _ in result)

    assert (await crawl_through(site, Tracing, parse=parse)).items == [{"page": site.url()}]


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


@pytest.mark.parametrize("name", ["process_start_requests", "process_start"])
def test_a_start_hook_with_wrong_parameters_is_refused_at_once(name):
    wrong = type("Wrong", (), {name: lambda self: []})
    with pytest.raises(ConfigurationError, match=f"Wrong.{name} has the wrong parameters"):
        Simulation(spider(), {"SPIDER_MIDDLEWARES": {wrong: 1}}).run()
