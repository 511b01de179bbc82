import asyncio
import os
import socket

import pytest
import pytest_twisted
from twisted.internet.task import deferLater

from minicrawl import CrawlFailed, FormRequest, Request, Spider
from minicrawl._async.reactor import get_reactor
from minicrawl._demo.shop import Shop
from minicrawl._demo.spider import TeaSpider
from minicrawl.exceptions import DownloadFailedError
from minicrawl.spiders import SitemapSpider
from minicrawl.testing import Page, run_spider


class Links(Spider):
    name = "links"
    start_urls = ["https://a.test/"]

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")


def links(*targets):
    return "".join(f"<a href='{target}'>link</a>" for target in targets)


def found(result):
    return sorted(item["url"] for item in result.items)


def test_a_resource_with_middlewares_and_pipelines_and_no_connection(monkeypatch):
    for name in ("connect", "connect_ex", "bind"):
        monkeypatch.setattr(socket.socket, name, lambda *args: pytest.fail("a socket was used"))
    result = run_spider(TeaSpider, Shop(), start_urls=["http://shop.test/"])
    assert len(result.items) == 8
    assert {"name": "Sencha", "origin": "Japan", "price": 8.8}.items() <= next(
        item for item in result.items if item["name"] == "Sencha"
    ).items()
    assert [item["name"] for item in result.dropped] == ["Gyokuro"]
    assert result.stats["retry/count"] == 1
    assert result.requests[1].headers["Cookie"] == b"visitor=1"


def test_how_pages_are_looked_up(tmp_path):
    (tmp_path / "saved.html").write_text(links("/from-file"))
    site = {
        "/": links("/é?b=2&a=1", "http://b_c.test/", "/moved", "/?page=2", "/missing"),
        "/é?a=1&b=2": tmp_path / "saved.html",
        "http://b_c.test": links("/only-here"),
        "http://b_c.test/only-here": "",
        "/moved": Page(status=301, headers={"Location": "/here"}),
        "/here": lambda request: request.method,
        "/from-file": "",
    }
    result = run_spider(Links, site)
    assert found(result) == [
        *("http://b_c.test/", "http://b_c.test/only-here", "https://a.test/"),
        *("https://a.test/%C3%A9?b=2&a=1", "https://a.test/from-file", "https://a.test/here"),
    ]
    assert result.stats["downloader/response_status_count/404"] == 2


def test_delays_pass_on_the_fake_clock():
    site = {"/": links(1, 2, 3), "/1": "", "/2": "", "/3": ""}
    assert run_spider(Links, site, settings={"DOWNLOAD_DELAY": 600}).seconds == 1800
    assert run_spider(Links, {"/": Page(delay=90)}).seconds == 90


def test_timeouts_errors_and_retry_after():
    answers = iter(
        [Page(delay=999), DownloadFailedError("reset"), Page("", 503, {"Retry-After": 40})]
    )
    site = {"/": lambda request: next(answers, "at last")}
    result = run_spider(Links, site, settings={"RETRY_TIMES": 3, "DOWNLOAD_TIMEOUT": 30})
    assert (len(result.requests), len(result.items)) == (4, 1)
    assert 70 <= result.seconds < 72


def test_a_form_and_json():
    class Login(Spider):
        name = "login"

        def start_requests(self):
            yield FormRequest("https://a.test/in", formdata={"user": "é" * 100_000})

        def parse(self, response):
            return response.json()

    result = run_spider(Login, lambda request: {"length": len(request.body)})
    assert result.items == [{"length": 600_005}]


def test_asyncio_and_threads_take_no_fake_time():
    class Waiting(SitemapSpider):
        name = "waiting"
        sitemap_urls = ["https://a.test/sitemap.xml"]

        async def parse(self, response):
            await asyncio.sleep(0.002)
            await deferLater(self.crawler.clock, 3)
            yield {"url": response.url}

    sitemap = "<?xml version='1.0'?><urlset><url><loc>https://a.test/1</loc></url></urlset>"
    result = run_spider(Waiting, {"/sitemap.xml": sitemap, "/1": ""})
    assert (found(result), result.seconds) == (["https://a.test/1"], 3)


def test_an_exception_in_the_spider_is_the_cause_of_the_failure():
    class Broken(Links):
        def parse(self, response):
            return {}["price"]

    with pytest.raises(CrawlFailed, match=r"KeyError in Broken\.parse") as caught:
        run_spider(Broken, {"/": ""})
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_mistake_in_the_site_fails_the_test():
    with pytest.raises(FileNotFoundError):
        run_spider(Links, {"/": links(1), "/1": lambda request: os.stat("/no/such")})  # noqa: PTH116
    with pytest.raises(ValueError, match="starts with /"):
        run_spider(Links, {"index.html": ""})
    with pytest.raises(TypeError, match="replay"):
        run_spider(Links, "recording.jsonl")


def test_a_spider_cannot_reach_the_network_or_its_real_feeds(tmp_path, site):
    class Real(Links):
        custom_settings = {
            "FEEDS": {tmp_path / "items.json": {"format": "json"}},
            "JOBDIR": tmp_path / "job",
            "HTTPCACHE_ENABLED": True,
            "HTTPCACHE_DIR": tmp_path / "cache",
            "WORKERS": 2,
            "DOWNLOAD_HANDLERS": {"http": "no.such.Handler"},
        }

        def start_requests(self):
            yield Request(site.url("/"), meta={"proxy": site.origin})

    assert found(run_spider(Real, {"/": ""})) == [site.url("/")]
    assert (site.visits, list(tmp_path.iterdir())) == ([], [])


@pytest_twisted.ensureDeferred
async def test_the_reactor_around_the_test_is_left_as_it_was():
    waiting = deferLater(get_reactor(), 0.001, lambda: "fired")
    run_spider(Links, {"/": ""})
    descriptors = len(os.listdir("/dev/fd"))  # noqa: PTH208
    run_spider(Links, {"/": ""})
    assert len(os.listdir("/dev/fd")) <= descriptors  # noqa: PTH208
    assert await waiting == "fired"
