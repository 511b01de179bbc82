"""A history and a half-finished job as format 1 wrote them, for the shop of ``nights``."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from minicrawl.exceptions import ConfigurationError
from tests.support import cli
from tests.support.feeds import read
from tests.support.nights import Shop
from tests.support.site import Reply, redirect

SAMPLES = Path(__file__).with_name("changes_format_1")
ORIGIN = "http://shop.test"
SPIDER = """
    from tests.support import nights

    class Shop(nights.ShopSpider):
        pass
"""


def unpack(name, folder, origin=ORIGIN):
    folder.mkdir(exist_ok=True)
    script = (SAMPLES / f"{name}.sql").read_text().replace(ORIGIN, origin)
    with closing(sqlite3.connect(folder / f"{name}.sqlite")) as database:
        database.executescript(script)


def ask(shop, statement):
    path = shop.folder / "history" / "history.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


@pytest.fixture
def shop(site, tmp_path):
    unpack("history", tmp_path / "history", site.origin)
    return Shop(site, tmp_path)


async def test_the_history_opens_whole(shop):
    assert await shop.night() == {}
    assert (shop.stat("unchanged"), shop.stat("not_modified")) == (4, 6)
    assert ask(shop, "PRAGMA user_version") == [(2,)]


async def test_the_next_night_has_its_changes(shop):
    shop.products["a"]["price"] = 2
    shop.lists[0] = ["a", "e"]
    shop.odd["/p/c"] = Reply(status=500)
    assert await shop.night() == {"a": "changed", "b": "gone", "e": "new"}


@pytest.mark.parametrize("answer", [Reply(status=500), "<p>Back soon.", redirect("/list/2")])
async def test_a_list_that_fails_on_the_next_night_loses_nothing(shop, answer):
    shop.odd = {"/list/1": answer, "/list/2": shop.links("b"), "/p/a": Reply(status=404)}
    assert await shop.night() == {"a": "gone"}
    shop.odd = {"/p/a": Reply(status=404)}
    assert await shop.night() == {}


async def test_a_list_that_is_emptied_waits_one_night(shop):
    shop.lists[1] = []
    shop.odd["/list/1"] = "<p>None left."
    assert await shop.night() == {}
    assert await shop.night() == {"c": "gone", "d": "gone"}


async def test_an_upgrade_that_fails_changes_nothing(shop):
    ask(shop, "CREATE TRIGGER stop AFTER UPDATE ON pages BEGIN SELECT raise(FAIL, 'no'); END")
    before = ask(shop, "SELECT * FROM sqlite_master")
    with pytest.raises(ConfigurationError):
        await shop.night()
    assert ask(shop, "SELECT * FROM sqlite_master") == before
    assert ask(shop, "PRAGMA user_version") == [(1,)]


async def test_a_history_of_format_1_with_the_tables_of_format_2_keeps_them(site, tmp_path):
    shop = Shop(site, tmp_path)
    await shop.night()
    pages = ask(shop, "SELECT * FROM pages")
    ask(shop, "PRAGMA user_version = 1")
    await shop.night(EXPECT_MIN_ITEMS=9)
    assert (shop.status, ask(shop, "SELECT * FROM pages")) == (3, pages)


def test_a_job_resumes_whole(site, tmp_path):
    """It has read both lists and the product d, and has a, c and e left."""
    unpack("history", tmp_path / "history")
    unpack("job", tmp_path / "job")
    unpack("changes", tmp_path / "job")
    for sku in "ace":
        site[f"/p/{sku}"] = f'<pre>{{"sku": "{sku}", "price": {1 + (sku == "a")}}}</pre>'
    cli.write(tmp_path / "shop.py", SPIDER)
    words = ["--since=history", "--key=sku", "-sJOBDIR=job", "-Olog.jsonl", f"-aorigin={ORIGIN}"]
    result = cli.run("runspider", "shop.py", *words, cwd=tmp_path, env={"http_proxy": site.origin})
    assert result.returncode == 0, result.stderr
    changes = sorted((item["sku"], item["_change"]) for item in read(tmp_path / "log.jsonl"))
    assert changes == [("a", "changed"), ("b", "gone"), ("e", "new")]
