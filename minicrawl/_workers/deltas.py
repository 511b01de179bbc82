"""A worker's counts and log records, which the parent adds to its own."""

from __future__ import annotations

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from minicrawl._components.loading import load_component
from minicrawl._log import extras_of, traceback_of
from minicrawl._log.repeats import kind_of
from minicrawl.statscollectors import StatsCollector

if TYPE_CHECKING:
    from minicrawl._log.failures import Cause
    from minicrawl._workers.channel import Channel
    from minicrawl.interfaces import ICrawler

_PLAIN = (str, int, float, bool, type(None))


class StatsDelta(NamedTuple):
    """What has changed since the last one."""

    added: dict[str, Any]
    calls: list[tuple[str, str, Any]]  # set_value, max_value or min_value, the key, the value
    causes: list[Cause]
    successes: int


class WorkerStats(StatsCollector):
    """Reads as this worker's own counts. Counting costs nothing extra: changes are found later.

    It stands before the project's class, whose own methods it leaves. The usual ones run in the
    parent only, for the sums, so a class that sends its counts somewhere sends them once.
    """

    get_value = StatsCollector.get_value
    get_stats = StatsCollector.get_stats
    set_stats = StatsCollector.set_stats
    inc_value = StatsCollector.inc_value
    clear_stats = StatsCollector.clear_stats
    open_spider = StatsCollector.open_spider

    @classmethod
    def build(cls, crawler: ICrawler) -> WorkerStats:
        own = load_component(crawler.settings["STATS_CLASS"], "STATS_CLASS")
        stats: WorkerStats = type(own.__name__, (cls, own), {})(crawler, own)
        return stats

    def __init__(self, crawler: ICrawler, own: Any) -> None:
        self._calls: dict[str, str] = {}
        StatsCollector.__init__(self, crawler)
        own.__init__(self, crawler)
        self._told: dict[str, Any] = {}
        self._told_causes: Counter[Any] = Counter()
        self._told_failures = 0
        self._told_successes = 0

    def set_value(self, key: str, value: Any, spider: Any = None) -> None:
        StatsCollector.set_value(self, key, value)
        self._calls[key] = "set_value"

    def max_value(self, key: str, value: Any, spider: Any = None) -> None:
        StatsCollector.max_value(self, key, value)
        self._calls[key] = "max_value"

    def min_value(self, key: str, value: Any, spider: Any = None) -> None:
        StatsCollector.min_value(self, key, value)
        self._calls[key] = "min_value"

    def close_spider(self, spider: Any = None, reason: str | None = None) -> None:
        """The parent dumps the stats of the whole crawl."""

    def skip_start_up(self) -> None:
        """The parent's own start-up has counted the same."""
        self._told = dict(self._stats)
        self._calls = {}

    def take_delta(self) -> StatsDelta | None:
        stats = self._stats
        told = self._told
        calls = [(name, key, stats[key]) for key, name in self._calls.items() if key in stats]
        added = {}
        for key, value in stats.items():
            if value is not told.get(key) and key not in self._calls:
                with suppress(TypeError):
                    added[key] = value - told[key] if key in told else value
        self._told = dict(stats)
        self._calls = {}
        successes = self._crawler.failures.successes - self._told_successes
        self._told_successes += successes
        delta = StatsDelta(added, calls, self._new_causes(), successes)
        return delta if any(delta) else None

    def _new_causes(self) -> list[Cause]:
        failures = self._crawler.failures
        new = []
        if failures.counts.total() != self._told_failures:
            self._told_failures = failures.counts.total()
            for key, cause in failures.causes.items():
                more = cause.count - self._told_causes[key]
                if more:
                    self._told_causes[key] = cause.count
                    new.append(replace(cause, count=more))
        return new


def add_delta(crawler: ICrawler, delta: StatsDelta) -> None:
    for key, count in delta.added.items():
        crawler.stats.inc_value(key, count)
    for name, key, value in delta.calls:
        getattr(crawler.stats, name)(key, value)
    for cause in delta.causes:
        crawler.failures.count(cause.kind, cause.text, cause.example, cause.count)
    crawler.failures.successes += delta.successes


class LogForwarder(logging.Handler):
    """A worker's only handler, so that there is one log, with whole lines."""

    def __init__(self, channel: Channel, reactor: Any) -> None:
        super().__init__()
        self._channel = channel
        self._reactor = reactor
        self._thread = logging.makeLogRecord({}).thread

    def emit(self, record: logging.LogRecord) -> None:
        try:
            filled_in = extras_of(record) | {
                "msg": record.getMessage(),
                "args": None,
                "exc_text": traceback_of(record),
                "_kind": kind_of(record),
            }
        except Exception:
            self.handleError(record)
            return
        fields = {name: value for name, value in vars(record).items() if type(value) in _PLAIN}
        fields |= filled_in
        if record.thread == self._thread:
            self._channel.tell("log", fields)
        else:
            self._reactor.callFromThread(self._channel.tell, "log", fields)
