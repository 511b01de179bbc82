"""Write to tables, and look into their databases with the plain drivers."""

import json
import sqlite3
import time
from contextlib import closing

from twisted.internet.threads import deferToThread

from tests.support.crawling import crawl, spider
from tests.support.feeds import build


class Database:
    """``url`` is a feed's address without its parameters."""

    def __init__(self, url):
        self.url = url
        self.is_sqlite = url.startswith("sqlite:")

    def feed(self, table="items", key=None):
        return f"{self.url}?table={table}" + (f"&key={key}" if key else "")

    def connect(self):
        if self.is_sqlite:
            path = self.url.removeprefix("sqlite:///")
            return sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def run(self, *statements):
        """The rows of the last."""
        with closing(self.connect()) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor] if names else None

    def rows(self, table="items", order=None):
        return self.run(f"SELECT * FROM {table}" + (f" ORDER BY {order}" if order else ""))

    def column(self, name, table="items"):
        return sorted(row[name] for row in self.rows(table))

    def types(self, table="items"):
        """Empty if there is no such table."""
        if self.is_sqlite:
            rows = self.run(f"SELECT name, type FROM pragma_table_info('{table}')")
        else:
            rows = self.run(
                "SELECT column_name AS name, data_type AS type FROM information_schema.columns "
                f"WHERE table_name = '{table}' ORDER BY ordinal_position"
            )
        return {row["name"]: row["type"] for row in rows}


async def load(address, items, settings=None, **options):
    """A whole crawl, of items without pages."""

    async def start(self):
        for item in items:
            yield item

    return await crawl(spider(start=start), {"FEEDS": {address: options}, **(settings or {})})


class TableFeed:
    """One run's feed on a fake clock, for tests that choose where batches end and jobs commit."""

    def __init__(self, address, settings=None, **options):
        self.exporter = build({address: options}, **(settings or {}))
        self.crawler = self.exporter.crawler

    async def open(self, state=None):
        if self.crawler.settings["JOBDIR"]:
            self.exporter.restore_checkpoint(state)
        await self.exporter.open_spider()
        return self

    def write(self, *items, url=None):
        for item in items:
            self.exporter.write(item, url)

    async def send(self, *items):
        """As one batch, and wait until the table has it."""
        self.write(*items)
        await deferToThread(self.exporter.checkpoint().sync)

    def commit(self):
        state, sync = self.exporter.checkpoint()
        sync()
        self.exporter.checkpoint_committed()
        return json.loads(json.dumps(state))

    async def until(self, condition, step=0.5):
        """Let the fake time pass, and the table's thread work."""
        while not condition():
            self.crawler.clock.advance(step)
            await deferToThread(time.sleep, 0.002)

    async def close(self, reason="finished"):
        self.crawler.failures.close_reason = reason
        self.crawler.failures.successes = 1
        closed = []
        self.exporter.close_spider(reason=reason).addBoth(closed.append)
        await self.until(lambda: closed)
        assert closed == [None]

    async def kill(self):
        await self.close("startup_failed")

    @property
    def failure_count(self):
        return self.crawler.failures.counts["export"]
