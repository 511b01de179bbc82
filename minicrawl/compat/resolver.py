"""``scrapy.resolver``: the downloader's cache of addresses, and resolvers for the reactor."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping, Sequence
from types import SimpleNamespace
from typing import Any, Self

from twisted.internet.address import IPv4Address, IPv6Address
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IHostnameResolver, IHostResolution, IResolverSimple
from zope.interface import implementer

from minicrawl._transport import dns


class _Addresses(MutableMapping[str, str]):
    """The first address of each name that a downloader in this process has looked up.

    A name that is deleted is looked up again. One that is assigned keeps that address.
    """

    def __getitem__(self, name: str) -> str:
        if name in dns.pinned:
            return dns.pinned[name]
        for resolver in dns.resolvers:
            if name in resolver.cache:
                _expiry, addresses = resolver.cache[name]
                return addresses[0]
        raise KeyError(name)

    def __setitem__(self, name: str, address: str) -> None:
        if not isinstance(address, str):
            raise TypeError(f"dnscache takes an address such as '192.0.2.1', not {address!r}.")
        dns.pinned[name] = address

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        for table in self._tables():
            table.pop(name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for table in self._tables() for name in table))

    def __len__(self) -> int:
        return len(set().union(*self._tables()))

    def clear(self) -> None:
        for table in self._tables():
            table.clear()

    def __repr__(self) -> str:
        return repr(dict(self))

    def _tables(self) -> list[dict[str, Any]]:
        return [dns.pinned, *(resolver.cache for resolver in dns.resolvers)]


dnscache = _Addresses()


def _cache_in_front_of(reactor: Any, size: int, timeout: float) -> dns.Resolver:
    # The reactor's resolver of now, since the one that is being built will take its place.
    return dns.Resolver(SimpleNamespace(nameResolver=reactor.nameResolver), reactor, size, timeout)


def _cache_size(settings: Any) -> int:
    return int(settings.getint("DNSCACHE_SIZE")) if settings.getbool("DNSCACHE_ENABLED") else 0


@implementer(IResolverSimple)
class CachingThreadedResolver:
    def __init__(self, reactor: Any, cache_size: int, timeout: float) -> None:
        self.reactor = reactor
        self.timeout = timeout
        self._cache = _cache_in_front_of(reactor, cache_size, timeout)

    @classmethod
    def from_crawler(cls, crawler: Any, reactor: Any) -> Self:
        return cls(reactor, _cache_size(crawler.settings), crawler.settings.getfloat("DNS_TIMEOUT"))

    def install_on_reactor(self) -> None:
        self.reactor.installResolver(self)

    def getHostByName(self, name: str, timeout: Sequence[int] | None = ()) -> Deferred[str]:
        """Twisted's own ``timeout`` gives way to the constructor's."""
        return self._cache.resolve(name).addCallback(lambda addresses: addresses[0])


@implementer(IHostResolution)
class HostResolution:
    def __init__(self, name: str) -> None:
        self.name = name

    def cancel(self) -> None:
        raise NotImplementedError("A look-up cannot be cancelled; ignore its answer.")


@implementer(IHostnameResolver)
class CachingHostnameResolver:
    def __init__(self, reactor: Any, cache_size: int) -> None:
        self.reactor = reactor
        self._cache = _cache_in_front_of(reactor, cache_size, timeout=0)

    @classmethod
    def from_crawler(cls, crawler: Any, reactor: Any) -> Self:
        return cls(reactor, _cache_size(crawler.settings))

    def install_on_reactor(self) -> None:
        self.reactor.installNameResolver(self)

    def resolveHostName(
        self,
        resolutionReceiver: Any,
        hostName: str,
        portNumber: int = 0,
        addressTypes: Sequence[Any] | None = None,
        transportSemantics: Any = "TCP",
    ) -> HostResolution:
        def answer(addresses: list[str]) -> None:
            for address in addresses:
                kind = IPv6Address if ":" in address else IPv4Address
                if addressTypes is None or kind in addressTypes:
                    found = kind(transportSemantics, address, portNumber)
                    resolutionReceiver.addressResolved(found)
            resolutionReceiver.resolutionComplete()

        resolutionReceiver.resolutionBegan(resolution := HostResolution(hostName))
        self._cache.resolve(hostName).addCallbacks(answer, lambda failure: answer([]))
        return resolution
