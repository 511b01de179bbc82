"""A worker's counts and log records, which the parent adds to its own."""

from __future__ import annotations

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from minicrawl._log import extras_of, traceback_of
from minicrawl._log.repeats import kind_of
from minicrawl.statscollectors import StatsCollector

if TYPE_CHECKING:
    from minicrawl._log.failures import Cause
    from minicrawl._workers.channel import Channel
    from minicrawl.interfaces import ICrawler

_PLAIN = (str, int, float, bool, type(None))


class Tally(NamedTuple):
    """What has changed since the last one."""

    added: dict[str, Any]
    calls: list[tuple[str, str, Any]]  # set_value, max_value or min_value, the key, the value
    causes: list[Cause]
    successes: int
    relayed: list[tuple[str, Any]]  # a signal, and its argument


class WorkerStats(StatsCollector):
    """Reads as this worker's own counts. Counting costs nothing extra: changes are found later."""

    def __init__(self, crawler: ICrawler) -> None:
        super().__init__(crawler)
        self._told: dict[str, Any] = {}
        self._calls: dict[str, str] = {}
        self._told_causes: Counter[Any] = Counter()
        self._told_failures = self._told_successes = 0
        self._relayed: list[tuple[str, Any]] = []

    def relay(self, signal: str, news: Any) -> None:
        """Have the parent send a signal, with the argument ``news``."""
        self._relayed.append((signal, news))

    def set_value(self, key: str, value: Any, spider: Any = None) -> None:
        super().set_value(key, value)
        self._calls[key] = "set_value"

    def max_value(self, key: str, value: Any, spider: Any = None) -> None:
        super().max_value(key, value)
        self._calls[key] = "max_value"

    def min_value(self, key: str, value: Any, spider: Any = None) -> None:
        super().min_value(key, value)
        self._calls[key] = "min_value"

    def close_spider(self, spider: Any = None, reason: str | None = None) -> None:
        """The parent dumps the stats of the whole crawl."""

    def take_tally(self) -> Tally | None:
        stats, told, failures = self._stats, self._told, self._crawler.failures
        calls = [(name, key, stats[key]) for key, name in self._calls.items() if key in stats]
        added = {}
        for key, value in stats.items():
            if value is not told.get(key) and key not in self._calls:
                with suppress(TypeError):
                    added[key] = value - told[key] if key in told else value
        self._told, self._calls = dict(stats), {}
        successes = failures.successes - self._told_successes
        tally = Tally(added, calls, self._new_causes(), successes, self._relayed)
        self._told_successes, self._relayed = failures.successes, []
        return tally if any(tally) else None

    def _new_causes(self) -> list[Cause]:
        failures, new = self._crawler.failures, []
        if (total := failures.counts.total()) != self._told_failures:
            self._told_failures = total
            for key, cause in failures.causes.items():
                if more := cause.count - self._told_causes[key]:
                    self._told_causes[key] = cause.count
                    new.append(replace(cause, count=more))
        return new


def add_tally(crawler: ICrawler, tally: Tally) -> None:
    stats, failures = crawler.stats, crawler.failures
    for key, count in tally.added.items():
        stats.inc_value(key, count)
    for name, key, value in tally.calls:
        if key != "start_time":
            getattr(stats, name)(key, value)
    for cause in tally.causes:
        failures.count(cause.kind, cause.text, cause.example, cause.count)
    failures.successes += tally.successes
    for signal, news in tally.relayed:
        crawler.signals.send_catch_log(signal, news=news)


class LogForwarder(logging.Handler):
    """A worker's only handler, so that there is one log, with whole lines."""

    def __init__(self, channel: Channel, reactor: Any) -> None:
        super().__init__()
        self._channel, self._reactor = channel, reactor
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
