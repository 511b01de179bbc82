"""How each kind of spider, and each command, takes a list."""

import json
import subprocess
import sys

import pytest

from minicrawl import Request, Spider
from minicrawl.exceptions import CloseSpider, ConfigurationError
from minicrawl.linkextractors import LinkExtractor
from minicrawl.spiders import CrawlSpider, Rule, SitemapSpider
from tests.support import cli
from tests.support.crawling import crawl


@pytest.fixture
def listed(site, tmp_path):
    """Crawls from a list, and gives the sorted (callback, target, sku) of each item."""

    async def run(spidercls, paths=("/a", "/b")):
        for path in paths:
            site.pages.setdefault(path, '<a href="/next">')
        rows = [f"{site.url(path)},{number}" for number, path in enumerate(paths)]
        (tmp_path / "list.csv").write_text("\n".join(["url,sku", *rows]))
        done = await crawl(spidercls, {"URLS_FILE": tmp_path / "list.csv"}, origin=site.origin)
        assert not done.crawler.failed
        return sorted(item["seen"] for item in done.items)

    return run


class Base(Spider):
    name = "listed"
    start_urls = ["data:,replaced"]

    def parse(self, response, by="parse"):
        yield {"seen": (by, response.url.removeprefix(self.origin), response.meta.get("sku"))}

    def own(self, response):
        return self.parse(response, "own")


class Looping(Base):
    async def start(self):
        for url in self.start_urls:
            yield Request(url, self.own)


class Eager(Base):
    def start_requests(self):
        assert len(self.start_urls) == 2
        return [Request(url, self.own) for url in sorted(self.start_urls, reverse=True)]


class Inheriting(Base):
    def start_requests(self):
        for request in super().start_requests():
            yield request.replace(callback=self.own)


class Later(Base):
    def start_requests(self):
        yield Request("data:,", self.signed_in)

    def signed_in(self, response):
        return (Request(url, self.own) for url in self.start_urls)


@pytest.mark.parametrize("spidercls", [Looping, Eager, Inheriting, Later])
async def test_a_spider_that_reads_start_urls_keeps_its_ways(listed, spidercls):
    assert await listed(spidercls) == [("own", "/a", "0"), ("own", "/b", "1")]


async def test_requests_that_are_derived_from_a_row_get_its_columns(listed):
    class Deriving(Base):
        def start_requests(self):
            for url in self.start_urls:
                if not url.endswith("b"):
                    yield Request(f"{url}?1")
                    yield Request(f"{url}?2")

    seen = [each[1:] for each in await listed(Deriving, ["/a", "/b", "/c"])]
    assert seen == [("/a?1", "0"), ("/a?2", "0"), ("/c?1", "2"), ("/c?2", "2")]


async def test_a_row_is_never_guessed(listed, caplog):
    class Shuffling(Base):
        def start_requests(self):
            return [Request(f"{url}?1") for url in self.start_urls]

    assert [each[2] for each in await listed(Shuffling)] == [None, None]
    assert "Cannot tell which row" in caplog.text


async def test_a_start_with_addresses_of_its_own_is_replaced(listed):
    class Fixed(Base):
        def start_requests(self):
            yield Request("data:,replaced")

    seen = await listed(Fixed, ["/a", "/a"])
    assert seen == [("parse", "/a", "0"), ("parse", "/a", "1")]


async def test_rules_apply_to_the_listed_pages(listed, site):
    class Ruled(CrawlSpider, Base):
        rules = [Rule(LinkExtractor(), "own")]
        parse_start_url = Base.parse

    site["/next"] = "next"
    assert await listed(Ruled, ["/a"]) == [("own", "/next", None), ("parse", "/a", "0")]


async def test_a_sitemap_spider_takes_sitemaps_and_pages(listed, site):
    class Mapped(SitemapSpider, Base):
        sitemap_urls = ["data:,replaced"]
        sitemap_rules = [("", "own")]

    site["/b"] = "b"
    site["/map.xml"] = f"<urlset><url><loc>{site.url('/b')}</loc></url></urlset>"
    assert await listed(Mapped, ["/a", "/map.xml"]) == [("own", "/a", "0"), ("own", "/b", None)]


async def test_a_list_that_is_saved_anew_during_the_crawl_loses_no_row(tmp_path):
    class Overwriting(Base):
        def start_requests(self):
            (tmp_path / "list.csv").write_text("")
            return [Request("data:,", meta={"sku": len(self.start_urls)})]

    (tmp_path / "list.csv").write_text("http://shop.test/a\nhttp://shop.test/b\n")
    done = await crawl(Overwriting, {"URLS_FILE": tmp_path / "list.csv"}, origin="")
    assert done.items == [{"seen": ("parse", "data:,", 2)}]


@pytest.mark.parametrize("is_on_redis", [False, True])
async def test_a_job_needs_its_list_again(site, tmp_path, caplog, request, is_on_redis):
    class Stopping(Base):
        def parse(self, response):
            yield from super().parse(response)
            raise CloseSpider("shutdown")

    job = {"JOBDIR": tmp_path / "job"}
    if is_on_redis:
        job = {"JOB_STORE_URL": request.getfixturevalue("redis_server").url}
    site["/"] = "tea"
    path = tmp_path / "list.txt"
    path.write_text("".join(f"{site.url(f'/?{n}')}\n" for n in range(6)))
    listed = {**job, "URLS_FILE": path, "CONCURRENT_REQUESTS": 1}
    await crawl(Stopping, listed, origin=site.origin)
    with pytest.raises(ConfigurationError, match="began with --urls, and this run has none"):
        await crawl(Base, job, origin=site.origin)
    path.write_text(f"{site.url('/?6')}\n{path.read_text()}")
    await crawl(Base, listed, origin=site.origin)
    assert "other values: --urls differs" in caplog.text
    assert set(site.targets) >= {f"/?{n}" for n in range(6 if is_on_redis else 7)}


async def test_each_list_has_a_last_good_run_of_its_own(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site["/"] = "tea"
    for name, rows, is_bad in [("long", 4, False), ("short", 1, False), ("long", 1, True)]:
        (tmp_path / name).write_text(f"{site.url()}\n" * rows)
        done = await crawl(Base, {"URLS_FILE": name, "EXPECT_MAX_SHRINK": 0.1}, origin="")
        assert bool(done.crawler.failures.exit_status) == is_bad


def test_standard_input_in_a_project_with_workers(site, launcher, tmp_path):
    site["/"] = "tea"
    assert launcher.run("startproject", "shop", ".", cwd=tmp_path).returncode == 0
    source = """
        import minicrawl

        class Teas(minicrawl.Spider):
            name = "teas"

            def parse(self, response):
                yield {"sku": response.meta["sku"]}
    """
    cli.write(tmp_path / "shop/spiders/teas.py", source)
    result = subprocess.run(
        [sys.executable, "-m", "minicrawl", "crawl", "teas", "--urls", "-", "--workers=2", "-o-"],
        input=f"sku\turl\r\n007\t{site.url()}\r\n".encode("utf-16"),
        cwd=tmp_path,
        capture_output=True,
        timeout=50,
    )
    assert (result.returncode, result.stdout) == (0, b'{"sku": "007"}\n'), result.stderr


@pytest.fixture
def sites(site, launcher, tmp_path):
    for name in ("a", "b", "c"):
        site[f"/{name}/"] = f'<title>{name}</title><a href="1">{name}</a><a href="/c/">c</a>'
        site[f"/{name}/1"] = f"<title>{name}1</title>"
        site[f"/{name}/2"] = f"<title>{name}2</title>"
    entries = "".join(f"<url><loc>{site.url(f'/{name}/2')}</loc></url>" for name in "abc")
    site["/sitemap.xml"] = f"<urlset>{entries}</urlset>"
    rows = [f"{site.url('/a/')},Ann,x", f"{site.url('/b/')},Bo,y", "ftp://127.0.0.1/,Cy,z"]
    (tmp_path / "list.csv").write_text("\n".join(["url,owner,title", *rows]))

    def run(*words):
        result = launcher.run("site", "--urls", "list.csv", *words, cwd=tmp_path)
        result.items = [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run


@pytest.mark.parametrize("words", [[], ["--workers=2", "-sJOBDIR=job"]])
def test_site_reads_the_pages_under_each_address(sites, words):
    result = sites(*words)
    assert result.returncode == 0, result.stderr
    found = {item["title"]: item["owner"] + item["column title"] for item in result.items}
    assert found == dict.fromkeys(["a", "a1", "a2"], "Annx") | dict.fromkeys(
        ["b", "b1", "b2"], "Boy"
    )
    assert len(result.items) == 6
    assert "site reads http: and https: URLs" in result.stderr


def test_site_reads_only_what_is_listed(sites, site):
    assert sorted(item["title"] for item in sites("--listed-only").items) == ["a", "b"]
    assert sorted(site.targets) == ["/a/", "/b/", "/robots.txt"]
    assert "not both" in sites(site.url()).stderr
