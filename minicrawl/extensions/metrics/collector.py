"""The figures that Prometheus gets. They are read when it asks, so pages cost nothing more.

Every label's values come from a fixed list. None is a host, a URL or other scraped text.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from minicrawl._log.failures import Kind
from minicrawl.extensions.logstats import queue_length, sleeping_hosts

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

# The metric, the stat that it shows, and its help.
_COUNTERS = [
    ("requests", "downloader/request_count", "Requests, with retries and redirects."),
    ("request_bytes", "downloader/request_bytes", "The size of the requests."),
    ("response_bytes", "downloader/response_bytes", "The size of the responses, as they came."),
    ("download_errors", "downloader/exception_count", "Downloads that gave no response."),
    ("retries", "retry/count", "Requests that were sent again."),
    ("duplicates", "dupefilter/filtered", "Requests that were dropped as duplicates."),
    ("pages", "response_received_count", "Responses that passed the downloader's middlewares."),
    ("items", "item_scraped_count", "Items that passed the pipelines."),
    ("items_dropped", "item_dropped_count", "Items that a pipeline dropped."),
    ("cache_hits", "httpcache/hit", "Requests that the cache answered alone."),
    ("stale_responses", "httpcache/stale", "Cached copies that stood in for errors."),
    ("truncated_responses", "httpcompression/truncated", "Compressed bodies that broke off."),
]
_STATUS_STAT = "downloader/response_status_count/"
_STATUSES = frozenset(str(status.value) for status in HTTPStatus)
_LEVELS = ("WARNING", "ERROR", "CRITICAL")


class CrawlCollector(Collector):
    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._started = crawler.clock.seconds()

    def collect(self) -> Iterator[Metric]:
        yield from self._counters()
        yield from self._gauges()

    def _counters(self) -> Iterator[Metric]:
        stats = self._crawler.stats.get_stats()
        for name, stat, text in _COUNTERS:
            counter = CounterMetricFamily(f"minicrawl_{name}", text, labels=["spider"])
            counter.add_metric([self._spider], stats.get(stat, 0))
            yield counter
        statuses: Counter[str] = Counter()
        for stat, count in stats.items():
            if isinstance(stat, str) and stat.startswith(_STATUS_STAT):
                status = stat.removeprefix(_STATUS_STAT)
                statuses[status if status in _STATUSES else "other"] += count
        yield self._counter_by("status", statuses, "responses", "Responses, by HTTP status.")
        counts = self._crawler.failures.counts
        kinds = {kind: counts[kind] for kind in get_args(Kind)}
        yield self._counter_by("kind", kinds, "failures", "Failures and drops, by kind.")
        levels = {level.lower(): stats.get(f"log_count/{level}", 0) for level in _LEVELS}
        yield self._counter_by("level", levels, "log_messages", "Lines logged, by level.")

    def _counter_by(self, label: str, counts: Mapping[str, int], name: str, text: str) -> Metric:
        counter = CounterMetricFamily(f"minicrawl_{name}", text, labels=["spider", label])
        for value, count in sorted(counts.items()):
            counter.add_metric([self._spider, value], count)
        return counter

    def _gauges(self) -> Iterator[Metric]:
        crawler = self._crawler
        downloading = sum(slot.transferring for slot in crawler.slots.values())
        for name, value, text in [
            ("queued_requests", queue_length(crawler), "Requests that wait in the scheduler."),
            ("active_downloads", downloading, "Downloads under way."),
            ("sleeping_hosts", len(sleeping_hosts(crawler)), "Hosts in a delay or a pause."),
            ("start_time_seconds", self._started, "When this run began, in Unix time."),
        ]:
            if value is not None:
                gauge = GaugeMetricFamily(f"minicrawl_{name}", text, labels=["spider"])
                gauge.add_metric([self._spider], value)
                yield gauge

    @property
    def _spider(self) -> str:
        return str(self._crawler.spider.name)
