"""Sends the requests of each route on one HTTP/2 connection, or else over HTTP/1.1."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._transport.client import Client
from minicrawl._transport.http2.connection import MOST_LOSSES, Http2Connection
from minicrawl._transport.http2.stream import PROTOCOL, Stream
from minicrawl._transport.link import Link
from minicrawl._transport.parser import Pairs
from minicrawl._transport.routes import Route
from minicrawl._transport.transfer import Transfer
from minicrawl._transport.wire import encode_request

_MOST_HTTP11_ROUTES = 10_000


@dataclass
class _Dial:
    """A connection that is being made, and the streams that wait to learn what it speaks."""

    route: Route
    is_shared: bool
    streams: dict[Stream, None] = field(default_factory=dict)
    progress: Deferred[Link] = field(init=False)


class Http2Client:
    """It shares the dialer and the pool of the HTTP/1.1 client, and so the cap on connections."""

    def __init__(self, http11: Client, max_frame_size: int) -> None:
        self.max_frame_size = max_frame_size
        self._http11 = http11
        self._pool = http11.pool
        self._connections: dict[Route, Http2Connection] = {}  # those that take new streams
        self._dials: dict[Route, _Dial] = {}
        self._http11_routes: OrderedDict[Route, None] = OrderedDict()

    def send(self, transfer: Transfer, headers: Pairs, body: bytes) -> None:
        route = transfer.route
        if not route.secure or route in self._http11_routes:
            self._http11.send(transfer, headers, body)
            return
        # What HTTP/1.1 refuses is refused now, since the server may yet choose that.
        encode_request(transfer.method, route, transfer.path, headers, b"")
        transfer.start()
        self.dispatch(Stream(transfer, headers, body))

    def close(self) -> Deferred[None]:
        return self._http11.close()

    def dispatch(self, stream: Stream) -> None:
        """Find a connection for a stream that is new, or that another has handed back."""
        if stream.transfer.over:
            return
        route = stream.transfer.route
        if route in self._http11_routes:
            self._http11.send(stream.transfer, stream.headers, stream.body)
        elif stream.losses >= MOST_LOSSES:
            # It may be what ends the connections, or keep travelling with the one that does.
            self._dial(stream, is_shared=False)
        elif connection := self._connection_for(route):
            connection.send(stream)
        elif route in self._dials:
            self._wait(stream, self._dials[route])
        else:
            self._dial(stream, is_shared=True)

    def withdraw(self, connection: Http2Connection) -> None:
        if self._connections.get(connection.route) is connection:
            del self._connections[connection.route]

    def fall_back(self, route: Route) -> None:
        self._http11_routes[route] = None
        if len(self._http11_routes) > _MOST_HTTP11_ROUTES:
            self._http11_routes.popitem(last=False)

    def _connection_for(self, route: Route) -> Http2Connection | None:
        connection = self._connections.get(route)
        if connection is None:
            return None
        if connection.is_idle:
            self._pool.take(connection.pool_key)  # It closes one that has been idle too long.
        elif self._pool.is_crowded():
            connection.retire()  # A host that is never idle would keep its place for ever.
        return self._connections.get(route)

    def _dial(self, stream: Stream, is_shared: bool) -> None:
        dial = _Dial(stream.transfer.route, is_shared)
        if is_shared:
            self._dials[dial.route] = dial
        self._wait(stream, dial)
        dial.progress = Deferred.fromCoroutine(self._connect(dial.route))
        dial.progress.addCallback(self._connected, dial).addErrback(self._failed, dial)

    async def _connect(self, route: Route) -> Link:
        await self._pool.reserve()
        try:
            return await self._http11.dialer.dial(route, offer_http2=True)
        except Exception:
            self._pool.release()
            raise

    def _wait(self, stream: Stream, dial: _Dial) -> None:
        dial.streams[stream] = None
        stream.transfer.abort = partial(self._stop_waiting, stream, dial)

    def _stop_waiting(self, stream: Stream, dial: _Dial) -> None:
        if stream is not next(iter(dial.streams)):
            del dial.streams[stream]
            return
        # A dial ends with the request that began it. Newcomers would keep a stuck one for ever.
        others = self._take_streams(dial)
        dial.progress.cancel()
        for other in others:
            self.dispatch(other)

    def _take_streams(self, dial: _Dial) -> list[Stream]:
        if self._dials.get(dial.route) is dial:
            del self._dials[dial.route]
        streams = list(dial.streams)
        dial.streams.clear()
        for stream in streams:
            stream.transfer.abort = None
        return streams

    def _failed(self, failure: Failure, dial: _Dial) -> None:
        for stream in self._take_streams(dial):
            # One for each, since an errback finds its request on it.
            stream.transfer.fail(Failure(failure.value))

    def _connected(self, link: Link, dial: _Dial) -> None:
        first, *others = self._take_streams(dial)
        if link.transport.negotiatedProtocol != PROTOCOL.encode():
            self.fall_back(dial.route)
            self._http11.send_on(link, first.transfer, first.headers, first.body)
            for stream in others:
                self.dispatch(stream)
            return
        connection = Http2Connection(link, dial.route, self._pool, self)
        link.hand_over(connection)
        for stream in first, *others:
            connection.send(stream)
        if dial.is_shared:
            self._connections[dial.route] = connection
        else:
            connection.retire()
