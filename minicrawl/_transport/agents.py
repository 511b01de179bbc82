"""Lets Twisted's own agents use our dialer, and so its DNS cache, proxies and TLS."""

from __future__ import annotations

import sys
from typing import Any
from weakref import WeakSet

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.web.client import Agent, HTTPConnectionPool, ProxyAgent
from twisted.web.iweb import IAgentEndpointFactory
from zope.interface import implementer

from minicrawl._transport.dialer import Dialer
from minicrawl._transport.link import Link
from minicrawl._transport.pool import IDLE_SECONDS, MOST_ON_WINDOWS
from minicrawl._transport.routes import Route


@implementer(IStreamClientEndpoint, IAgentEndpointFactory)
class RouteEndpoint:
    """Serves one request, and remembers which connection that request was given."""

    def __init__(self, dialer: Dialer, route: Route, resending: bool) -> None:
        self.key = (route, resending)
        self.link: Link | None = None
        self.reused = True
        self._dialer = dialer
        self._route = route

    def agent(self, pool: RoutePool) -> Any:
        if self._route.forwarded:
            return ProxyAgent(self, self._dialer.reactor, pool)
        return Agent.usingEndpointFactory(self._dialer.reactor, self, pool)

    def endpointForURI(self, uri: Any) -> RouteEndpoint:
        return self

    def connect(self, protocolFactory: Any) -> Deferred[Any]:
        self.reused = False
        dialling = Deferred.fromCoroutine(self._dialer.dial(self._route))
        return dialling.addCallback(_attach, protocolFactory.buildProtocol(None))

    def note(self, protocol: Any) -> Any:
        self.link = protocol.link
        return protocol


class RoutePool(HTTPConnectionPool):
    """Twisted's pool, keyed by the whole route, proxy and TLS settings included."""

    retryAutomatically = False  # Its wrapper hides the connection, so the handler resends.
    cachedConnectionTimeout = IDLE_SECONDS

    def __init__(self, reactor: Any, most_idle: int) -> None:
        super().__init__(reactor)
        if sys.platform == "win32":  # Two schemes, each with busy connections besides.
            most_idle = min(most_idle, MOST_ON_WINDOWS // 4)
        self._most_idle = most_idle
        self._dialled = 0
        self._links: WeakSet[Link] = WeakSet()

    def getConnection(self, key: Any, endpoint: Any) -> Deferred[Any]:
        # Twisted limits idle connections only for each host, and can only close them all.
        if self._dialled >= self._most_idle:
            self._dialled = 0
            self.closeCachedConnections()
        connecting = super().getConnection(endpoint.key, endpoint)
        self._dialled += not endpoint.reused
        return connecting.addCallback(endpoint.note).addCallback(self._remember)

    def close(self) -> Deferred[None]:
        closed: Deferred[None] = self.closeCachedConnections()
        for link in list(self._links):
            link.tcp.abortConnection()  # The peer's half of TLS's goodbye may never come.
        return closed

    def _remember(self, protocol: Any) -> Any:
        self._links.add(protocol.link)
        return protocol


def _attach(link: Link, protocol: Any) -> Any:
    protocol.link = link
    link.hand_over(protocol)
    return protocol
