"""Each stats collector has a method of its own for callbacks, and saves its count at the end."""

import json
import os
from pathlib import Path

from minicrawl.statscollectors import MemoryStatsCollector
from tests.conformance.pages import NUMBERS, items
from tests.conformance.row import PageSpider, Row


class CountsPages:
    def count_page(self):
        self.inc_value("matrix/pages")
        return "stats"

    def save(self):
        Path(f"count-{os.getpid()}.json").write_text(json.dumps(self.get_value("matrix/pages")))


class Subclass(CountsPages, MemoryStatsCollector):
    def close_spider(self, spider=None, reason=None):
        super().close_spider(spider, reason)
        self.save()


class Own(CountsPages):
    def __init__(self, crawler):
        self._values = {}

    def get_value(self, key, default=None, spider=None):
        return self._values.get(key, default)

    def get_stats(self, spider=None):
        return self._values

    def set_value(self, key, value, spider=None):
        self._values[key] = value

    def set_stats(self, stats, spider=None):
        self._values = dict(stats)

    def inc_value(self, key, count=1, start=0, spider=None):
        self.set_value(key, self.get_value(key, start) + count)

    def max_value(self, key, value, spider=None):
        self.set_value(key, max(value, self.get_value(key, value)))

    def min_value(self, key, value, spider=None):
        self.set_value(key, min(value, self.get_value(key, value)))

    def clear_stats(self, spider=None):
        self._values = {}

    def open_spider(self, spider=None):
        pass

    def close_spider(self, spider=None, reason=None):
        self.save()


def item_of(spider, response):
    return {**PageSpider.item_of(spider, response), "tag": spider.crawler.stats.count_page()}


def counted_the_whole_crawl(cell):
    count = cell.read(f"count-{cell.pid}.json")
    if "killed" in cell.traits:
        assert count >= len(NUMBERS)  # A page that is crawled again may be counted again.
    else:
        assert count == len(NUMBERS)


ROWS = [
    Row(
        name,
        {"STATS_CLASS": collector},
        items("stats"),
        spider={"item_of": item_of},
        check=counted_the_whole_crawl,
    )
    for name, collector in [("stats_subclass", Subclass), ("stats_own", Own)]
]
