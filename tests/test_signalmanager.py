import asyncio

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import CancelledError

from minicrawl._async.coroutines import to_deferred
from minicrawl.signalmanager import SignalManager

SIGNAL = object()


def test_a_receiver_gets_the_arguments_that_it_names_whatever_the_others_raise(caplog):
    manager = SignalManager()
    receivers = [lambda a: 1 / 0, lambda b: b, lambda **everything: sorted(everything)]
    for receiver in receivers:
        manager.connect(receiver, SIGNAL)
    failure, *results = (result for _, result in manager.send_catch_log(SIGNAL, a=1, b=2))
    assert failure.check(ZeroDivisionError)
    assert results == [2, ["a", "b", "sender", "signal"]]
    assert "ZeroDivisionError" in caplog.text

    manager.disconnect(receivers[0], SIGNAL)
    assert len(manager.send_catch_log(SIGNAL, a=1, b=2)) == 2


@ensureDeferred
async def test_async_receivers_can_be_waited_for():
    async def receiver(a):
        await asyncio.sleep(0)
        return a + 1

    manager = SignalManager()
    manager.connect(receiver, SIGNAL)
    assert await manager.send_catch_log_deferred(SIGNAL, a=1) == [(receiver, 2)]


@ensureDeferred
async def test_waiting_for_a_signal_leaves_no_receiver_behind():
    manager = SignalManager()
    patient, impatient = (to_deferred(manager.wait_for(SIGNAL)) for _ in range(2))
    await to_deferred(asyncio.sleep(0))
    impatient.cancel()
    with pytest.raises(CancelledError):
        await impatient
    assert len(manager.send_catch_log(SIGNAL)) == 1
    manager.send_catch_log(SIGNAL)
    await patient
    assert not manager.has_receivers(SIGNAL)
