"""The adapter between Deferreds and the async code that users write."""

import asyncio
import sys
from functools import partial
from itertools import count, islice
from types import SimpleNamespace

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import CancelledError, Deferred, fail, succeed
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from minicrawl._async.coroutines import as_async, consume, filter_plainly, to_awaitable, to_deferred
from minicrawl._async.reactor import get_reactor
from minicrawl._components.hooks import bind_spider


def later(value=None):
    return deferLater(get_reactor(), 0, lambda: value)


async def collect(stream):
    taken = []
    await consume(stream, taken.append)
    return taken


@pytest.mark.parametrize(
    "give",
    [
        lambda value: value,
        succeed,
        later,
        partial(asyncio.sleep, 0),
        lambda value: asyncio.ensure_future(asyncio.sleep(0, value)),
    ],
)
@ensureDeferred
async def test_any_result_becomes_a_deferred(give):
    assert await to_deferred(give(7)) == 7


@pytest.mark.parametrize("give", [Failure, fail])
@ensureDeferred
async def test_a_failure_stays_one(give):
    with pytest.raises(KeyError):
        await to_deferred(give(KeyError()))


@ensureDeferred
async def test_a_coroutine_awaits_deferreds_and_asyncio_in_turn():
    async def mixed():
        values = [await later(1), await asyncio.sleep(0, 2), await later(3).addCallback(later)]
        with pytest.raises(ZeroDivisionError):
            await later().addCallback(lambda _: 1 / 0)
        return values + await asyncio.gather(to_awaitable(later(4)), asyncio.to_thread(int, "5"))

    assert await to_deferred(mixed()) == [1, 2, 3, 4, 5]


@ensureDeferred
async def test_cancelling_reaches_the_deferred_that_is_awaited():
    events = []

    async def wait():
        try:
            await Deferred(lambda _: events.append("cancelled"))
        finally:
            events.append("cleaned up")

    waiting = to_deferred(wait())
    await to_deferred(asyncio.sleep(0))
    waiting.cancel()
    with pytest.raises(CancelledError):
        await waiting
    assert events == ["cancelled", "cleaned up"]


@ensureDeferred
async def test_sys_exit_in_a_coroutine_leaves_the_loop_running():
    async def leave():
        sys.exit()

    with pytest.raises(RuntimeError, match="raise CloseSpider"):
        await to_deferred(leave())


@pytest.mark.parametrize("kind", [iter, as_async])
@ensureDeferred
async def test_a_stream_is_read_no_further_than_its_taker_allows(kind):
    numbers, taken, full = count(), [], Deferred()

    def take(number):
        taken.append(number)
        if number < 2:
            return later()
        later().chainDeferred(full)
        return Deferred()

    reading = consume(kind(numbers), take)
    await full
    reading.cancel()
    with pytest.raises(CancelledError):
        await reading
    assert (taken, next(numbers)) == ([0, 1, 2], 3)


@pytest.mark.parametrize("error", [KeyError, SystemExit, asyncio.CancelledError])
@ensureDeferred
async def test_whatever_a_stream_raises_after_a_wait_ends_the_reading(error):
    def stream():
        yield 1
        raise error

    assert await consume(stream(), later).addErrback(lambda failure: failure.type) is error


@ensureDeferred
async def test_a_plain_filter_takes_an_endless_async_stream():
    numbers = count()

    def pairs(inputs):
        yield "first"
        yield from islice(zip(inputs, inputs, strict=True), 2)

    assert await collect(filter_plainly(pairs, as_async(numbers))) == ["first", (0, 1), (2, 3)]
    assert next(numbers) == 4


@ensureDeferred
async def test_exceptions_cross_a_plain_filter_both_ways():
    async def source():
        yield await later(1)
        raise KeyError

    def catching(inputs):
        try:
            yield from inputs
        except KeyError:
            yield "caught"

    assert await collect(filter_plainly(catching, source())) == [1, "caught"]
    with pytest.raises(KeyError):
        await collect(filter_plainly(list, source()))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (lambda item: None, None),
        (lambda item, spider: spider, "the spider"),
        (lambda item, spider=None: spider, "the spider"),
        (lambda item, *, spider: spider, "the spider"),
        (lambda item, spider, /: spider, "the spider"),
        (lambda item, _: _, "the spider"),
        (lambda *args: args[1], "the spider"),
        (lambda item, retries=3: retries, 3),
    ],
)
def test_a_method_gets_the_spider_if_it_has_room_for_it(method, expected):
    assert bind_spider(method, SimpleNamespace(spider="the spider"), 1)("item") == expected
