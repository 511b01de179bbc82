import shutil
import subprocess

import pytest
from parsel import Selector

from tests.support import cli
from tests.support.site import Reply

SPIDER = """
    from dataclasses import dataclass
    import minicrawl

    class Note(minicrawl.Item):
        text = minicrawl.Field()
        unset = minicrawl.Field()

    @dataclass
    class Shelf:
        number: int

    class Shop(minicrawl.Spider):
        name = "shop"
        custom_settings = {{"CONCURRENT_REQUESTS": 1, "RETRY_TIMES": 0}}

        async def start(self):
            yield Note(text={markup!r} + "\\ud800\\x00 http://me:secret@a.test/")
            yield Shelf(0)
            yield {{{markup!r}: None}}
            for path in ("/gone", "/cut", "/broken", "/teas"):
                yield minicrawl.Request({origin!r} + path)

        def parse(self, response):
            for tea in response.css("p") or [response.meta["nothing"]]:
                yield {{"name": tea.css("i::text").get(), "price": tea.css("b::text").get()}}
"""


def hang_up(visit):
    raise ConnectionError


@pytest.fixture
def markup(site):
    return f"\"'></title></svg><img src={site.url('/spy')}><script>document.title='run'</script>"


@pytest.fixture
def crawl(site, tmp_path, markup):
    site["/teas"] = "<p><i>tea</i><b>5</b>" * 30 + "<p><i>tea</i>" * 20
    site["/broken"], site["/cut"] = Reply("<h1>no teas</h1>"), hang_up
    cli.write(tmp_path / "shop.py", SPIDER.format(origin=site.origin, markup=markup))
    return lambda *words: cli.run("runspider", "shop.py", *words, cwd=tmp_path)


def rows(page, title):
    found = page.xpath("//section[h2=$title]//tr[td]", title=title)
    return [[cell.xpath("string()").get() for cell in row.css("td")] for row in found]


@pytest.mark.parametrize("workers", [1, 2])
def test_what_it_says(crawl, site, tmp_path, workers):
    result = crawl("--report", "new/%(name)s.html", "--workers", workers)
    page = Selector((tmp_path / "new/shop.html").read_text("utf-8"))
    finding = "Items from parse: price stopped being filled after item 30 of 50."
    assert finding in result.stderr
    assert any(text.startswith(finding) for text in page.css(".finding::text").getall())
    fields = [row[:3] for row in rows(page, "Items from parse: fields")]
    assert fields == [["name", "50", "100%"], ["price", "30", "60%"]]
    assert [row[:2] for row in rows(page, "Note: fields")] == [["text", "1"], ["unset", "0"]]
    assert rows(page, "Shelf: samples") == [["number", "0"]]
    statuses = dict(row[:2] for row in rows(page, "Status codes"))
    assert statuses == {"200 OK": "2", "404 Not Found": "1", "no response": "1"}
    [[host, responses, errors, _, latency]] = rows(page, "Hosts")
    assert (host, responses, errors, latency[-1]) == ("127.0.0.1", "3", "2", "s")
    causes = rows(page, "Failures and drops")
    assert ["1", "exception", "KeyError in Shop.parse", site.url("/broken")] in causes
    assert ["1", "dropped", "HTTP status 404", site.url("/gone")] in causes
    assert [bool(figure.css("path.line")) for figure in page.css("figure")] == [True, True]


def test_responses_from_the_cache_count(crawl, site, tmp_path):
    for _ in range(2):
        crawl("--report", "r.html", "-s", "HTTPCACHE_ENABLED=1")
    assert site.targets.count("/teas") == 1
    assert rows(Selector((tmp_path / "r.html").read_text("utf-8")), "Hosts")[0][1] == "3"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_scraped_text_stays_text_and_nothing_loads(crawl, site, tmp_path, markup):
    crawl("--report", "r.html")
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}"]
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    command = ["chromium", *options, offline, "--dump-dom", (tmp_path / "r.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    page = Selector(dom)
    assert page.css("head title::text").get() == "shop: crawl report"
    assert not page.css("script, img, link, [src], [href]")
    assert rows(page, "Note: samples")[0][1] == f"{markup}\\ud800\\x00 http://me:***@a.test/"
    assert rows(page, "Items from start: fields")[0][0] == markup
    assert "/spy" not in site.targets


@pytest.mark.parametrize("path", [".", "shop.py/r.html", "items.json"])
def test_a_wrong_path_is_refused_before_the_crawl(crawl, site, path):
    result = crawl("--report", path, "-O", "items.json")
    assert result.returncode == 2
    assert "Give --report or REPORT_FILE another path" in result.stderr
    assert site.targets == []


def test_a_crawl_that_cannot_start_leaves_the_old_report(crawl, tmp_path):
    old = cli.write(tmp_path / "r.html", "old")
    assert crawl("--report", "r.html", "-O", "shop.py/items.json").returncode == 2
    assert old.read_text() == "old"


def test_a_crawl_of_nothing_has_a_report(tmp_path):
    cli.write(tmp_path / "s.py", "import minicrawl\nclass S(minicrawl.Spider):\n name = 's'")
    cli.run("runspider", "s.py", "--report", "r.html", cwd=tmp_path)
    assert Selector((tmp_path / "r.html").read_text("utf-8")).css("dd::text")[1].get() == "0"
