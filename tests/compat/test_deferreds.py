import threading

import pytest
from scrapy.utils import defer
from scrapy.utils.asyncgen import as_async_generator, collect_asyncgen
from scrapy.utils.decorators import defers, inthread
from scrapy.utils.python import MutableAsyncChain
from scrapy.utils.test import get_from_asyncio_queue
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure


async def test_a_later_result_is_not_there_at_once():
    success, failure = defer.defer_succeed("tea"), defer.defer_fail(Failure(KeyError("cup")))
    assert not success.called
    assert await success == "tea"
    with pytest.raises(KeyError):
        await failure


@pytest.mark.parametrize("is_async", [False, True])
async def test_parallel_work_keeps_to_its_count(is_async):
    busy, peaks, done = [], [], []

    def finish(_):
        finished, busy[:] = list(busy), []
        for work in finished:
            work.callback(None)

    def brew(number, into):
        busy.append(work := Deferred().addCallback(lambda _: into.append(number)))
        peaks.append(len(busy))
        if len(busy) == 2 or number == 4:
            defer.defer_succeed(None).addCallback(finish)
        return work

    if is_async:
        await defer.parallel_async(as_async_generator(range(5)), 2, brew, into=done)
    else:
        await defer.parallel(range(5), 2, brew, into=done)
    assert (sorted(done), max(peaks)) == ([0, 1, 2, 3, 4], 2)


async def test_functions_in_a_chain_and_side_by_side():
    steps = [lambda n, by: n + by, lambda n, by: n * by]
    assert await defer.process_chain(steps, 1, 3) == 12
    assert await defer.process_parallel(steps, 1, by=3) == [4, 3]
    with pytest.raises(TypeError):
        await defer.process_parallel(steps, None, 3)


async def test_a_chain_with_errbacks_recovers():
    callbacks, errbacks = [lambda n: 1 / n, str], [str, lambda failure: failure.type]
    assert await defer.process_chain_both(callbacks, errbacks, 0) is ZeroDivisionError


async def test_an_iterables_error_goes_to_the_errback():
    failures = []
    inverses = defer.iter_errback(map((1).__truediv__, [1, 0, 2]), failures.append)
    assert list(inverses) == [1, 0.5]
    stream = as_async_generator(1 / n for n in [1, 0, 2])
    assert await collect_asyncgen(defer.aiter_errback(stream, failures.append)) == [1]
    assert [each.type for each in failures] == [ZeroDivisionError] * 2


async def test_an_async_chain_takes_both_kinds():
    chain = MutableAsyncChain([1], as_async_generator(it=[2]))
    chain.extend([3])
    assert await collect_asyncgen(chain) == [1, 2, 3]


async def test_decorators_give_deferreds():
    assert isinstance(result := defers(abs)(-1), Deferred) and await result == 1
    assert await inthread(threading.get_ident)() != threading.get_ident()


@defer.deferred_f_from_coro_f
async def test_asyncio_code_awaits_a_deferred():
    assert await get_from_asyncio_queue("tea") == "tea"
    assert await defer.maybe_deferred_to_future(d=defer.defer_result(result=1)) == 1
