"""Each of these tags what it writes, so the items that a job in Redis keeps have no tag."""

import asyncio
import json
from pathlib import Path

from minicrawl import signals
from minicrawl.exporters import BaseItemExporter, JsonLinesItemExporter
from minicrawl.extensions.feedexport import FeedExporter
from tests.conformance.pages import UNWANTED, items
from tests.conformance.row import Row


def line_of(item):
    return json.dumps({**item, "tag": "feed"}).encode() + b"\n"


class FeedSubclass(FeedExporter):
    def item_scraped(self, item, spider):
        if item["page"] != UNWANTED:
            super().item_scraped({**item, "tag": "feed"}, spider)


class AsyncFeedSubclass(FeedExporter):
    async def item_scraped(self, item, spider):
        await asyncio.sleep(0.005)
        if item["page"] != UNWANTED:
            super().item_scraped({**item, "tag": "feed"}, spider)


class OwnFeed:
    """Writes the feed in place of FeedExporter, and cuts it back on a resume."""

    def __init__(self):
        self._length = 0
        self._file = None

    @classmethod
    def from_crawler(cls, crawler):
        feed = cls()
        crawler.signals.connect(feed.opened, signals.spider_opened)
        crawler.signals.connect(feed.scraped, signals.item_scraped)
        crawler.signals.connect(feed.closed, signals.spider_closed)
        return feed

    def opened(self):
        self._file = Path("items.jsonl").open("ab", buffering=0)  # noqa: SIM115

    def scraped(self, item):
        if item["page"] != UNWANTED:
            self._length += self._file.write(line_of(item))

    def closed(self):
        if self._file:
            self._file.close()

    def checkpoint(self):
        return self._length

    def restore_checkpoint(self, state):
        self._length = self._file.truncate(state)


class ExporterSubclass(JsonLinesItemExporter):
    def serialize_field(self, field, name, value):
        return "feed" if name == "tag" else super().serialize_field(field, name, value)


class OwnExporter(BaseItemExporter):
    def __init__(self, file, **options):
        super().__init__(dont_fail=True, **options)
        self._file = file

    def export_item(self, item):
        self._file.write(line_of(item))


def feed_row(name, extension, **more):
    settings = {"EXTENSIONS": {FeedExporter: None, extension: 0}}
    return Row(name, settings, items("feed", without=UNWANTED), exported=items(), **more)


def exporter_row(name, exporter):
    return Row(name, {"FEED_EXPORTERS": {"jsonl": exporter}}, items("feed"), exported=items())


ROWS = [
    feed_row("feed_subclass", FeedSubclass),
    feed_row("feed_subclass_async", AsyncFeedSubclass),
    feed_row("feed_own", OwnFeed, refused={"redis": "restore_checkpoint"}),
    exporter_row("exporter_subclass", ExporterSubclass),
    exporter_row("exporter_own", OwnExporter),
]
