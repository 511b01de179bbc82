"""What ``--since`` gives, and how it meets checks and feeds."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from filelock import FileLock

import minicrawl
from minicrawl import signals
from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters import BaseItemExporter
from tests.support.feeds import read
from tests.support.nights import Shop, variant
from tests.support.site import Reply

ALL_NEW = dict.fromkeys("abcd", "new")


@pytest.fixture
def shop(site, tmp_path):
    return Shop(site, tmp_path)


def giving(*items):
    return variant(start_requests=lambda self: iter(items))


async def test_new_changed_and_gone(shop):
    assert await shop.night() == ALL_NEW
    shop.products["a"]["price"] = 2
    shop.lists = [["a", "e"], ["c", "d"]]
    await shop.night()
    assert sorted(shop.items, key=str) == [
        {"sku": "a", "price": 2, "_change": "changed"},
        {"sku": "b", "price": 1, "_change": "gone"},
        {"sku": "e", "price": 1, "_change": "new"},
    ]
    assert [shop.stat(name) for name in ("new", "changed", "gone", "unchanged")] == [1, 1, 1, 2]
    assert await shop.night() == {}
    shop.lists[0].append("b")
    assert await shop.night() == {"b": "new"}


async def test_a_night_with_no_changes_passes_the_checks(shop, tmp_path):
    checks = {
        "EXPECT_MIN_ITEMS": 4,
        "EXPECT_FILLED": {"price": 1},
        "EXPECT_MAX_SHRINK": 0,
        "LAST_GOOD_RUN_FILE": str(tmp_path / "last.json"),
        "SUMMARY_FILE": str(tmp_path / "summary.json"),
    }
    await shop.night(**checks)
    assert await shop.night(**checks) == {}
    outcome = json.loads((tmp_path / "summary.json").read_text())
    assert (outcome["exit_status"], outcome["counts"]["items"], outcome["warnings"]) == (0, 4, [])
    counts = {"new": 0, "changed": 0, "gone": 0, "unchanged": 4, "in_doubt": 0}
    assert outcome["changes"] == {**counts, "history_moved": True}
    assert "0 new, 0 changed, 0 gone, 4 unchanged" in outcome["text"]


async def test_a_bad_run_takes_nothing_for_gone_and_leaves_the_history(shop, tmp_path):
    await shop.night()
    before = (tmp_path / "history" / "history.sqlite").read_bytes()
    shop.products["a"]["price"] = 2
    shop.lists = [["a"]]
    assert await shop.night(EXPECT_MIN_ITEMS=3) == ALL_NEW  # The old file.
    assert shop.status == 3
    assert [item["_change"] for item in read(tmp_path / "changes.jsonl.rejected")] == ["changed"]
    assert (tmp_path / "history" / "history.sqlite").read_bytes() == before
    shop.lists = [["a", "b"], ["c", "d"]]
    assert await shop.night() == {"a": "changed"}


async def test_a_run_that_a_limit_ends_leaves_the_history(shop):
    await shop.night()
    for product in shop.products.values():
        product["price"] = 2
    assert list((await shop.night(CLOSESPIDER_ITEMCOUNT=1)).values()) == ["changed"]
    assert "has not finished (closespider_itemcount)" in shop.warnings
    assert await shop.night() == dict.fromkeys("abcd", "changed")


class FullStorage:
    def __init__(self, uri, feed_options=None):
        self.uri = uri

    def open(self, spider):
        raise OSError("no room")

    def store(self, file):
        raise OSError("no room")


async def test_changes_that_were_not_stored_come_again(shop, tmp_path):
    feeds = {"full://x": {"format": "json"}}
    await shop.night(FEEDS=feeds, FEED_STORAGES={"full": FullStorage}, FEED_TEMPDIR=str(tmp_path))
    assert shop.status == 1
    assert await shop.night() == ALL_NEW


async def test_a_keyed_table_stays_a_copy_of_the_site(shop, tmp_path):
    feeds = {f"sqlite:///{tmp_path}/shop.db?table=products&key=sku": {}}

    async def table_after_a_night(**settings):
        await shop.night(FEEDS=feeds, **settings)
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
            return database.execute(
                "SELECT sku, price, _change FROM products ORDER BY 1"
            ).fetchall()

    first = await table_after_a_night()
    assert first == [(sku, 1, "new") for sku in "abcd"]
    shop.products["a"]["price"] = 0
    shop.odd["/p/b"] = Reply("Its callback raises.")
    assert await table_after_a_night() == first
    assert shop.status == 1
    shop.odd.clear()
    shop.products["a"]["price"] = 1
    assert await table_after_a_night(EXPECT_MIN_ITEMS=4) == first
    shop.products["b"]["price"] = 5
    shop.lists[1].pop()
    expected = [("a", 1, "new"), ("b", 5, "changed"), ("c", 1, "new"), ("d", 1, "gone")]
    assert await table_after_a_night(EXPECT_MIN_ITEMS=3) == expected


async def test_a_table_is_put_right_after_changes_that_did_not_move_the_history(shop, sqlite):
    feeds = {sqlite.feed("products", "sku"): {}, shop.folder / "changes.jsonl": {"overwrite": True}}
    await shop.night(FEEDS=feeds)
    shop.products["a"]["price"] = 2
    shop.lists[0] = ["a", "e"]
    failing = feeds | {"full://x": {"format": "json"}}
    await shop.night(FEEDS=failing, FEED_STORAGES={"full": FullStorage}, FEED_TEMPDIR=shop.folder)
    assert (shop.status, sorted(sqlite.column("sku", "products"))) == (1, list("abcde"))
    shop.products["a"]["price"] = 1
    shop.lists[0] = ["a", "b"]
    assert await shop.night(FEEDS=feeds) == {}
    assert [tuple(row.values()) for row in sqlite.rows("products", "sku")] == [
        ("a", 1, "changed"),
        ("b", 1, "changed"),
        ("c", 1, "new"),
        ("d", 1, "new"),
        ("e", 1, "gone"),
    ]
    sqlite.run("DELETE FROM products")
    await shop.night(FEEDS=feeds)
    assert sqlite.rows("products") == []


async def test_a_replaced_table_holds_only_this_nights_changes(shop, sqlite):
    feeds = {sqlite.feed("news", None): {"overwrite": True}}
    await shop.night(FEEDS=feeds)
    assert sorted(sqlite.column("sku", "news")) == list("abcd")
    await shop.night(FEEDS=feeds)
    assert (shop.status, sqlite.column("sku", "news")) == (0, [])


async def test_a_full_disk_stops_the_crawl_and_replaces_nothing(shop, monkeypatch):
    connect = sqlite3.connect

    def with_little_room(path, **options):
        connection = connect(path, **options)
        if str(path).endswith("changes.sqlite"):
            connection.execute("PRAGMA max_page_count = 20")
        return connection

    await shop.night()
    many = giving(*({"sku": number, "text": "x" * 1000} for number in range(2000)))
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", with_little_room)
        assert await shop.night(many) == ALL_NEW  # The old file.
    assert shop.status == 1
    assert await shop.night() == {}


class Doubling:
    def process_item(self, item):
        return {**item, "price": 2 * item["price"]}


async def test_pipelines_and_signals_have_every_item(shop):
    heard = []

    def from_crawler(cls, crawler, **arguments):
        crawler.signals.connect(lambda item: heard.append(item), signals.item_scraped)
        return cls(**arguments)

    await shop.night(ITEM_PIPELINES={Doubling: 1})
    listening = variant(from_crawler=classmethod(from_crawler))
    assert await shop.night(listening, ITEM_PIPELINES={Doubling: 1}) == {}
    assert sorted(heard, key=str) == [{"sku": sku, "price": 2} for sku in "abcd"]


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ({"x": 1, "y": 2}, {"y": 2, "x": 1}, False),
        ({"x": None}, {}, False),
        ({"x": 1}, {"x": 1.0}, False),
        ({"x": Decimal("1.50")}, {"x": Decimal("1.5")}, False),
        ({"x": float("nan")}, {"x": float("nan")}, False),
        ({"x": {"b", "a"}}, {"x": ("a", "b")}, False),
        ({"at": 1}, {"at": 2}, False),
        ({"offers": [{"at": 1, "x": 1}]}, {"offers": [{"at": 2, "x": 1}]}, False),
        ({"offers": [{"at": 1, "x": 1}]}, {"offers": [{"at": 1, "x": 2}]}, True),
        ({"x": {"at": 1}}, {"x": {"at": 2}}, True),
        ({"x": 1}, {"x": True}, True),
        ({"x": 1}, {"x": "1"}, True),
        ({"x": ""}, {"x": None}, True),
        ({"x": [1, 2]}, {"x": [2, 1]}, True),
        ({"x": [1]}, {"x": [1, 1]}, True),
        ({"x": "\ud83d\0"}, {"x": "\ud83e\0"}, True),
    ],
)
async def test_what_is_a_difference(shop, old, new, is_changed):
    await shop.night(giving({"sku": "a", **old}))
    changes = await shop.night(giving({"sku": "a", **new}), SINCE_IGNORE="at,offers.at")
    assert changes == ({"a": "changed"} if is_changed else {})


async def test_a_gone_item_has_the_last_value_of_an_ignored_field(shop):
    for items in ([{"sku": "a", "at": 1}], [{"sku": "a", "at": 2}], []):
        await shop.night(giving({"sku": "z"}, *items), SINCE_IGNORE="at")
    assert shop.items == [{"sku": "a", "at": 2, "_change": "gone"}]


async def test_keys_of_several_nested_fields_and_of_other_types(shop):
    def night(*pairs):
        items = [{"shop": {"id": name}, "sku": sku} for name, sku in pairs]
        return shop.night(giving(*items), SINCE_KEY="shop.id, sku")

    await night(("x", 0), ("y", 0), ("x", 7))
    assert len(shop.items) == 3
    await night(("x", "0"), ("x", 7.0))
    assert shop.items == [{"shop": {"id": "y"}, "sku": 0, "_change": "gone"}]


async def test_missing_and_repeated_keys_are_reported_and_kept(shop, tmp_path):
    items = [{"sku": "a", "n": 1}, {"sku": "a", "n": 2}, {"sku": " ", "n": 3}, {"n": 4}]
    await shop.night(giving(*items), REJECTS_FILE=str(tmp_path / "rejects.jsonl"))
    assert shop.items == [{"sku": "a", "n": 1, "_change": "new"}]
    assert shop.status == 0
    assert "2 items with no sku" in shop.warnings
    assert "1 item with a repeated key (sku=a is one)" in shop.warnings
    assert [reject["item"] for reject in read(tmp_path / "rejects.jsonl")] == items[1:]
    assert await shop.night(giving(*reversed(items))) == {}


async def test_a_key_that_no_item_has_is_a_bad_run_and_binds_nobody(shop):
    assert await shop.night(SINCE_KEY="SKU") == {}
    assert shop.status == 1
    [cause] = shop.crawler.failures.causes.values()
    assert "no item has a value in SKU" in cause.text
    assert "sku, price" in cause.text
    assert await shop.night() == ALL_NEW


async def test_an_item_that_cannot_be_stored_costs_only_itself(shop):
    assert await shop.night(giving({"sku": "a", "x": object()}, {"sku": "b"})) == {"b": "new"}
    assert shop.status == 1


class Book(minicrawl.Item):
    sku = minicrawl.Field()
    price = minicrawl.Field(serializer=lambda value: f"${value}")


@dataclass
class Author:
    sku: str


async def test_filters_serializers_and_fields_of_feeds_hold(shop, tmp_path):
    books = {"format": "csv", "item_classes": [Book], "fields": {"price": "Price"}}
    feeds = {tmp_path / "books.csv": books, tmp_path / "all.jsonl": {"format": "jsonl"}}
    await shop.night(giving(Book(sku="a", price=3), Author("b")), FEEDS=feeds)
    await shop.night(giving(Author("c")), FEEDS=feeds)
    assert read(tmp_path / "books.csv") == [
        {"Price": "$3", "_change": "new"},
        {"Price": "$3", "_change": "gone"},
    ]
    assert [item["sku"] for item in read(tmp_path / "all.jsonl")] == list("abcab")


async def test_values_reach_an_exporter_with_their_types(shop, tmp_path):
    exported = []

    class Keeping(BaseItemExporter):
        def __init__(self, file, **options):
            super().__init__(dont_fail=True, **options)

        def export_item(self, item):
            exported.append(item)

    item = {
        "sku": "a",
        "price": Decimal("1.50"),
        "days": [date(2024, 2, 29)],
        "at": datetime(2024, 1, 1, 12, tzinfo=UTC),
        "raw": b"\xff",
        "odd": {"\0type": "a site's own"},
    }
    feeds = {tmp_path / "kept": {"format": "kept", "overwrite": True}}
    for items in ([item], [{"sku": "b"}]):
        await shop.night(giving(*items), FEEDS=feeds, FEED_EXPORTERS={"kept": Keeping})
    assert exported[::2] == [{**item, "_change": "new"}, {**item, "_change": "gone"}]


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.mark.parametrize(
    ("spoil", "settings", "words"),
    [
        (None, {"SINCE_KEY": "price"}, "for the key 'sku', not 'price'"),
        (None, {"spider": variant(name="other")}, "for the spider 'shop', not 'other'"),
        (None, {"SINCE_KEY": ""}, "Add --key"),
        (None, {"FEEDS": {}}, "Add -O"),
        (lambda path: run_sql(path, "PRAGMA user_version = 3"), {}, "has format 3"),
        (lambda path: run_sql(path, "PRAGMA application_id = 1"), {}, "another program's"),
        (lambda path: path.write_bytes(b"rubbish" * 100), {}, "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), {}, "is damaged"),
    ],
)
async def test_what_cannot_work_is_refused_at_the_start(shop, tmp_path, spoil, settings, words):
    await shop.night()
    history = tmp_path / "history" / "history.sqlite"
    if spoil:
        spoil(history)
    before = history.read_bytes()
    with pytest.raises(ConfigurationError, match=words):
        await shop.night(**settings)
    assert shop.site.visits == []
    assert history.read_bytes() == before
    assert len(read(tmp_path / "changes.jsonl")) == 4


async def test_a_history_in_use_is_refused(shop, tmp_path):
    lock = FileLock(tmp_path / "history" / "history.lock")
    with lock, pytest.raises(ConfigurationError, match="Another crawl is using"):
        await shop.night()


async def test_the_folder_is_private_and_keeps_no_scraps(shop, tmp_path):
    await shop.night(SINCE_DIR=str(tmp_path / "%(name)s"))
    [history] = (tmp_path / "shop").glob("*.sqlite*")
    assert history.stat().st_mode & 0o077 == 0
