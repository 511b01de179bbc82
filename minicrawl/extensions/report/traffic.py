"""Downloads and items over time, by status and by host, in memory that does not grow."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

# The host, the status (None if no response came), the size and the latency.
Download = tuple[str, int | None, int, float | None]

MAX_PERIODS = 100
MAX_HOSTS = 5000
_STEP = 1.05  # Latencies within this factor of each other are counted together.
_SHORTEST = 1e-5


@dataclass(slots=True)
class Totals:
    """Those of one period, or of one host."""

    responses: int = 0
    errors: int = 0  # a status from 400 up, or no response
    size: int = 0
    items: int = 0
    latencies: Counter[int] = field(default_factory=Counter)

    def __add__(self, other: Totals) -> Totals:
        return Totals(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    def latency(self, quantile: float) -> float | None:
        rank = quantile * self.latencies.total()
        for step, count in sorted(self.latencies.items()):
            if (rank := rank - count) <= 0:
                return _STEP**step
        return None


class Traffic:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._started = now()
        self.seconds = 0.0
        self.period = 1 / 8  # It doubles as the crawl goes on.
        self.periods: list[Totals] = []
        self.hosts: dict[str, Totals] = {}
        self.statuses: Counter[int | None] = Counter()

    def start(self) -> None:
        self._started = self._now()

    def stop(self) -> None:
        self._current()
        self.seconds = max(0, self._now() - self._started)

    def add_item(self) -> None:
        self._current().items += 1

    def add_download(self, download: Download) -> None:
        host, status, size, latency = download
        self.statuses[status] += 1
        if host not in self.hosts:
            host = host if len(self.hosts) < MAX_HOSTS else "other hosts"
            self.hosts.setdefault(host, Totals())
        step = None if latency is None else round(math.log(max(latency, _SHORTEST), _STEP))
        for totals in (self._current(), self.hosts[host]):
            totals.responses += status is not None
            totals.errors += status is None or status >= 400
            totals.size += size
            if step is not None:
                totals.latencies[step] += 1

    def rates(self, count: Callable[[Totals], int]) -> list[float]:
        """For each period, by the second. The last is cut short, so it joins the one before."""
        counts = [count(each) for each in self.periods]
        whole = counts[:-2]
        rest = self.seconds - len(whole) * self.period
        last = sum(counts[-2:]) / rest if rest > 0 else 0.0
        return [each / self.period for each in whole] + [last] * len(counts[-2:])

    def _current(self) -> Totals:
        elapsed, periods = max(0, self._now() - self._started), self.periods
        while (index := int(elapsed / self.period)) >= MAX_PERIODS:
            periods[:] = [sum(periods[n : n + 2], Totals()) for n in range(0, len(periods), 2)]
            self.period *= 2
        while len(periods) <= index:
            periods.append(Totals())
        return periods[index]
