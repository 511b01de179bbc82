"""Calls between the parent and a worker, sent in batches over a socket pair.

Pickle is safe here: both ends are copies of one process, and nobody else can reach the sockets.
"""

from __future__ import annotations

import pickle
import socket
import struct
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.protocol import Factory, Protocol
from twisted.python.failure import Failure

from minicrawl._async.reactor import get_reactor

MAX_WAIT_SECONDS = 0.02

_LENGTH = struct.Struct("Q")

Message = tuple[str, tuple[Any, ...]]


class Channel(Protocol):
    """``tell("x", ...)`` calls ``handlers["x"](...)`` at the other end. Order is kept."""

    transport: Any

    def __init__(self, line: socket.socket, failed: Callable[[Failure], None]) -> None:
        """``failed`` gets what a handler raises, other than in answer to ``ask``."""
        self.handlers: dict[str, Callable[..., Any]] = {
            "ask": self._asked,
            "answer": self._answered,
        }
        self.preface: Callable[[], list[Message]] = list  # what goes first in each batch
        self.around_batch: Callable[[Callable[[], None]], None] = lambda deliver: deliver()
        self.is_held = False  # Whoever holds it will flush it, so it sets no timer.
        self.closed: Deferred[None] = Deferred()
        self._failed = failed
        self._reactor = get_reactor()
        self._batch: list[Message] = []
        self._timer: IDelayedCall | None = None
        self._flush_is_due = False
        self._questions: dict[int, Deferred[Any]] = {}
        self._numbers = count()
        self._received = bytearray()
        with line:
            line.setblocking(False)
            factory = Factory.forProtocol(lambda: self)
            self._reactor.adoptStreamConnection(line.fileno(), line.family, factory)

    def handle(self, *methods: Callable[..., Any]) -> None:
        """Make each method the handler of the message that it is named for, after ``on_``."""
        self.handlers |= {method.__name__.removeprefix("on_"): method for method in methods}

    def tell(self, name: str, *arguments: Any) -> None:
        self._batch.append((name, arguments))
        if not self.is_held:
            self.flush_soon()

    def tell_later(self, name: str, *arguments: Any) -> None:
        """It waits for company, since waking the other end costs more than many messages."""
        self._batch.append((name, arguments))
        self.flush_later()

    def flush_later(self) -> None:
        if self._timer is None:
            self._timer = self._reactor.callLater(MAX_WAIT_SECONDS, self.flush)

    def ask(self, name: str, *arguments: Any) -> Deferred[Any]:
        """The handler's result; or None, if it raised or the other end has gone."""
        answer: Deferred[Any] = Deferred()
        if self.closed.called:
            answer.callback(None)
        else:
            number = next(self._numbers)
            self._questions[number] = answer
            self.tell("ask", number, name, arguments)
        return answer

    def release(self) -> None:
        self.is_held = False
        if self._batch:
            self.flush()

    def flush_soon(self) -> None:
        if not self._flush_is_due:
            self._flush_is_due = True
            self._reactor.callLater(0, self._flush_when_due)

    def flush(self) -> None:
        batch = self.preface() + self._batch
        self._batch = []
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._timer = None
        if batch and not self.closed.called:
            packed = pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
            self._write(_LENGTH.pack(len(packed)) + packed)

    def close(self) -> None:
        self.flush()
        self.transport.loseConnection()

    def _write(self, data: bytes) -> None:
        """Now, where write() would wait for the next turn; but never past what it still holds."""
        if self.transport not in self._reactor.getWriters():
            sent = self.transport.writeSomeData(data)
            data = data[sent:] if isinstance(sent, int) else data
        if data:
            self.transport.write(data)

    def dataReceived(self, data: bytes) -> None:
        """Not Twisted's Int32StringReceiver, which copies a large batch anew for each chunk."""
        received = self._received
        received += data
        while len(received) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
            if len(received) < end:
                return
            batch = pickle.loads(received[_LENGTH.size : end])
            del received[:end]
            self.around_batch(partial(self._deliver, batch))

    def _deliver(self, batch: list[Message]) -> None:
        for name, arguments in batch:
            try:
                self.handlers[name](*arguments)
            except Exception:
                self._failed(Failure())

    def connectionLost(self, reason: Any = None) -> None:
        self.closed.callback(None)
        while self._questions:
            self._questions.popitem()[1].callback(None)

    def _flush_when_due(self) -> None:
        self._flush_is_due = False
        self.flush()

    def _asked(self, number: int, name: str, arguments: tuple[Any, ...]) -> None:
        result = maybeDeferred(self.handlers[name], *arguments).addErrback(self._failed)
        result.addCallback(lambda value: self.tell("answer", number, value))

    def _answered(self, number: int, value: Any) -> None:
        self._questions.pop(number).callback(value)
