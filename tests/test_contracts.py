import asyncio
import unittest

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import FormRequest, Request, Spider
from minicrawl._components.loading import load_object
from minicrawl.contracts import Contract, ContractsManager
from minicrawl.crawler import Crawler
from minicrawl.settings.default_settings import SPIDER_CONTRACTS_BASE


def manager(*custom):
    return ContractsManager([*map(load_object, SPIDER_CONTRACTS_BASE), *custom])


def spider_with(docstring, callback=None):
    def parse(self, response):
        pass

    callback = callback or parse
    callback.__doc__ = docstring
    callback.__name__ = "parse"
    return type("Teas", (Spider,), {"name": "teas", "parse": callback})


async def check(docstring, callback=None, *custom):
    results = unittest.TestResult()
    contracts = manager(*custom)
    crawler = Crawler(spider_with(docstring, callback))
    crawler.start_from = lambda: contracts.from_spider(crawler.spider, results)
    await crawler.crawl()
    contracts.report_unanswered(results)
    assert "item_scraped_count" not in crawler.stats.get_stats()
    return results


def lines(outcomes):
    return [(str(case), text.strip().splitlines()[-1].split(": ", 1)[1]) for case, text in outcomes]


def test_the_lines_build_the_request():
    docstring = """Mail me@example.com about it.
        @url http://a.test/
        @method post
        @body a=1  b
        @header A one two
        @header B 2
        @cookie c 3
        @meta {"m": [1, 2]}
        @cb_kwargs {"k": null}
    """
    [request] = manager().from_spider(spider_with(docstring)(), unittest.TestResult())
    assert (request.url, request.method, request.body) == ("http://a.test/", "POST", b"a=1 b")
    assert (request.headers["A"], request.headers["B"]) == (b"one two", b"2")
    assert (request.cookies, request.meta) == ({"c": "3"}, {"m": [1, 2]})
    assert request.cb_kwargs == {"k": None}
    assert request.dont_filter


def test_a_callback_without_a_url_is_not_tried():
    results = unittest.TestResult()
    assert manager().from_spider(spider_with("@returns items")(), results) == [None]
    assert results.wasSuccessful()


@pytest.mark.parametrize(
    "line", ["@returns teas", "@returns items many", "@returns", "@meta {a}", "@url", "@param x"]
)
def test_a_line_that_cannot_be_read_is_named(line):
    results = unittest.TestResult()
    assert manager().from_spider(spider_with(f"@url data:,\n{line}")(), results) == []
    [(case, message)] = lines(results.errors)
    assert case == "[teas] parse (contract)"
    assert line.split()[0] in message


OUTPUT = [{"name": "Assam", "price": 1}, Request("data:,"), {"name": "Sencha"}]


def generator(self, response):
    yield from OUTPUT


async def coroutine(self, response):
    await asyncio.sleep(0)
    return OUTPUT


async def async_generator(self, response):
    for each in OUTPUT:
        await asyncio.sleep(0)
        yield each


@pytest.mark.parametrize("callback", [generator, coroutine, async_generator])
@ensureDeferred
async def test_every_check_sees_the_whole_output(callback):
    docstring = """
        @url data:,tea
        @returns items 2 2
        @returns items 3
        @returns request
        @returns requests 0 0
        @scrapes name
        @scrapes name price
    """
    results = await check(docstring, callback)
    assert (results.testsRun, results.errors) == (6, [])
    assert lines(results.failures) == [
        ("[teas] parse (@returns post-hook)", "items: got 2, but the least is 3"),
        ("[teas] parse (@returns post-hook)", "requests: got 1, but the most is 0"),
        ("[teas] parse (@scrapes post-hook)", "Item 2 lacks price"),
    ]


def plain_fault(self, response):
    yield 1 / 0


async def async_fault(self, response):
    yield 1 / 0


@pytest.mark.parametrize("callback", [plain_fault, async_fault])
@ensureDeferred
async def test_what_a_callback_raises_is_an_error(callback):
    results = await check("@url data:,\n@returns items 0", callback)
    assert lines(results.errors) == [("[teas] parse (callback)", "division by zero")]


@ensureDeferred
async def test_a_contract_of_ones_own_shapes_the_request_and_checks_both_ends():
    seen = []

    class Form(Contract):
        name = "form"
        request_cls = FormRequest

        def adjust_request_args(self, args):
            return {**args, "formdata": {"q": self.args[0]}}

        def pre_process(self, response):
            seen.append((self.args, response.request.body))
            assert self.args == ("a",), "not a"

        def post_process(self, output):
            seen.append(output)

    results = await check("@url data:,\n@form a\n@form b", None, Form)
    assert seen == [(("a",), b"q=b"), (("b",), b"q=b"), [], []]
    assert [str(case) for case, _ in results.failures] == ["[teas] parse (@form pre-hook)"]


@ensureDeferred
async def test_an_async_hook_does_not_pass_unheard():
    class Late(Contract):
        name = "late"

        async def post_process(self, output):
            raise AssertionError

    results = await check("@url data:,\n@late", None, Late)
    assert "never awaited" in results.errors[0][1]


@ensureDeferred
async def test_a_request_that_is_lost_does_not_pass():
    results = await check('@url data:,\n@meta {"not_before": "soon"}')
    assert [str(case) for case, _ in results.errors] == ["[teas] parse (request)"]
