"""A connection while it is being set up: handshakes use it in turn, then hand it on."""

from __future__ import annotations

from ipaddress import IPv4Address, IPv6Address
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure

from minicrawl.exceptions import DownloadFailedError


class Link(Protocol):
    transport: Any
    tcp: Any  # The lowest transport, under any layers of TLS.
    ip_address: IPv4Address | IPv6Address
    certificate: Any = None

    def __init__(self) -> None:
        self._buffer = b""
        self._lost: Failure | None = None
        self._waiting: Deferred[None] | None = None
        self._successor: Any = None

    def dataReceived(self, data: bytes) -> None:
        if self._successor is not None:
            self._successor.dataReceived(data)
            return
        self._buffer += data
        self._wake()

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self._successor is not None:
            self._successor.connectionLost(reason)
            return
        self._lost = reason
        self._wake()

    async def read(self, size: int | None = None) -> bytes:
        """Exactly ``size`` bytes, or without a size whatever comes next."""
        while len(self._buffer) < (1 if size is None else size):
            await self._next_event()
        data = self._buffer[:size]
        self._buffer = self._buffer[len(data) :]
        return data

    def hand_over(self, protocol: Any) -> None:
        self._successor = protocol
        protocol.makeConnection(self.transport)
        if self._lost is not None:
            protocol.connectionLost(self._lost)

    def _next_event(self) -> Deferred[None]:
        if self._lost is not None:
            raise DownloadFailedError(describe_loss(self._lost))
        self._waiting = Deferred()
        return self._waiting

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting is not None and not waiting.called:
            waiting.callback(None)


def describe_loss(reason: Failure) -> str:
    error = reason.value
    if type(error).__module__.startswith("OpenSSL"):
        return f"TLS failed: {error}"
    return "the connection was closed"
