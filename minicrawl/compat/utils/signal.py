"""Sending a signal without a manager: to a crawler's receivers, or to PyDispatcher's."""

from __future__ import annotations

import sys
from typing import Any

from twisted.internet.defer import Deferred

from minicrawl._async.coroutines import to_awaitable
from minicrawl.crawler import Crawler
from minicrawl.signalmanager import Results, SignalManager


def send_catch_log(signal: Any = None, sender: Any = None, **named: Any) -> Results:
    return _manager(signal, sender).send_catch_log(signal, sender=sender, **named)


def send_catch_log_deferred(
    signal: Any = None, sender: Any = None, **named: Any
) -> Deferred[Results]:
    return _manager(signal, sender).send_catch_log_deferred(signal, sender=sender, **named)


async def send_catch_log_async(signal: Any = None, sender: Any = None, **named: Any) -> Results:
    return await to_awaitable(send_catch_log_deferred(signal, sender, **named))


def disconnect_all(signal: Any = None, sender: Any = None) -> None:
    if isinstance(sender, Crawler):
        sender.signals.disconnect_all(signal)
    if dispatcher := _dispatcher():
        sender = dispatcher.Any if sender is None else sender
        for receiver in list(dispatcher.liveReceivers(dispatcher.getReceivers(sender, signal))):
            dispatcher.disconnect(receiver, signal, sender)


def _manager(signal: Any, sender: Any) -> SignalManager:
    if isinstance(sender, Crawler):
        return sender.signals
    manager = SignalManager()
    if dispatcher := _dispatcher():
        sender = dispatcher.Anonymous if sender is None else sender
        for receiver in dispatcher.liveReceivers(dispatcher.getAllReceivers(sender, signal)):
            manager.connect(receiver, signal)
    return manager


def _dispatcher() -> Any:
    """Until something has imported it, it has no receivers."""
    return sys.modules.get("pydispatch.dispatcher")
