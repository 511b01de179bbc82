"""Which rows a table has after a crawl: added, updated, replaced or refused."""

import json
import re
from pathlib import Path

import pytest

from minicrawl import Request
from minicrawl.exceptions import ConfigurationError
from tests.support.crawling import crawl, spider
from tests.support.tables import Database, TableFeed, load

OLD = [{"sku": "a", "price": 1}, {"sku": "b", "price": 2}]
NEW = [{"sku": "b", "price": 3}, {"sku": "c", "price": 4}]


@pytest.fixture
def temporary(tmp_path, caplog):
    caplog.set_level("INFO")  # The log names the files that are kept there.
    (tmp_path / "temp").mkdir()
    return {"FEED_TEMPDIR": str(tmp_path / "temp")}


def kept_items(caplog):
    path = Path(re.findall(r"/\S+\.jsonl", caplog.text)[-1])
    return [json.loads(line) for line in path.read_bytes().splitlines()]


async def test_rows_are_added_in_order_and_no_file_is_left(database, temporary):
    items = [{"n": n, "text": "x" * 9000} for n in range(2500)]  # The spool begins anew.
    await load(database.feed(), items[:1], temporary)
    run = await load(database.feed(), items, temporary)
    assert [row["n"] for row in database.run("SELECT n FROM items")] == [0, *range(2500)]
    assert not run.crawler.failed
    assert list(Path(temporary["FEED_TEMPDIR"]).iterdir()) == []


async def test_the_spool_stays_short(sqlite, temporary):
    feed = await TableFeed(sqlite.feed(), temporary).open()
    for n in range(20):
        await feed.send({"n": n, "text": "x" * 2**20})
    [spool] = Path(temporary["FEED_TEMPDIR"]).glob("*/*")
    assert spool.stat().st_size < 10 * 2**20
    await feed.close()
    assert sqlite.column("n") == list(range(20))


async def test_two_crawls_share_a_table_and_a_temporary_folder(database, temporary):
    first = await TableFeed(database.feed(), temporary).open()
    await first.send({"n": 1})
    second = await TableFeed(database.feed(), temporary).open()
    await second.send({"n": 1.5, "b": "x"})
    await first.send({"n": 2, "b": "y"})
    for feed in (first, second):
        await feed.close()
    assert [row["b"] for row in database.rows(order="n")] == [None, "x", "y"]
    assert database.column("n") == [1, 1.5, 2]


async def test_a_key_updates_only_the_fields_that_an_item_has(database):
    await load(database.feed(key="sku"), [each | {"note": "old"} for each in OLD])
    later = [{"sku": "b", "price": 9}, {"sku": "a", "note": None}, *NEW, {"sku": "c"}]
    await load(database.feed(key="sku"), later)
    assert database.rows(order="sku") == [
        {"sku": "a", "price": 1, "note": None},
        {"sku": "b", "price": 3, "note": "old"},
        {"sku": "c", "price": 4, "note": None},
    ]


async def test_a_key_of_two_fields(database):
    items = [{"shop": shop, "sku": 1, "n": n} for n, shop in enumerate("aba")]
    await load(database.feed(key="shop,sku"), items)
    assert database.rows(order="n") == items[1:]


async def test_a_part_of_a_row_updates_a_table_that_requires_more(database, caplog):
    database.run(
        "CREATE TABLE items (SKU text PRIMARY KEY, name text NOT NULL, price integer)",
        "INSERT INTO items VALUES ('b', 'Bancha', 1)",
    )
    await load(database.feed(key="sku"), NEW)
    assert [list(row.values()) for row in database.rows()] == [["b", "Bancha", 3]]
    assert "it is new, and has no value for the column 'name'" in caplog.text


async def test_a_key_is_refused_for_a_table_that_repeats_it(database):
    await load(database.feed(), OLD + OLD)
    with pytest.raises(ConfigurationError, match="needs a unique index on sku"):
        await load(database.feed(key="sku"), NEW)
    with pytest.raises(ConfigurationError, match="its key is 'id', and the table has no such"):
        await load(database.feed(key="id"), NEW)
    await load(database.feed(key="sku"), NEW + NEW, overwrite=True)
    assert database.rows(order="sku") == NEW


@pytest.mark.parametrize("overwrite", [False, True])
async def test_a_bad_row_costs_that_row_and_is_reported(database, overwrite, site, caplog):
    database.run("CREATE TABLE items (sku text PRIMARY KEY, price integer CHECK (price >= 0))")
    bad = [{"sku": "x", "price": -1}, {"price": 1}, {"sku": ""}, {"sku": "\ud800"}]
    good = [{"sku": f"{n:02}", "price": n} for n in range(30)]
    site["/list"] = ""

    def parse(self, response):
        yield from [bad[0], *good[:17], *bad[1:], {"sku": object()}, *good[17:]]

    feeds = {database.feed(key="sku"): {"overwrite": overwrite}}
    run = await crawl(spider(start_urls=[site.url("/list")], parse=parse), {"FEEDS": feeds})
    assert database.rows(order="sku") == good
    assert run.crawler.failed
    assert run.stats["feedexport/unwritten_count"] == 5
    reports = [each.getMessage() for each in caplog.records if each.name == "minicrawl.failures"]
    assert [site.url("/list") in each for each in reports] == [True] * 5
    for words in ("constraint", "no value for the key 'sku'", "lone surrogate", "30 items in"):
        assert words in caplog.text


async def test_what_only_postgresql_refuses(postgres, caplog):
    postgres.run(
        "CREATE TABLE shops (id integer PRIMARY KEY)",
        "CREATE TABLE items (name varchar(5), shop integer REFERENCES shops INITIALLY DEFERRED)",
    )
    items = [{"name": "a\0b"}, {"name": "too long"}, {"shop": 1}, {"name": "\\u0"}]
    await load(postgres.feed(), items)
    assert postgres.column("name") == ["\\u0"]
    assert "'name' has the character NUL" in caplog.text
    assert "character varying(5), in the column 'name'" in caplog.text
    assert "foreign key" in caplog.text


async def test_a_user_who_may_only_write_rows(postgres, caplog):
    postgres.run(
        "CREATE TABLE items (sku text PRIMARY KEY, price integer)",
        "CREATE ROLE bob LOGIN PASSWORD 'p/a#s s@w?rd'",
    )
    bobs = Database(re.sub("ann:.*@", "bob:p/a#s s@w?rd@", postgres.url))
    with pytest.raises(ConfigurationError, match="GRANT INSERT, SELECT, UPDATE ON"):
        await load(bobs.feed(key="sku"), OLD)
    postgres.run("GRANT INSERT, SELECT, UPDATE ON items TO bob")
    with pytest.raises(ConfigurationError, match="owner run: CREATE TABLE"):
        await load(bobs.feed(), OLD)
    with pytest.raises(ConfigurationError, match="permission denied for schema"):
        await load(bobs.feed("other", "sku"), OLD)
    await load(bobs.feed(key="sku"), [OLD[0] | {"late": None}, OLD[1], {"sku": "c", "late": 1}])
    assert postgres.rows(order="sku") == OLD
    assert "a column for 'late' cannot be added: must be owner" in caplog.text
    assert "s@w" not in caplog.text


async def test_a_row_that_a_function_cannot_read_costs_no_other(sqlite, caplog):
    sqlite.run("CREATE TABLE items (doc text)", "CREATE INDEX ids ON items (json_type(doc))")
    await load(sqlite.feed(), [{"doc": [1]}, {"doc": "{"}, {"doc": [2]}])
    assert sqlite.column("doc") == ["[1]", "[2]"]
    assert "malformed JSON" in caplog.text


async def test_a_row_that_a_policy_forbids_costs_no_other(postgres, caplog):
    postgres.run(
        "CREATE TABLE items (sku text PRIMARY KEY, price integer)",
        "CREATE ROLE cat LOGIN PASSWORD 'cat'",
        "GRANT ALL ON items TO cat",
        "ALTER TABLE items ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY cheap ON items USING (price < 3)",
    )
    cats = Database(re.sub("ann:.*@", "cat:cat@", postgres.url))
    await load(cats.feed(key="sku"), [NEW[1], *OLD])
    assert postgres.rows(order="sku") == OLD
    assert "row-level security" in caplog.text


async def test_a_view_takes_rows_or_is_refused_at_the_start(postgres):
    postgres.run(
        "CREATE TABLE items (sku text, price integer)",
        "CREATE VIEW plain AS SELECT * FROM items",
        "CREATE VIEW grouped AS SELECT DISTINCT * FROM items",
        "CREATE MATERIALIZED VIEW stored AS SELECT * FROM items",
    )
    await load(postgres.feed("plain"), OLD)
    assert postgres.rows() == OLD
    for name in ("grouped", "stored"):
        with pytest.raises(ConfigurationError, match=f'cannot .* view "{name}"'):
            await load(postgres.feed(name), OLD)


async def test_replacing_rows_never_changes_another_table(postgres):
    await load(postgres.feed(key="sku"), OLD)
    postgres.run(
        "CREATE TABLE notes (sku text REFERENCES items (sku) INITIALLY DEFERRED)",
        "INSERT INTO notes VALUES ('b')",
    )
    await load(postgres.feed(), NEW, overwrite=True)
    assert postgres.rows() == NEW
    postgres.run("CREATE TABLE reviews (sku text REFERENCES items (sku) ON DELETE CASCADE)")
    with pytest.raises(ConfigurationError, match="would pass that on to reviews"):
        await load(postgres.feed(), OLD, overwrite=True)


async def test_old_rows_stay_until_the_end(database):
    await load(database.feed(), OLD)
    feed = await TableFeed(database.feed(), overwrite=True).open()
    feed.write(*NEW)
    feed.crawler.clock.pump([1] * 5)
    assert database.rows() == OLD
    await feed.close()
    assert database.rows() == NEW


async def test_a_good_run_without_items_empties_the_table(database):
    await load(database.feed(), OLD)
    await (await TableFeed(database.feed(), overwrite=True).open()).close()
    assert database.rows() == []


@pytest.mark.parametrize(("key", "overwrite"), [(None, True), ("sku", True), ("sku", False)])
async def test_a_run_that_fails_its_checks_replaces_nothing(
    database, key, overwrite, temporary, caplog
):
    address = database.feed(key=key)
    await load(address, OLD)
    await load(address, NEW, {"EXPECT_MIN_ITEMS": 3, **temporary}, overwrite=overwrite)
    assert database.rows(order="sku") == OLD
    assert kept_items(caplog) == NEW
    await load(address, NEW, {"EXPECT_MIN_ITEMS": 2}, overwrite=overwrite)
    assert database.rows(order="sku") == (NEW if overwrite else OLD[:1] + NEW)


async def test_an_interrupted_run_replaces_nothing(sqlite, temporary, caplog):
    await load(sqlite.feed(), OLD)
    feed = await TableFeed(sqlite.feed(), temporary, overwrite=True).open()
    feed.write(*NEW)
    await feed.close("shutdown")
    assert sqlite.rows() == OLD
    assert kept_items(caplog) == NEW
    assert "The run was cut short" in caplog.text


async def test_a_run_whose_pages_all_fail_replaces_nothing(sqlite, site):
    await load(sqlite.feed(), OLD)

    async def start(self):
        yield Request(site.url("/missing"))

    await crawl(spider(start=start), {"FEEDS": {sqlite.feed(): {"overwrite": True}}})
    assert sqlite.rows() == OLD


async def test_a_table_that_refuses_most_rows_keeps_the_old(database, temporary, caplog):
    database.run("CREATE TABLE items (sku text, price integer CHECK (price < 3))")
    await load(database.feed(), OLD)
    run = await load(database.feed(), [*NEW, OLD[0] | {"late": 1}], temporary, overwrite=True)
    assert database.rows() == OLD
    assert run.crawler.failed
    assert "it refused most of the rows" in caplog.text
    assert len(kept_items(caplog)) == 3


async def test_a_table_that_cannot_go_on_stops_the_crawl_and_its_items_are_kept(
    sqlite, temporary, caplog
):
    feed = await TableFeed(sqlite.feed(), temporary).open()
    await feed.send(*OLD)
    sqlite.run("ALTER TABLE items RENAME TO moved", "CREATE VIEW items AS SELECT * FROM moved")
    feed.write(*NEW)
    await feed.until(lambda: feed.failure_count)
    await feed.close("feed_error")
    assert "because it is a view. The crawl stops." in caplog.text
    assert kept_items(caplog) == NEW
