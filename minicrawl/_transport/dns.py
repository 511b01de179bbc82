"""Host names to addresses, through the reactor's name resolver and a bounded cache."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any
from weakref import WeakSet

from twisted.internet.abstract import isIPAddress, isIPv6Address
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime, IResolutionReceiver
from zope.interface import implementer

from minicrawl.exceptions import CannotResolveHostError

# The system's resolver does not tell how long an answer holds.
CACHE_SECONDS = 300

# For code that looks into the caches of this process, or gives a name an address of its own.
resolvers: WeakSet[Resolver] = WeakSet()
pinned: dict[str, str] = {}


class Resolver:
    """Requests for one name share one lookup. Failures are not remembered."""

    def __init__(self, reactor: Any, clock: IReactorTime, cache_size: int, timeout: float) -> None:
        self._reactor = reactor
        self._clock = clock
        self._cache_size = cache_size
        self._timeout = timeout
        self.cache: OrderedDict[str, tuple[float, list[str]]] = OrderedDict()
        self._lookups: dict[str, _Lookup] = {}
        resolvers.add(self)

    def resolve(self, host: str) -> Deferred[list[str]]:
        """The addresses, IPv4 first."""
        host = pinned.get(host, host)
        if isIPAddress(host) or isIPv6Address(host):
            return succeed([host])
        expiry, addresses = self.cache.get(host, (0, []))
        if addresses and expiry > self._clock.seconds():
            self.cache.move_to_end(host)
            return succeed(addresses)
        answer: Deferred[list[str]] = Deferred()
        if host in self._lookups:
            self._lookups[host].waiting.append(answer)
        else:
            lookup = self._lookups[host] = _Lookup(answer)
            if self._timeout:
                lookup.done.addTimeout(self._timeout, self._clock)
            lookup.done.addBoth(self._answered, host)
            self._reactor.nameResolver.resolveHostName(lookup, host)
        return answer

    def close(self) -> None:
        resolvers.discard(self)
        for lookup in list(self._lookups.values()):
            lookup.done.cancel()

    def _answered(self, result: object, host: str) -> None:
        addresses = result if isinstance(result, list) else []
        if addresses:
            self.cache[host] = (self._clock.seconds() + CACHE_SECONDS, addresses)
            self.cache.move_to_end(host)
            if len(self.cache) > self._cache_size:
                self.cache.popitem(last=False)
        why = "" if result is addresses else f" in {self._timeout:g} seconds (DNS_TIMEOUT)"
        for answer in self._lookups.pop(host).waiting:
            if answer.called:
                continue
            if addresses:
                answer.callback(addresses)
            else:
                answer.errback(CannotResolveHostError(f"No address was found for {host}{why}."))


@implementer(IResolutionReceiver)
class _Lookup:
    def __init__(self, first: Deferred[list[str]]) -> None:
        self.waiting = [first]
        self.done: Deferred[list[str]] = Deferred()
        self._found: dict[str, None] = {}

    def resolutionBegan(self, resolutionInProgress: Any) -> None:
        pass

    def addressResolved(self, address: Any) -> None:
        self._found[address.host] = None

    def resolutionComplete(self) -> None:
        if not self.done.called:
            self.done.callback(sorted(self._found, key=lambda address: ":" in address))
