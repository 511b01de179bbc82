"""The manual's steps and example files, run as a reader would."""

import json
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from minicrawl import signals
from tests.support import cli

DOCS = Path(__file__).parent.parent / "docs"
SHOP = "http://127.0.0.1:8750/"


@pytest.fixture(scope="module")
def shop_url():
    with cli.start("demo", "--serve", "--port", 0, cwd=DOCS) as server:
        try:
            yield re.search(r"http://\S+/", server.stdout.readline())[0]
        finally:
            server.kill()


@pytest.fixture
def examples(shop_url, tmp_path):
    """A folder with the example files, which crawl this test's shop."""
    for path in DOCS.glob("examples/*.py"):
        cli.write(tmp_path / path.name, path.read_text("utf-8").replace(SHOP, shop_url))
    return tmp_path


def run_spider(folder, *words):
    """The items and the log of a crawl that must go well."""
    result = cli.run("runspider", *words, "-O", "teas.json", cwd=folder)
    assert result.returncode == 0, result.stderr
    return json.loads((folder / "teas.json").read_bytes()), result.stderr


def names(items):
    return sorted(item["name"] for item in items)


@pytest.mark.fresh_python
def test_the_spider_in_the_readme(shop_url, tmp_path):
    readme = (DOCS.parent / "README.md").read_text("utf-8")
    [source] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    cli.write(tmp_path / "teas.py", source.replace(SHOP, shop_url))
    items, _ = run_spider(tmp_path, "teas.py")
    assert len(items) == 9
    assert {"name": "Sencha", "price": "€8.00"} in items


def test_the_links_in_the_readme_lead_to_files():
    readme = (DOCS.parent / "README.md").read_text("utf-8")
    pages = re.findall(r"\]\(docs/([^)#]+)", readme)
    assert pages
    assert [page for page in pages if not (DOCS / page).exists()] == []


def test_every_signal_has_a_row():
    rows = re.findall(r"^\| `(\w+)` \|", (DOCS / "signals.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(rows) == sorted(signals.__all__)


def test_the_spider_with_an_argument_and_an_errback(examples, shop_url):
    items, log = run_spider(examples, "by_origin.py", "-a", "origin=Japan")
    assert {item["name"]: item["page"] for item in items} == {"Gyokuro": 2, "Sencha": 3}
    assert f"No luck with {shop_url}page/4" in log
    assert "teas from Japan is finished" in log


def test_the_async_spider(examples):
    assert run_spider(examples, "awaiting.py")[0] == [{"prices": ["€8.00", "$8.80"]}]


def test_the_script_with_two_crawls(examples):
    subprocess.run([sys.executable, "two_crawls.py"], cwd=examples, check=True, timeout=50)
    found = {path.stem: names(json.loads(path.read_bytes())) for path in examples.glob("*.json")}
    assert found == {"China": ["Bìluóchūn", "Keemun"], "Kenya": ["Milima"]}


def test_the_scheduler(examples):
    items, _ = run_spider(examples, "own_scheduler.py")
    assert [item["title"] for item in items] == ["Teas, page 1", "Assam", "Ceylon", "Bìluóchūn"]


def test_the_downloader_middleware(examples):
    items, _ = run_spider(examples, "downloader_middleware.py")
    assert items == [{"name": "Ceylon", "price": "$5.50"}]


def test_the_spider_middleware(examples):
    items, _ = run_spider(examples, "spider_middleware.py")
    items.remove({"error": "KeyError('Sri Lanka')"})
    assert names(items) == ["Assam", "Bìluóchūn"]


def test_the_pipelines(examples):
    items, _ = run_spider(examples, "store_in_sqlite.py")
    with closing(sqlite3.connect(examples / "teas.sqlite")) as database:
        stored = [name for (name,) in database.execute("SELECT name FROM teas ORDER BY name")]
    assert stored == names(items) == ["Darjeeling", "Dong Ding"]


def test_the_pipelines_with_checkpoints(examples, shop_url):
    spider = f"""
        import minicrawl
        from checkpoints import Batches, Unique

        class Prices(minicrawl.Spider):
            name = "prices"
            start_urls = ["{shop_url}"]
            custom_settings = {{"ITEM_PIPELINES": {{Unique: 1, Batches: 2}}, "JOBDIR": "job"}}

            def parse(self, response):
                for url in ("/assam", "/sencha", "/assam", "/oolong"):
                    yield {{"url": url, "price": len(url)}}
    """
    cli.write(examples / "prices.py", spider)
    run_spider(examples, "prices.py", "-s", "CLOSESPIDER_ITEMCOUNT=1")
    items, _ = run_spider(examples, "prices.py")
    assert [item["url"] for item in items] == ["/assam", "/sencha", "/oolong"]
    with closing(sqlite3.connect(examples / "products.db")) as database:
        assert database.execute("SELECT count(*) FROM product").fetchone() == (3,)


def test_the_idempotent_pipeline(examples, shop_url):
    spider = f"""
        import minicrawl
        from idempotent import ProductTable

        class Prices(minicrawl.Spider):
            name = "prices"
            start_urls = ["{shop_url}"]
            custom_settings = {{"ITEM_PIPELINES": {{ProductTable: 300}}}}

            def parse(self, response):
                yield {{"url": "/assam", "price": self.price}}
    """
    cli.write(examples / "prices.py", spider)
    for price in "78":
        run_spider(examples, "prices.py", "-a", f"price={price}")
    with closing(sqlite3.connect(examples / "products.db")) as database:
        assert database.execute("SELECT * FROM product").fetchall() == [("/assam", "8")]


def test_the_extension(examples):
    _, log = run_spider(examples, "extension.py")
    assert re.findall(r"origin/(\w+)\W+(\d)", log) == [("India", "2"), ("Japan", "1")]


@pytest.mark.fresh_python
def test_the_tutorial(shop_url, tmp_path):
    text = (DOCS / "tutorial.md").read_text("utf-8").replace(SHOP, shop_url)
    serve, *blocks = re.findall(r"^```(\S+) ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert serve[2] == "minicrawl demo --serve\n"
    folder, counts = tmp_path, []
    for kind, argument, body in blocks:
        if kind == "bash":
            for program, *words in map(shlex.split, body.splitlines()):
                if program == "cd":
                    folder /= words[0]
                else:
                    result = cli.run(*words, "-s", "DOWNLOAD_DELAY=0", cwd=folder)
                    assert result.returncode == 0, result.stderr
        elif kind == "json":
            items = json.loads((folder / "teas.json").read_bytes())
            assert json.loads(body) in items
            counts.append(len(items))
        elif kind == "{literalinclude}":
            source = (DOCS / argument).read_text("utf-8").replace(SHOP, shop_url)
            cli.write(folder / body.split()[-1], source)
        else:
            caption, _, addition = body.partition("\n")
            with (folder / caption.split()[-1]).open("a") as file:
                file.write(addition)
    assert counts == [1, 9, 8]
    assert "Gyokuro is sold out" in result.stderr
    assert cli.run(*words, "-s", "DOWNLOAD_DELAY=0", cwd=folder).returncode == 0
    changes = map(json.loads, (folder / "changes.jsonl").read_bytes().splitlines())
    assert [each["_change"] for each in changes] == ["new"] * 8
    with closing(sqlite3.connect(folder / "teas.db")) as database:
        assert database.execute("SELECT count(price) FROM teas").fetchone() == (8,)


def test_the_example_command(site, tmp_path):
    cli.write(tmp_path / "minicrawl.cfg", "[settings]\ndefault = config")
    cli.write(tmp_path / "config.py", "COMMANDS_MODULE = 'tools'\nSPIDER_MODULES = ['herd']")
    cli.write(tmp_path / "tools/crawlall.py", (DOCS / "examples/crawlall.py").read_text())
    for name in "ab":
        site[f"/{name}"] = "page"
        spider = f"""
            import minicrawl

            class Spider(minicrawl.Spider):
                name = "{name}"
                start_urls = ["{site.url(f"/{name}")}"]

                def parse(self, response):
                    pass
        """
        cli.write(tmp_path / f"herd/{name}.py", spider)
    assert cli.run("crawlall", cwd=tmp_path).returncode == 0
    assert sorted(site.targets) == ["/a", "/b"]


def test_the_contracts(examples):
    cli.write(examples / "minicrawl.cfg", "[settings]\ndefault = config")
    settings = "SPIDER_MODULES = ['contracts']\nSPIDER_CONTRACTS = {'contracts.Priced': 10}"
    cli.write(examples / "config.py", settings)
    result = cli.run("check", cwd=examples)
    assert (result.returncode, "Ran 5 contracts" in result.stderr) == (0, True), result.stderr
