"""The user's line is shown wherever their code raises. Twisted 24.3 makes that easy to lose."""

import traceback

import pytest

from minicrawl import Request, Spider, signals
from minicrawl.logformatter import LogFormatter
from tests.support import cli
from tests.support.crawling import crawl


def explode(*_):
    raise KeyError("oops")


def after_an_item(self, response):
    yield {}
    explode()


async def explode_later(*_):
    explode()


class OwnWords(LogFormatter):
    def spider_error(self, failure, request, response, spider):
        return {"level": 40, "msg": "It broke", "args": ()}


class Teas(Spider):
    name = "teas"
    start_urls = ["data:,tea"]

    def parse(self, response):
        yield {"name": "tea"}


def component(table, hook, function):
    def plain(self, *args, **kwargs):
        return function()

    return {}, {table: {type("Component", (), {hook: plain}): 1}}


class Listener:
    @classmethod
    def from_crawler(cls, crawler):
        crawler.signals.connect(lambda: explode(), signals.item_scraped)
        return cls()


PLACES = {
    "callback": ({"parse": explode}, {}),
    "generator": ({"parse": after_an_item}, {}),
    "coroutine": ({"parse": explode_later}, {}),
    "errback": ({"start_requests": lambda _: [Request("none://a", errback=explode)]}, {}),
    "start": ({"start_requests": lambda _: explode()}, {}),
    "closed": ({"closed": explode}, {}),
    "own formatter": ({"parse": explode}, {"LOG_FORMATTER": OwnWords}),
    "receiver": ({}, {"EXTENSIONS": {Listener: 1}}),
    "process_request": component("DOWNLOADER_MIDDLEWARES", "process_request", explode),
    "async process_request": component("DOWNLOADER_MIDDLEWARES", "process_request", explode_later),
    "process_response": component("DOWNLOADER_MIDDLEWARES", "process_response", explode),
    "process_spider_input": component("SPIDER_MIDDLEWARES", "process_spider_input", explode),
    "process_spider_output": component("SPIDER_MIDDLEWARES", "process_spider_output", explode),
    "process_item": component("ITEM_PIPELINES", "process_item", explode),
    "async process_item": component("ITEM_PIPELINES", "process_item", explode_later),
    "close_spider": component("ITEM_PIPELINES", "close_spider", explode),
}


@pytest.mark.parametrize("place", PLACES)
async def test_in_a_crawl(place, caplog):
    members, settings = PLACES[place]
    await crawl(type("Broken", (Teas,), members), settings)
    (logged,) = [record.exc_info for record in caplog.records if record.exc_info]
    assert traceback.extract_tb(logged[2])[-1].line == 'raise KeyError("oops")'


@pytest.mark.parametrize("hook", ["__init__", "open_spider"])
def test_before_a_crawl(tmp_path, hook):
    source = f"""
        import minicrawl

        class Teas(minicrawl.Spider):
            name = "teas"
            custom_settings = {{"ITEM_PIPELINES": {{"teas.Teas": 1}}}}

            def process_item(self, item): ...

            def {hook}(self, *args):
                raise TypeError("oops")
    """
    result = cli.run("runspider", cli.write(tmp_path / "teas.py", source), cwd=tmp_path)
    assert 'raise TypeError("oops")' in result.stderr
    assert "-a NAME=VALUE" not in result.stderr
