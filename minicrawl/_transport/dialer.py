"""Opens the connection that a route describes: DNS, TCP, the proxy's handshake, then TLS."""

from __future__ import annotations

from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any

from twisted.internet import error
from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.protocol import ClientFactory
from twisted.python.failure import Failure

from minicrawl._async.blocking import LOCAL, in_thread
from minicrawl._transport.dns import Resolver
from minicrawl._transport.link import Link
from minicrawl._transport.routes import Route
from minicrawl._transport.socks import open_socks
from minicrawl._transport.tunnel import open_tunnel
from minicrawl.exceptions import (
    DownloadConnectionRefusedError,
    DownloadFailedError,
    TunnelError,
)

# How long one of a host's addresses may stay silent before the next is tried.
NEXT_ADDRESS_SECONDS = 10


@dataclass
class Dialer:
    reactor: Any
    resolver: Resolver
    ca_file: str | None = None
    client_certificate: str | None = None
    client_key: str | None = None
    _contexts: dict[tuple[bool, bool], Any] = field(default_factory=dict)
    _trusting: set[Any] = field(default_factory=set)  # contexts that have the system's authorities
    _loading: DeferredLock = field(default_factory=DeferredLock)

    async def dial(self, route: Route, offer_http2: bool = False) -> Link:
        proxy, host = route.proxy, route.host
        if proxy and proxy.scheme == "socks5":
            host = (await self.resolver.resolve(host))[0]
        link = await self._connect(route)
        try:
            if proxy and proxy.scheme == "https":
                link = await self._secure(link, proxy.host, route.verify, identify=False)
            if proxy and not route.forwarded:
                handshake = open_socks if proxy.scheme.startswith("socks") else open_tunnel
                await handshake(link, proxy, host, route.port)
            if route.secure:
                link = await self._secure(
                    link, route.host, route.verify, identify=True, offer_http2=offer_http2
                )
        except Exception as problem:
            link.tcp.abortConnection()
            if type(problem) is DownloadFailedError:
                kind = TunnelError if proxy else DownloadFailedError
                raise kind(f"Cannot connect to {route}: {str(problem).rstrip('.')}.") from None
            raise
        return link

    def tls_context(self, verify: bool, identify: bool) -> Any:
        """With ``identify``, it offers the client certificate, which is not for proxies."""
        key = (verify, identify and bool(self.client_certificate))
        if key not in self._contexts:
            from minicrawl._transport.tls import make_context

            certificate = self.client_certificate if identify else None
            self._contexts[key] = make_context(verify, self.ca_file, certificate, self.client_key)
        return self._contexts[key]

    async def _secure(
        self, link: Link, host: str, verify: bool, identify: bool, offer_http2: bool = False
    ) -> Link:
        from minicrawl._transport.tls import start_tls

        context = self.tls_context(verify, identify)
        if verify and context not in self._trusting:
            # A download that is cancelled must not unlock it while the thread is at work.
            loaded: Deferred[None] = Deferred()
            self._loading.run(self._trust_system, context).chainDeferred(loaded)
            await loaded
        return await start_tls(link, host, context, self.reactor, offer_http2)

    async def _trust_system(self, context: Any) -> None:
        from minicrawl._transport.tls import trust_system

        if context not in self._trusting:
            await in_thread(LOCAL, trust_system, context)
            self._trusting.add(context)

    async def _connect(self, route: Route) -> Link:
        peer = route.proxy or route
        known = await self.resolver.resolve(peer.host)
        addresses = list(known)
        for address in addresses:
            timeout = None if address == addresses[-1] else NEXT_ADDRESS_SECONDS
            attempt = _Attempt()
            attempt.connector = self.reactor.connectTCP(
                address, peer.port, attempt, timeout, route.bind
            )
            try:
                link = await attempt.connected
            except error.ConnectError as problem:
                last_problem = problem
                continue
            # The list is the cache's own: later connections start with what has worked.
            known.sort(key=address.__ne__)
            link.tcp, link.ip_address = link.transport, ip_address(address)
            link.tcp.setTcpNoDelay(True)
            return link
        name = f"the proxy {route.proxy}" if route.proxy else route
        if isinstance(last_problem, error.ConnectionRefusedError):
            raise DownloadConnectionRefusedError(f"The connection to {name} was refused.")
        raise DownloadFailedError(f"Cannot connect to {name}: {last_problem}")


class _Attempt(ClientFactory):
    noisy = False
    connector: Any = None

    def __init__(self) -> None:
        self.connected: Deferred[Link] = Deferred(self._cancel)
        self._cancelled = False

    def buildProtocol(self, addr: Any) -> Link:
        return _FirstLink(self.connected)

    def clientConnectionFailed(self, connector: Any, reason: Failure) -> None:
        if not self._cancelled:
            self.connected.errback(reason)

    def _cancel(self, _: object) -> None:
        self._cancelled = True
        self.connector.disconnect()


class _FirstLink(Link):
    def __init__(self, connected: Deferred[Link]) -> None:
        super().__init__()
        self._connected = connected

    def connectionMade(self) -> None:
        self._connected.callback(self)
