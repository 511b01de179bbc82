"""Pages are asked for with their validators, and a 304 is as good as the page."""

import gzip
import sqlite3
from contextlib import closing

import pytest

import minicrawl
from tests.support.nights import Shop, ShopSpider, variant
from tests.support.site import Reply, redirect

MONDAY = "Mon, 01 Jan 2024 00:00:00 GMT"


@pytest.fixture
def shop(site, tmp_path):
    return Shop(site, tmp_path)


def asked(shop, target, header="If-None-Match"):
    return [visit.headers[header] for visit in shop.site.visits if visit.target == target]


async def test_links_are_followed_through_pages_that_have_not_changed(shop):
    await shop.night()
    shop.products["d"]["price"] = 2
    assert await shop.night() == {"d": "changed"}
    assert shop.stat("not_modified") == 5
    assert await shop.night() == {}
    assert shop.stat("not_modified") == 6


async def test_a_changed_spider_takes_effect(shop):
    def parse_product(self, response):
        for item in ShopSpider.parse_product(self, response):
            yield {**item, "seen": [response.status, *response.flags]}

    await shop.night()
    assert await shop.night(variant(parse_product=parse_product)) == dict.fromkeys(
        "abcd", "changed"
    )
    assert shop.items[0]["seen"] == [200, "not_modified"]


async def test_a_copy_keeps_its_encodings_and_not_its_cookies(shop):
    def page(visit):
        if visit.headers["If-Modified-Since"] == MONDAY:
            return Reply(
                status=304, headers={"Content-Type": "text/plain", "Set-Cookie": "new=1; Path=/"}
            )
        headers = {
            "Last-Modified": MONDAY,
            "Content-Type": "text/html; charset=koi8-r",
            "Content-Encoding": "gzip",
            "Set-Cookie": "old=1; Path=/",
        }
        body = '<pre>{"sku": "чай"}</pre><a class="product" href="/p/a">'.encode("koi8-r")
        return Reply(gzip.compress(body), headers=headers)

    def parse(self, response):
        return [*self.parse_product(response), *ShopSpider.parse(self, response)]

    shop.odd["/list/0"] = page
    assert await shop.night(variant(parse=parse)) == {"чай": "new", "a": "new"}
    assert await shop.night(variant(parse=parse)) == {}
    assert shop.stat("not_modified") == 2
    assert asked(shop, "/p/a", "Cookie") == ["new=1"]


async def test_a_redirect_inherits_no_validator_and_a_retry_keeps_its_own(shop):
    def fails_once(visit):
        del shop.odd["/p/b"]
        return Reply(status=503)

    await shop.night()
    shop.odd = {"/p/a": redirect("/p/e"), "/p/b": fails_once}
    assert await shop.night(variant(custom_settings={})) == {"a": "gone", "e": "new"}
    assert asked(shop, "/p/e") == [None]
    assert shop.stat("not_modified") == 5


async def test_a_bad_runs_copies_are_not_kept(shop):
    await shop.night()
    await shop.night()
    good = asked(shop, "/p/a")
    shop.odd["/p/a"] = Reply("Are you a robot?", headers={"ETag": '"wall"'})
    await shop.night()
    assert shop.status == 1
    shop.odd.clear()
    await shop.night()
    assert asked(shop, "/p/a") == good


async def test_an_apology_is_not_kept_in_place_of_an_older_page(shop):
    def older(visit):
        if visit.headers["If-Modified-Since"]:
            return Reply(status=304)
        return Reply(shop.links("c"), headers={"Last-Modified": MONDAY})

    shop.odd["/list/1"] = older
    await shop.night()
    tuesday = {"Last-Modified": "Tue, 02 Jan 2024 00:00:00 GMT"}
    shop.odd["/list/1"] = Reply("We are back soon.", headers=tuesday)
    await shop.night()
    shop.odd["/list/1"] = older
    assert await shop.night() == {}
    assert shop.stat("unchanged") == 3


async def test_another_variant_is_downloaded(shop):
    def page(visit):
        if visit.headers["If-Modified-Since"]:
            return Reply(status=304)
        body = f'<pre>{{"sku": "a", "in": "{visit.headers["Accept-Language"]}"}}</pre>'
        return Reply(body, headers={"Last-Modified": MONDAY, "Vary": "accept, accept-language"})

    shop.odd["/p/a"] = page
    await shop.night()
    assert await shop.night() == {}
    assert shop.stat("not_modified") == 6
    headers = {"Accept-Language": "de"}
    assert await shop.night(DEFAULT_REQUEST_HEADERS=headers) == {"a": "changed"}


@pytest.mark.parametrize(
    "headers", [{}, {"ETag": '"x"', "Cache-Control": "No-Store"}, {"ETag": '"x"', "Vary": "*"}]
)
async def test_a_page_that_may_no_longer_be_kept_is_forgotten(shop, headers):
    await shop.night()
    shop.odd["/p/a"] = Reply(shop.page_of("a"), headers=headers)
    await shop.night()
    await shop.night()
    assert asked(shop, "/p/a") == [None]


@pytest.mark.parametrize(
    ("options", "settings", "sent"),
    [
        ({"meta": {"dont_cache": True}}, {}, None),
        ({"method": "POST"}, {}, None),
        ({"headers": {"If-None-Match": '"mine"'}}, {}, '"mine"'),
        ({}, {"SINCE_VALIDATORS": False}, None),
        ({}, {"ARCHIVE_FILE": "night.warc.gz"}, None),
    ],
)
async def test_what_is_downloaded_in_full(shop, monkeypatch, options, settings, sent):
    def start_requests(self):
        yield minicrawl.Request(f"{self.origin}/list/0", **options)

    monkeypatch.chdir(shop.folder)
    await shop.night()
    assert await shop.night(variant(start_requests=start_requests), **settings) == {}
    assert asked(shop, "/list/0") == [sent]


async def test_the_cache_never_stores_a_304(shop, tmp_path):
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    await shop.night()
    await shop.night(**cache)
    assert shop.stat("not_modified") == 6
    assert len(await shop.night(**cache, SINCE_DIR=str(tmp_path / "another"))) == 4
    assert shop.site.visits == []


@pytest.mark.parametrize("damage", ["x'00'", "7"])
async def test_a_damaged_copy_costs_only_a_download(shop, tmp_path, damage):
    await shop.night()
    with closing(sqlite3.connect(tmp_path / "history" / "history.sqlite")) as database:
        database.executescript(f"UPDATE copies SET copy = {damage}")
    assert await shop.night() == {}
    assert (shop.status, shop.stat("not_modified")) == (0, 0)
    await shop.night()
    assert shop.stat("not_modified") == 6


async def test_copies_of_pages_that_are_no_longer_linked_go(shop, tmp_path):
    await shop.night()
    shop.lists = [["a"]]
    await shop.night()
    with closing(sqlite3.connect(tmp_path / "history" / "history.sqlite")) as database:
        urls = [url for [url] in database.execute("SELECT url FROM copies ORDER BY url")]
    assert urls == [shop.site.url("/list/0"), shop.site.url("/p/a")]
