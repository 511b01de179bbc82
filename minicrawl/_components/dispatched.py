"""Receivers that were connected through PyDispatcher, on which Scrapy's signals are built."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from minicrawl import signals

Receiver = Callable[..., Any]


class DispatchedReceivers:
    """Keeps a manager connected to the receivers that PyDispatcher has for its sender."""

    def __init__(
        self,
        sender: Any,
        is_connected: Callable[[Receiver, Any], bool],
        connect: Callable[[Receiver, Any], None],
        disconnect: Callable[[Receiver, Any], None],
    ) -> None:
        self._dispatcher = import_module("pydispatch.dispatcher")
        self._sender = sender
        self._connect = connect
        self._disconnect = disconnect
        self._is_connected = is_connected
        self._mirrored: dict[Any, list[Receiver]] = {}
        self._ignored: dict[Any, list[Receiver]] = {}

    def ignore_those_so_far(self) -> None:
        self._ignored = {signal: self._receivers_of(signal) for signal in self._signals()}

    def catch_up(self, signal: Any) -> None:
        if not (self._dispatcher.connections or self._mirrored):
            return
        wanted = self._receivers_of(signal)
        mirrored = self._mirrored.get(signal, [])
        if wanted == mirrored:
            return
        for receiver in [each for each in mirrored if each not in wanted]:
            mirrored.remove(receiver)
            self._disconnect(receiver, signal)
        for receiver in wanted:
            if not self._is_connected(receiver, signal):
                self._mirrored.setdefault(signal, mirrored).append(receiver)
                self._connect(receiver, signal)

    def catch_up_on_all(self) -> None:
        for signal in self._signals():
            self.catch_up(signal)

    def let_go(self) -> None:
        """PyDispatcher forgets a receiver that nothing else holds, and a later crawl must too."""
        while self._mirrored:
            signal, receivers = self._mirrored.popitem()
            for receiver in receivers:
                self._disconnect(receiver, signal)

    def _signals(self) -> set[Any]:
        named = {signal for each in list(self._dispatcher.connections.values()) for signal in each}
        built_in = {getattr(signals, name) for name in signals.__all__}
        return (named | built_in) - {self._dispatcher.Any}

    def _receivers_of(self, signal: Any) -> list[Receiver]:
        references = self._dispatcher.getAllReceivers(self._sender, signal)
        ignored = self._ignored.get(signal, ())
        return [each for each in self._dispatcher.liveReceivers(references) if each not in ignored]
