"""Which proxies are fit for work, and which rest."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

from minicrawl.downloadermiddlewares.httpproxy import split_proxy

MAX_STICKY_JARS = 100_000
PARDONS = 2  # How many failures in a row may be put down to the pages.
HOPELESS_STRIKES = 8


@dataclass(eq=False)
class PooledProxy:
    number: int
    url: str
    address: str  # Without credentials.
    strikes: int = 0  # Rests since it last worked.
    rests_until: float = 0
    has_answered: bool = False

    def __repr__(self) -> str:
        return self.address


class ProxyPool:
    def __init__(
        self, urls: list[str], first_rest: float, longest_rest: float, now: Callable[[], float]
    ) -> None:
        self.proxies = [PooledProxy(n, url, split_proxy(url)[0]) for n, url in enumerate(urls)]
        self._first_rest = first_rest
        self._longest_rest = longest_rest
        self._now = now
        self._turn = 0
        self._by_jar: dict[Hashable, PooledProxy] = {}

    def take(self, tried: Collection[int]) -> PooledProxy | None:
        """The next proxy in turn that is neither resting nor tried."""
        for _ in self.proxies:
            proxy = self.proxies[self._turn]
            self._turn = (self._turn + 1) % len(self.proxies)
            if self._is_fit(proxy, tried):
                return proxy
        return None

    def take_for_jar(self, jar: Hashable, tried: Collection[int]) -> PooledProxy | None:
        """The jar's proxy; or, if that has failed, another, with which the jar then stays."""
        proxy = self._by_jar.pop(jar, None)
        if proxy is None or not self._is_fit(proxy, tried):
            proxy = self.take(tried)
        if proxy is not None:
            if len(self._by_jar) >= MAX_STICKY_JARS:
                del self._by_jar[next(iter(self._by_jar))]
            self._by_jar[jar] = proxy
        return proxy

    def has_another(self, tried: Collection[int]) -> bool:
        return any(self._is_fit(proxy, tried) for proxy in self.proxies)

    def rest(self, proxy: PooledProxy) -> float | None:
        """Start a rest and return its length; or None if the proxy is resting already."""
        if proxy.rests_until > self._now():
            return None
        seconds = min(self._first_rest * 2.0 ** min(proxy.strikes, 30), self._longest_rest)
        proxy.strikes += 1
        proxy.rests_until = self._now() + seconds
        return seconds

    def credit(self, proxy: PooledProxy) -> None:
        proxy.has_answered = True
        if proxy.strikes and proxy.rests_until <= self._now():
            proxy.strikes = 0

    def pardon(self, numbers: Collection[int]) -> None:
        """End the rests for a page that fails through every proxy, so is likely itself at fault."""
        for proxy in self.proxies:
            if proxy.number in numbers and proxy.strikes <= PARDONS:
                proxy.rests_until = 0

    def seconds_until_any(self) -> float:
        return min(proxy.rests_until for proxy in self.proxies) - self._now()

    def is_hopeless(self) -> bool:
        return all(
            proxy.strikes >= (HOPELESS_STRIKES if proxy.has_answered else PARDONS + 1)
            for proxy in self.proxies
        )

    def _is_fit(self, proxy: PooledProxy, tried: Collection[int]) -> bool:
        return proxy.rests_until <= self._now() and proxy.number not in tried
