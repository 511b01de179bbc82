"""A handler for http: and https: on treq, and through it on any Twisted agent."""

from __future__ import annotations

from io import BytesIO
from types import SimpleNamespace
from typing import Any

from treq.client import HTTPClient
from twisted.internet import error
from twisted.internet.defer import Deferred
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure
from twisted.web import client
from twisted.web.http import PotentialDataLoss
from twisted.web.http_headers import Headers
from twisted.web.iweb import IAgent
from zope.interface import implementer

from minicrawl import exceptions
from minicrawl._transport.agents import RouteEndpoint, RoutePool
from minicrawl._transport.connection import IDEMPOTENT
from minicrawl._transport.transfer import Transfer
from minicrawl._transport.wire import check_headers, encode_method
from minicrawl.core.downloader.handlers.basehttp import BaseHttpDownloadHandler
from minicrawl.http import Request

__all__ = ["TreqDownloadHandler"]

_NO_REPLY = (
    client.ResponseNeverReceived,
    client.RequestTransmissionFailed,
    client.RequestNotSent,  # type: ignore[attr-defined]
)
_ERRORS: dict[Any, type[exceptions.DownloadError]] = {
    error.DNSLookupError: exceptions.CannotResolveHostError,
    error.ConnectionRefusedError: exceptions.DownloadConnectionRefusedError,
    error.TimeoutError: exceptions.DownloadTimeoutError,
    (*_NO_REPLY, client.ResponseFailed, error.ConnectError): exceptions.DownloadFailedError,
}
# The agent writes the first two itself, and the last is only for a proxy.
_NOT_PASSED_ON = (b"content-length", b"transfer-encoding", b"proxy-authorization")


class TreqDownloadHandler(BaseHttpDownloadHandler):
    """Pass ``agent``, or override ``build_agent``, to download through an agent of your own."""

    def __init__(self, settings: Any = None, crawler: Any = None, *, agent: Any = None) -> None:
        super().__init__(settings, crawler)
        self._dialer = self._build_dialer()
        # Each of the two schemes has a handler, and so a pool, of its own.
        self._pool = RoutePool(self._dialer.reactor, max(self._max_connections() // 2, 1))
        self._pool.maxPersistentPerHost = max(self._settings.getint("CONCURRENT_REQUESTS"), 1)
        self._agent = self.build_agent() if agent is None else agent

    def build_agent(self) -> IAgent | None:
        """The agent for every request, or None for the built-in ones."""
        return None

    def close(self) -> Deferred[None]:
        self._watch.close()
        self._dialer.resolver.close()
        return self._pool.close()

    def _send(self, transfer: Transfer, request: Request) -> None:
        route, pairs = transfer.route, request.headers.to_pairs()
        if self._agent is not None and (route.proxy or route.bind or not route.verify):
            raise exceptions.InvalidRequestError(
                "An agent of your own makes its own connections, so a proxy, a bind address or "
                "unchecked certificates must be set on the agent, not in meta or the settings."
            )
        encode_method(request.method)
        check_headers(pairs)
        headers = Headers()
        for name, value in pairs:
            if name.lower() not in _NOT_PASSED_ON:
                headers.addRawHeader(name, value)
        if not headers.hasHeader(b"Host"):
            headers.addRawHeader(b"Host", route.authority)
        if route.forwarded and route.proxy and route.proxy.authorization:
            headers.addRawHeader(b"Proxy-Authorization", route.proxy.authorization)
        transfer.start()
        asking = Deferred.fromCoroutine(self._ask(transfer, headers, request.body))
        if not asking.called:
            transfer.abort = asking.cancel
        asking.addErrback(lambda failure: transfer.fail(_translate(failure, transfer)))

    async def _ask(
        self, transfer: Transfer, headers: Headers, body: bytes, resending: bool = False
    ) -> None:
        route = transfer.route
        endpoint = RouteEndpoint(self._dialer, route, resending)
        url = (b"https://" if route.secure else b"http://") + route.authority + transfer.path
        agent = endpoint.agent(self._pool) if self._agent is None else self._agent
        try:
            # treq refuses some hosts and rewrites URLs, so it is shown a stand-in.
            wrapped = await HTTPClient(_Verbatim(agent, url, headers)).request(
                transfer.method,
                "http://localhost/",
                data=BytesIO(body) if body else None,
                allow_redirects=False,
                unbuffered=True,
            )
        except _NO_REPLY:
            was_stale = endpoint.link and endpoint.reused and not transfer.over
            if was_stale and transfer.method in IDEMPOTENT:
                return await self._ask(transfer, headers, body, resending=True)
            raise
        reply = wrapped.original.reply  # type: ignore[attr-defined]
        reader = _BodyReader(transfer, endpoint)
        transfer.abort = reader.abort
        if endpoint.link:
            transfer.ip_address = endpoint.link.ip_address
            transfer.certificate = endpoint.link.certificate
        pairs = [(name, each) for name, all_ in reply.headers.getAllRawHeaders() for each in all_]
        length = reply.length if isinstance(reply.length, int) else None
        if length and not reply.headers.hasHeader(b"Content-Length"):
            pairs.append((b"Content-Length", b"%d" % length))  # Twisted's client hides it.
        transfer.head_received(reply.code, "HTTP/{}.{}".format(*reply.version[1:]), pairs, length)
        reply.deliverBody(reader)
        return None


@implementer(IAgent)
class _Verbatim:
    """Sits under treq, whose gzip and cookie handling cannot be switched off, and undoes both."""

    def __init__(self, agent: Any, url: bytes, headers: Headers) -> None:
        self._agent = agent
        self._url = url
        self._headers = headers

    def request(
        self, method: bytes, uri: bytes, headers: Any = None, bodyProducer: Any = None
    ) -> Deferred[Any]:
        asking: Deferred[Any] = self._agent.request(method, self._url, self._headers, bodyProducer)
        return asking.addCallback(lambda reply: SimpleNamespace(headers=Headers(), reply=reply))


class _BodyReader(Protocol):
    transport: Any

    def __init__(self, transfer: Transfer, endpoint: RouteEndpoint) -> None:
        self._transfer = transfer
        self._link = endpoint.link

    def connectionMade(self) -> None:
        if self._transfer.over:
            self.abort()

    def dataReceived(self, data: bytes) -> None:
        self._transfer.data_received(data)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._transfer.abort = None
        if reason.check(client.ResponseDone):
            self._transfer.complete()
        elif reason.check(PotentialDataLoss):
            self._transfer.complete("partial")
        else:
            self._transfer.cut_short()

    def abort(self) -> None:
        if self._link is not None:
            self._link.tcp.abortConnection()
        elif self.transport is not None:
            self.transport.stopProducing()


def _translate(failure: Failure, transfer: Transfer) -> Failure | Exception:
    if not isinstance(failure.value, exceptions.DownloadError):
        for theirs, ours in _ERRORS.items():
            if isinstance(failure.value, theirs):
                return ours(f"No reply from {transfer.route}: {failure.value}")
    return failure
