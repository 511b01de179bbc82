"""``job --export --since``, for a job in Redis."""

import sqlite3
from contextlib import closing

import pytest
import redis
from twisted.internet.threads import deferToThread

from minicrawl._log.omissions import item_incomplete
from minicrawl.crawler import Crawler
from minicrawl.exceptions import DropItem
from tests.support import cli
from tests.support.feeds import read
from tests.support.nights import Shop, ShopSpider, variant
from tests.support.site import Reply, redirect

DYING = """
    import os
    from minicrawl.extensions.checks import Checks
    from tests.support import nights

    class Dying(Checks):
        def judge(self, reason):
            os.kill(os.getpid(), 9)

    class Shop(nights.ShopSpider):
        custom_settings = {"EXTENSIONS": {Checks: None, Dying: 0}}
"""


class SharedShop(Shop):
    async def crawl(self, spider=ShopSpider, **settings):
        job = {"JOB_STORE_URL": self.url, "JOB_KEEP_ITEMS": True}
        await Crawler(spider, job | settings).crawl(origin=self.site.origin)

    async def command(self, *words, status=0):
        result = await deferToThread(cli.run, *words, cwd=self.folder)
        assert result.returncode == status, result.stderr
        return result.stderr

    async def export(self, *words, target="changes.jsonl", status=0):
        since = ["--since=history", "--key=sku", *words]
        self.log = await self.command("job", self.url, "--export", target, *since, status=status)
        return {item["sku"]: item["_change"] for item in read(self.folder / "changes.jsonl")}


@pytest.fixture
def shop(site, tmp_path, redis_server):
    shop = SharedShop(site, tmp_path)
    shop.url = redis_server.url
    return shop


class NeedsAFile:
    def __init__(self, crawler):
        self.signals = crawler.signals

    from_crawler = classmethod(lambda cls, crawler: cls(crawler))

    def process_item(self, item, spider):
        if item["sku"] == "c":
            self.signals.send_catch_log(item_incomplete, item=item)
            raise DropItem
        return item


class Spoiler:
    def process_item(self, item, spider):
        return item | {"price": object()} if item["sku"] == "c" else item


@pytest.mark.parametrize(
    ("odd", "settings"),
    [
        ({"/list/1": Reply(status=500)}, {"HTTPERROR_ALLOW_ALL": True}),
        ({"/list/1": ""}, {}),
        ({"/list/1": redirect("/login")}, {}),
        ({"/p/c": "<pre>{}</pre>"}, {}),
        ({}, {"ITEM_PIPELINES": {NeedsAFile: 1}}),
        ({}, {"ITEM_PIPELINES": {Spoiler: 1}}),
    ],
    ids=["handled", "blank", "sign-in", "no key", "no file", "not kept"],
)
async def test_trouble_that_is_no_failed_request_makes_nothing_gone(shop, odd, settings):
    await shop.night()
    shop.site["/login"] = "<form></form>"
    shop.odd = odd
    shop.products["a"]["price"] = 2
    await shop.crawl(**settings)
    assert await shop.export() == {"a": "changed"}


async def test_an_emptied_list_is_gone_and_a_second_export_is_refused(shop):
    await shop.night()
    answers = [Reply("<p>None left."), Reply(status=503)]
    shop.odd["/list/1"] = lambda visit: answers.pop()
    await shop.crawl(variant(custom_settings={}))
    assert await shop.export() == {"c": "gone", "d": "gone"}
    assert await shop.export(status=2) == {"c": "gone", "d": "gone"}
    assert "has this job already" in shop.log


async def test_an_export_after_a_retry_is_the_same_run(shop):
    await shop.night()
    shop.products["b"]["price"] = 2
    shop.odd = {"/list/1": Reply(status=500), "/p/b": Reply(status=500)}
    await shop.crawl()
    assert await shop.export("-sSINCE_GONE_AFTER=2") == {}
    await shop.command("job", shop.url, "--retry-failed")
    del shop.odd["/p/b"]
    await shop.crawl()
    assert await shop.export("-sSINCE_GONE_AFTER=2") == {"b": "changed"}
    shop.odd = {"/p/a": Reply(status=500)}  # The history still knows whose page this is.
    assert await shop.night() == {}


async def test_a_table_keeps_its_rows(shop):
    table = f"sqlite:///{shop.folder}/shop.db?table=products&key=sku"
    await shop.night(FEEDS={table: {}, shop.folder / "changes.jsonl": {"format": "jsonl"}})
    shop.lists[1] = ["c"]
    await shop.crawl()
    await shop.export(target=table)
    with closing(sqlite3.connect(shop.folder / "shop.db")) as database:
        rows = dict(database.execute("SELECT sku, _change FROM products"))
    assert rows == {"a": "new", "b": "new", "c": "new", "d": "gone"}


async def test_a_job_that_was_killed_before_its_verdict_is_refused(shop):
    await shop.night()
    cli.write(shop.folder / "dying.py", DYING)
    job = [f"-sJOB_STORE_URL={shop.url}", "-sJOB_KEEP_ITEMS=1", f"-aorigin={shop.site.origin}"]
    await shop.command("runspider", "dying.py", *job, status=-9)
    await shop.export(status=2)
    assert "no machine has said that it was a good run" in shop.log


class Restarter:
    def process_item(self, item, spider):
        with redis.from_url(spider.settings["SERVER"], protocol=2) as server:
            server.hset("minicrawl:shop:job", "id", "another")
        return item


async def test_a_job_that_starts_anew_meanwhile_gives_nothing(shop):
    first = await shop.night()
    shop.lists[1] = ["c"]
    await shop.crawl()
    words = [f'-sITEM_PIPELINES={{"{__name__}.Restarter": 1}}', f"-sSERVER={shop.url}"]
    assert await shop.export(*words, status=1) == first
    assert "started anew while" in shop.log
