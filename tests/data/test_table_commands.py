"""Tables from the command line: addresses, refusals at the start, and passwords."""

import json
import sys
from pathlib import Path

import pytest

from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.feedexport import FileFeedStorage
from tests.support import cli
from tests.support.feeds import read
from tests.support.postgresql import PASSWORD
from tests.support.tables import Database, load

SPIDER = """
    import minicrawl

    class Teas(minicrawl.Spider):
        name = "teas"

        async def start(self):
            yield {"sku": "a", "price": 1}
            yield {"sku": "b", "price": 2}
"""
TYPED = """
    from datetime import UTC, date, datetime, time
    from decimal import Decimal

    import minicrawl

    class Typed(minicrawl.Spider):
        name = "typed"

        async def start(self):
            times = {"day": date(2024, 5, 1), "seen": datetime.now(UTC), "opens": time(9)}
            yield {"sku": "a", "price": Decimal("1.10"), **times, "label": "2024-05-01"}
"""
KILLED = """
    import os
    import signal

    import minicrawl

    class Killed(minicrawl.Spider):
        name = "killed"

        async def start(self):
            yield {"sku": "a"}
            os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def run(launcher, tmp_path):
    cli.write(tmp_path / "teas.py", SPIDER)
    return lambda *words: launcher.run("runspider", "teas.py", *words, cwd=tmp_path)


def test_a_path_is_taken_from_the_current_folder(run, tmp_path):
    for flag in ("-o", "-o", "-O", "-o"):
        result = run(flag, "sqlite:///new folder/a%23b.db?table=teas")
    assert "2 items in sqlite:///new folder/a%23b.db?table=teas" in result.stderr
    assert Database(f"sqlite:///{tmp_path}/new folder/a#b.db").column("sku", "teas") == list("aabb")


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("sqlite:///shop.db", "Add ?table=NAME"),
        ("sqlite://shop.db?table=a", "such as sqlite:///shop.db?table=products"),
        ("sqlite:///:memory:?table=a", "names no file"),
        ("sqlite:///shop.db?table=a&keys=sku", "unknown parameter 'keys'"),
        ("sqlite:///shop.db?table=a&key=", "has an empty key"),
        ("sqlite:///shop.db?table=a&key=x&key=y", "write key=shop,sku"),
        ("sqlite:///shop.db?table=minicrawl_receipts", "keeps receipts"),
        ("sqlite:///shop.db?table=sqlite_a", "reserved"),
        ("sqlite:///notes.txt?table=a", "file is not a database"),
        ("sqlite:///notes.txt/shop.db?table=a", "not a file that can be written to"),
        ("sqlite:///.?table=a", "not a file that can be written to"),
        ("postgresql://127.0.0.1/shop?table=a&keys=sku", 'invalid connection option "keys"'),
        (f"postgresql://127.0.0.1/shop?table={'é' * 32}", "has 1 to 63 bytes"),
        ("postgresql:/ann:secret@127.0.0.1/shop?table=a", "ann:***@127.0.0.1/shop?table=a needs"),
    ],
)
async def test_an_address_that_cannot_work(address, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("Buy tea.\n" * 100)
    with pytest.raises(ConfigurationError) as refusal:
        await load(address, [{"sku": "a"}])
    assert advice in str(refusal.value)
    assert Path("notes.txt").read_text() == "Buy tea.\n" * 100


async def test_a_folder_that_takes_no_journal_is_refused_at_the_start(sqlite, tmp_path):
    sqlite.run("CREATE TABLE items (n integer)", "PRAGMA user_version = 7")
    await load(sqlite.feed(), [{"n": 1}])
    assert sqlite.run("PRAGMA user_version") == [{"user_version": 7}]
    (tmp_path / "shop.db-journal").symlink_to("missing/journal")  # That stops root too.
    with pytest.raises(ConfigurationError, match="to the file and to its folder"):
        await load(sqlite.feed(), [{"n": 2}], overwrite=True)


@pytest.mark.parametrize("options", [{"format": "csv"}, {"batch_item_count": 5}, {"indent": 2}])
async def test_an_option_for_files_is_refused(sqlite, options):
    with pytest.raises(ConfigurationError, match="Leave that option out"):
        await load(sqlite.feed(), [], **options)


@pytest.mark.parametrize("name", ["key", "table"])
async def test_a_part_of_the_address_is_refused_as_an_option(sqlite, name):
    with pytest.raises(ConfigurationError, match=f"takes {name} in its address"):
        await load(sqlite.feed(), [], **{name: "sku"})


async def test_two_feeds_cannot_share_a_table(database):
    async def write(*addresses):
        feeds = {address: {"overwrite": True} for address in addresses}
        await load(None, [{"sku": len(addresses)}], {"FEEDS": feeds})

    await write(database.feed(), database.feed("others"))
    again = database.feed(key="sku").replace("/shop.db?table=items", "/./shop.db?table=Items")
    with pytest.raises(ConfigurationError, match="is the same table as"):
        await write(database.feed(), database.feed("others"), again)
    assert database.rows() == database.rows("others") == [{"sku": 2}]


async def test_the_settings_for_files_pass_a_table_by(sqlite):
    settings = {"FEED_EXPORT_BATCH_ITEM_COUNT": 1, "FEED_EXPORT_ENCODING": "utf-16"}
    await load(sqlite.feed(), [{"a": "é"}] * 2, settings)
    assert sqlite.column("a") == ["é", "é"]


async def test_a_projects_own_storage_keeps_its_scheme(tmp_path):
    class Own(FileFeedStorage):
        def __init__(self, uri):
            super().__init__(tmp_path / "own")

    await load("sqlite:///a", [{"a": 1}], {"FEED_STORAGES": {"sqlite": Own}}, format="jsonl")
    assert (tmp_path / "own").read_text() == '{"a": 1}\n'


async def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "minicrawl.extensions.tables.postgresql", raising=False)
    with pytest.raises(ConfigurationError, match=r"pip install 'minicrawl\[postgresql\]'"):
        await load("postgresql://127.0.0.1/shop?table=a", [])


@pytest.mark.parametrize("is_parameter", [False, True])
def test_the_password_is_in_no_log_and_no_file(run, postgres, tmp_path, is_parameter):
    address = postgres.feed()
    if is_parameter:
        address = address.replace(f":{PASSWORD}", "") + f"&password={PASSWORD}"
    outputs = ["-sJOBDIR=job", "--summary=summary.json", "--report=report.html", "--record=record"]
    result = run("-o", address, "-LDEBUG", *outputs)
    assert postgres.column("sku") == ["a", "b"], result.stderr
    assert PASSWORD not in result.stdout + result.stderr
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in files if PASSWORD.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    "login",
    ["ann:secret@", "ann:secret/secret?a=secret@", "ann:secret secret#secret?secret@secret@"],
)
def test_a_wrong_password_is_refused_and_not_shown(run, postgres, login):
    result = run("-o", postgres.feed().replace(f"ann:{PASSWORD}@", login))
    assert result.returncode == 2
    assert "password authentication failed" in result.stderr
    assert "secret" not in result.stderr
    assert "Traceback" not in result.stderr


def test_checks_and_a_key_are_refused_on_redis(run, sqlite, redis_server):
    options = [f"-sJOB_STORE_URL={redis_server.url}", "-sEXPECT_MIN_ITEMS=1"]
    result = run("-o", sqlite.feed(key="sku"), *options)
    assert result.returncode == 2
    assert "cannot wait for the verdict" in result.stderr


def test_an_export_that_may_lack_items_replaces_nothing(
    run, launcher, sqlite, redis_server, tmp_path
):
    run(f"-sJOB_STORE_URL={redis_server.url}", "-sJOB_KEEP_ITEMS=1", "-sEXPECT_MIN_ITEMS=3")
    sqlite.run("CREATE TABLE items (sku text)", "INSERT INTO items VALUES ('old')")
    [job] = redis_server.client.keys("*:job")

    def check(status, words):
        export = ["job", redis_server.url, "--export", sqlite.feed(), f"-sFEED_TEMPDIR={tmp_path}"]
        result = launcher.run(*export, cwd=tmp_path)
        assert (result.returncode, words in result.stderr) == (status, True), result.stderr
        assert sqlite.rows() == [{"sku": "old"}]

    check(1, "the job was a bad run")
    redis_server.client.hdel(job, "bad verdict")
    redis_server.client.hset(job, "lost", "seen")
    check(1, "may lack items")
    redis_server.client.hdel(job, "finished")
    check(2, "has not finished")
    result = launcher.run("job", redis_server.url, "--export", "part.jsonl", cwd=tmp_path)
    assert "The job has not finished, so these are its items so far" in result.stderr


@pytest.mark.parametrize("options", [["-o"], ["-sJOBDIR=job", "-o"], ["-sJOBDIR=job", "-O"]])
def test_a_refused_row_is_among_the_rejects(run, sqlite, tmp_path, options):
    sqlite.run("CREATE TABLE items (sku text, price integer CHECK (price < 2))")
    result = run("--rejects=rejects.jsonl", *options, sqlite.feed())
    assert result.returncode == 1
    assert sqlite.column("sku") == ["a"]
    [reject] = read(tmp_path / "rejects.jsonl")
    assert reject["item"] == {"sku": "b", "price": 2}
    assert "CHECK constraint failed" in reject["reason"]


def test_an_export_has_the_types_that_the_spider_gave(launcher, postgres, redis_server, tmp_path):
    cli.write(tmp_path / "typed.py", TYPED)
    job = [f"-sJOB_STORE_URL={redis_server.url}", "-sJOB_KEEP_ITEMS=1"]
    launcher.run("runspider", "typed.py", *job, "-o", postgres.feed(key="sku"), cwd=tmp_path)
    launcher.run("job", redis_server.url, "--export", postgres.feed("exported"), cwd=tmp_path)
    assert postgres.rows("exported") == postgres.rows()
    assert list(postgres.types("exported").values()) == [
        *("text", "numeric", "date", "timestamp with time zone", "text", "text")
    ]


def test_the_next_crawl_clears_away_the_rows_of_a_killed_one(run, launcher, sqlite, tmp_path):
    cli.write(tmp_path / "killed.py", KILLED)
    options = ["-O", sqlite.feed(), f"-sFEED_TEMPDIR={tmp_path}"]
    run(*options, "-sEXPECT_MIN_ITEMS=3")
    launcher.run("runspider", "killed.py", *options, cwd=tmp_path)
    assert len(list(tmp_path.glob("table-*"))) == 2
    run(*options)
    [folder] = tmp_path.glob("table-*")
    assert [path.name for path in folder.iterdir()] == ["rows.rejected.jsonl"]


def test_the_name_of_a_database_alone_gets_an_example(run):
    assert "'sqlite:///shop.db?table=products'" in run("-o", "teas.db").stderr


def test_the_doctor_reads_the_address_and_opens_nothing(launcher, tmp_path):
    launcher.run("startproject", "shop", ".", cwd=tmp_path)
    cli.write(tmp_path / "shop" / "spiders" / "teas.py", SPIDER)
    feeds = {"sqlite:///shop.db?table=teas": {}, "sqlite:///other.db": {}}
    result = cli.run("doctor", f"-sFEEDS={json.dumps(feeds)}", cwd=tmp_path)
    report = result.stdout + result.stderr
    assert "table=teas was not opened" in report
    assert "other.db names no table" in report
    assert list(tmp_path.glob("*.db")) == []
