"""The helpers for coroutines, used where projects use them: in a callback."""

import asyncio
import threading

import pytest
from twisted.internet.defer import Deferred, fail, succeed

from minicrawl.utils import defer
from minicrawl.utils.asyncgen import as_async_generator, collect_asyncgen
from minicrawl.utils.asyncio import call_later, create_looping_call, run_in_thread, sleep
from minicrawl.utils.engine import get_engine_status
from tests.support.crawling import crawl, spider


async def in_a_crawl(function):
    async def start(self):
        yield {"result": await function(self)}

    [item] = (await crawl(spider(start=start))).items
    return item["result"]


async def test_between_coroutines_deferreds_and_futures():
    async def convert(self):
        return await asyncio.gather(
            defer.deferred_to_future(defer.deferred_from_coro(asyncio.sleep(0, 1))),
            defer.deferred_to_future(defer.deferred_f_from_coro_f(asyncio.sleep)(0, 2)),
            defer.maybe_deferred_to_future(succeed(3)),
            defer.ensure_awaitable(4),
        )

    assert await in_a_crawl(convert) == [1, 2, 3, 4]
    assert defer.deferred_from_coro(5) == 5


async def test_errors_come_through():
    async def raising(self):
        with pytest.raises(KeyError):
            await defer.maybe_deferred_to_future(fail(KeyError()))
        with pytest.raises(ZeroDivisionError):
            await defer.mustbe_deferred(divmod, 1, 0)
        with pytest.raises(ValueError, match="tea"):
            await run_in_thread(int, "tea")
        return "all raised"

    assert await in_a_crawl(raising) == "all raised"


async def test_work_runs_in_another_thread():
    ident = await in_a_crawl(lambda self: run_in_thread(threading.get_ident))
    assert ident != threading.get_ident()


async def test_timers():
    async def tick(self):
        calls, ticked = [], Deferred()

        async def once():
            await sleep(0)
            ticked.callback(None)

        call_later(0, calls.append, "cancelled").cancel()
        call_later(0, calls.append, "kept")
        loop = create_looping_call(once)
        loop.start(60)
        await ticked
        loop.stop()
        return calls

    assert await in_a_crawl(tick) == ["kept"]


async def test_async_generators():
    assert await in_a_crawl(lambda self: collect_asyncgen(as_async_generator([1, 2]))) == [1, 2]


async def test_the_engines_status():
    async def status(self):
        return dict(get_engine_status(self.crawler.engine))

    found = await in_a_crawl(status)
    assert (found["engine.spider.name"], found["engine.spider_is_idle()"]) == ("test", False)
