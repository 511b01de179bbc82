import asyncio
import sys
from dataclasses import dataclass

import attrs
import pytest
from itemadapter import ItemAdapter
from pytest_twisted import ensureDeferred

from minicrawl import Field, Item
from minicrawl.exceptions import ConfigurationError, DropItem
from tests.support.crawling import crawl, spider
from tests.support.simulation import Simulation


class Declared(Item):
    n = Field()


@dataclass
class Data:
    n: int


@attrs.define
class Attrs:
    n: int


def giving(*items):
    return spider(start_requests=lambda self: items)


@pytest.mark.parametrize("kind", [dict, Declared, Data, Attrs])
@ensureDeferred
async def test_items_pass_the_pipelines_in_order(kind):
    events = []

    class Double:
        def open_spider(self, spider):
            events.append(f"open {spider.name}")

        async def process_item(self, item):
            await asyncio.sleep(0)
            ItemAdapter(item)["n"] *= 2
            return item

        async def close_spider(self):
            events.append("close")

    class Sift:
        def process_item(self, item, spider):
            if 8 / ItemAdapter(item)["n"] == 2:
                raise DropItem("four")
            return item

    settings = {"ITEM_PIPELINES": {Sift: 2, Double: 1}}
    run = await crawl(giving(*(kind(n=n) for n in range(4))), settings)
    assert run.items == [kind(n=2), kind(n=6)]
    assert (run.stats["item_dropped_count"], run.stats["failures/code"]) == (1, 1)
    assert events == ["open test", "close"]


def test_a_forgotten_return_does_not_cost_the_item(caplog):
    class Forgetful:
        def process_item(self, item):
            pass

    run = Simulation(giving({"n": 1}, {"n": 2}), {"ITEM_PIPELINES": {Forgetful: 1}}).run()
    assert run.items == [{"n": 1}, {"n": 2}]
    assert caplog.text.count("Forgetful.process_item returned None") == 1


def yields(self, item):
    yield item


async def yields_later(self, item):
    yield item


@pytest.mark.parametrize("hook", [yields, yields_later, lambda self, item: DropItem()])
def test_what_cannot_be_an_item_is_an_error_that_names_the_pipeline(caplog, hook):
    wrong = type("Wrong", (), {"process_item": hook})
    run = Simulation(giving({"n": 1}), {"ITEM_PIPELINES": {wrong: 1}}).run()
    assert run.items == []
    assert "Wrong.process_item returned an object of type" in caplog.text


def test_a_close_spider_with_wrong_parameters_is_refused_before_the_crawl():
    wrong = type("Wrong", (), {"close_spider": lambda self, spider, reason: None})
    with pytest.raises(ConfigurationError, match=r"Wrong\.close_spider has the wrong parameters"):
        Simulation(giving({}), {"ITEM_PIPELINES": {wrong: 1}}).run()


async def awaits_what_it_cancelled(self):
    worker = asyncio.ensure_future(asyncio.Event().wait())
    worker.cancel()
    await worker


@pytest.mark.parametrize(
    "close", [lambda self: 1 / 0, lambda self: sys.exit(1), awaits_what_it_cancelled]
)
@ensureDeferred
async def test_one_that_fails_to_close_does_not_stop_the_others(caplog, close):
    closed = []
    sound = type("Sound", (), {"close_spider": lambda self: closed.append(self)})
    broken = type("Broken", (), {"close_spider": close})
    run = await crawl(giving({}), {"ITEM_PIPELINES": {sound: 1, broken: 2}})
    assert (len(closed), run.crawler.failed) == (1, True)
    assert "in Broken.close_spider" in caplog.text


def test_when_one_cannot_open_those_before_it_are_closed():
    closed = []

    class Sound:
        def close_spider(self):
            closed.append(self)

    class Broken:
        def open_spider(self):
            raise OSError("no database")

    with pytest.raises(OSError, match="no database"):
        Simulation(giving({}), {"ITEM_PIPELINES": {Sound: 1, Broken: 2}}).run()
    assert len(closed) == 1
