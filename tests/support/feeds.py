"""Drive a FeedExporter without a crawl, and read its files with other people's parsers."""

import csv
import gzip
import json
import sys
from xml.etree import ElementTree

from twisted.internet.task import Clock

from minicrawl.crawler import Crawler
from minicrawl.extensions.feedexport import FeedExporter
from tests.support.crawling import spider

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FORMATS = ["json", "jsonl", "csv", "xml"]
DATA_FORMATS = ["parquet", "xlsx", "tsv", "ndjson", "csv.gz", "jsonl.zst"]


def build(feeds, **settings):
    crawler = Crawler(spider(), {"FEEDS": feeds, **settings}, clock=Clock())
    crawler.spider = crawler.spidercls.from_crawler(crawler)
    return FeedExporter.from_crawler(crawler)


def options_for(path, **options):
    if path.suffix == ".zst":
        return {path: options}
    kind = path.name.removesuffix(".rejected").removesuffix(".gz").rpartition(".")[2]
    if path.suffix == ".gz":
        options["postprocessing"] = ["minicrawl.extensions.postprocessing.GzipPlugin"]
    return {path: {"format": kind, **options}}


async def export(path, items, **options):
    exporter = build(options_for(path, **options))
    exporter.open_spider()
    for item in items:
        exporter.write(item)
    await exporter.close_spider()
    return exporter


def read(path, encoding="utf-8-sig", **dialect):
    """The items of a flat feed, without their empty cells."""
    *_, kind, ending = path.name.removesuffix(".rejected").split(".")
    opener = {"gz": gzip.open, "zst": zstd.open}.get(ending, open)
    kind = ending if opener is open else kind
    if kind in ("parquet", "xlsx"):
        rows = read_parquet(path) if kind == "parquet" else read_workbook(path)
        return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
    if kind == "tsv":
        dialect.setdefault("delimiter", "\t")
    with opener(path, "rt", encoding=encoding, newline="") as file:
        if kind == "json":
            return json.load(file)
        if kind in ("jsonl", "ndjson"):
            return [json.loads(line) for line in file]
        if kind == "xml":
            root = ElementTree.fromstring(file.read())
            return [{field.tag: field.text for field in item} for item in root]
        header, *rows = list(csv.reader(file, strict=True, **dialect)) or [[]]
        return [
            {name: cell for name, cell in zip(header, row, strict=True) if cell} for row in rows
        ]


def read_parquet(path):
    from pyarrow.parquet import read_table

    return read_table(path).to_pylist()


def read_workbook(path):
    from openpyxl import load_workbook

    with path.open("rb") as file:
        sheets = [list(each.values) for each in load_workbook(file) if each.title != "Long texts"]
    return [dict(zip(rows[0], row, strict=True)) for rows in sheets for row in rows[1:]]


def numbered(start, stop):
    """Items whose every third brings a new field."""
    return [{"n": f"é{n}", f"f{n // 3}": 'a,\n"b"'} for n in range(start, stop)]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Job:
    def __init__(self, folder, feeds, **settings):
        self.feeds, self.settings = feeds, {"JOBDIR": str(folder / "job"), **settings}
        self.state, self.committed = None, 0

    def run(self):
        self.exporter = build(self.feeds, **self.settings)
        self.exporter.restore_checkpoint(self.state)
        self.exporter.open_spider()
        self.written = self.committed
        self.commit()

    def write(self, count):
        for item in numbered(self.written, self.written + count):
            self.exporter.write(item)
        self.written += count

    def commit(self):
        state, sync = self.exporter.checkpoint()
        sync()
        self.exporter.checkpoint_committed()
        self.state, self.committed = json.loads(json.dumps(state)), self.written

    async def stop(self):
        self.commit()
        await self.exporter.close_spider(reason="shutdown")

    async def kill(self):
        """Uncommitted bytes reach the disk, and nothing more is stored."""
        self.exporter.crawler.clock.advance(1)
        await self.exporter.close_spider(reason="startup_failed")
