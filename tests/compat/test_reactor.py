import asyncio

import pytest
from scrapy.utils import reactor as helpers
from scrapy.utils.defer import deferred_f_from_coro_f
from twisted.internet.error import CannotListenError
from twisted.internet.protocol import Factory


async def test_listening_takes_the_first_free_port():
    taken = helpers.listen_tcp([], "127.0.0.1", Factory())
    first = taken.getHost().port
    with pytest.raises(CannotListenError):
        helpers.listen_tcp([first], "127.0.0.1", Factory())
    other = helpers.listen_tcp([first, first + 50], "127.0.0.1", Factory())
    assert first < other.getHost().port <= first + 50
    await taken.stopListening()
    await other.stopListening()


@deferred_f_from_coro_f
async def test_a_call_that_is_scheduled_twice_is_made_once():
    calls = []
    once = helpers.CallLaterOnce(calls.append, "tea")
    for expected in (["tea"], ["tea", "tea"]):
        once.schedule()
        once.schedule()
        await once.wait()
        assert calls == expected


def test_the_event_loop_is_kept_and_checked():
    helpers.set_asyncio_event_loop_policy()
    assert helpers.set_asyncio_event_loop(None) is asyncio.get_event_loop()
    helpers.verify_installed_asyncio_event_loop("asyncio.SelectorEventLoop")
    with pytest.raises(Exception, match="Task"):
        helpers.verify_installed_asyncio_event_loop("asyncio.Task")
