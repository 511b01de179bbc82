"""Crawlers, and the runners and processes that scripts use."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request, Spider, signals
from minicrawl.crawler import Crawler, CrawlerRunner
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import Settings
from tests.support.crawling import Crawl, crawl, spider
from tests.support.simulation import Simulation
from tests.support.site import Reply


def one_page(url="http://a.test/", **members):
    return spider(start_urls=[url], parse=lambda self, response: {"ok": True}, **members)


def test_a_spiders_settings_are_above_the_projects_and_below_the_command_lines():
    settings = Settings({"A": "project", "B": "project"})
    settings.set("C", "cmdline", "cmdline")
    crawler = Crawler(spider(custom_settings={"B": "spider", "C": "spider"}), settings)
    assert [crawler.settings[name] for name in "ABC"] == ["project", "spider", "cmdline"]
    assert settings["B"] == "project"


def test_a_spider_may_change_settings_until_the_crawl_starts():
    def from_crawler(cls, crawler):
        crawler.settings.set("DOWNLOAD_DELAY", 5, "spider")
        return Spider.from_crawler.__func__(cls, crawler, start_urls=["http://a.test/"] * 2)

    slow = one_page(from_crawler=classmethod(from_crawler))
    run = Simulation(slow, {"RANDOMIZE_DOWNLOAD_DELAY": False}).run()
    assert run.times() == [0, 5]
    with pytest.raises(TypeError):
        run.crawler.settings.set("DOWNLOAD_DELAY", 0, "cmdline")


def test_a_spider_instance_is_refused():
    with pytest.raises(ConfigurationError, match="needs a subclass of Spider"):
        Crawler(spider()())


@ensureDeferred
async def test_a_crawler_runs_once():
    run = await crawl(spider())
    with pytest.raises(RuntimeError, match="Make a new one"):
        await run.crawler.crawl()


def test_components_are_found_by_their_class():
    lookups = {
        "EXTENSIONS": Crawler.get_extension,
        "DOWNLOADER_MIDDLEWARES": Crawler.get_downloader_middleware,
        "SPIDER_MIDDLEWARES": Crawler.get_spider_middleware,
        "ITEM_PIPELINES": Crawler.get_item_pipeline,
    }
    classes = {name: type(name, (), {"open_spider": lambda self: None}) for name in lookups}
    crawler = Simulation(spider(), {name: {classes[name]: 1} for name in lookups}).run().crawler
    for name, lookup in lookups.items():
        assert [each for each, cls in classes.items() if lookup(crawler, cls)] == [name]


def test_the_signals_of_a_crawl_come_in_order():
    expected = """spider_opened engine_started request_scheduled request_reached_downloader
        response_downloaded request_left_downloader response_received item_scraped spider_idle
        spider_closed engine_stopped""".split()  # noqa: SIM905
    run, sent = Simulation(one_page()), []
    for name in expected:
        run.crawler.signals.connect(lambda name=name: sent.append(name), getattr(signals, name))
    run.run()
    assert sent == expected


@ensureDeferred
async def test_sys_exit_in_closed_fails_the_crawl_and_keeps_the_feed(site, tmp_path):
    site["/"], feed = "page", tmp_path / "items.json"
    leaving = one_page(site.url(), closed=lambda self, reason: sys.exit(1))
    run = await crawl(leaving, {"FEEDS": {feed: {"format": "json"}}})
    assert run.crawler.failed
    assert json.loads(feed.read_bytes()) == [{"ok": True}]


@ensureDeferred
async def test_crawlers_in_one_process_share_no_cookies_settings_or_duplicates(site):
    site["/in"] = lambda visit: Reply(headers={"Set-Cookie": f"{visit.headers['User-Agent']}=1"})
    site["/who"] = lambda visit: visit.headers["Cookie"]

    def parse(self, response):
        yield Request(site.url("/who"), lambda page: {"cookie": page.text})

    visitor, runner = spider(start_urls=[site.url("/in")], parse=parse), CrawlerRunner()
    runs = [Crawl(Crawler(visitor, {"USER_AGENT": f"n{n}"})) for n in range(20)]
    for run in runs:
        runner.crawl(run.crawler)
    await runner.join()
    assert [run.items for run in runs] == [[{"cookie": f"n{n}=1"}] for n in range(20)]
    assert not runner.crawlers


@ensureDeferred
async def test_a_crawl_that_cannot_start_leaves_the_others_alone(site):
    site["/"] = "page"
    runner, sound = CrawlerRunner(), Crawl(Crawler(one_page(site.url())))
    runner.crawl(sound.crawler)
    with pytest.raises(ConfigurationError, match="named in ITEM_PIPELINES"):
        await runner.crawl(spider(custom_settings={"ITEM_PIPELINES": {"no.such.Class": 1}}))
    await runner.join()
    assert sound.items
    assert runner.bootstrap_failed


@ensureDeferred
async def test_join_waits_for_a_crawl_that_is_chained_to_another(site):
    site["/"] = "page"
    runner, second = CrawlerRunner(), Crawl(Crawler(one_page(site.url())))
    runner.crawl(one_page(site.url())).addCallback(lambda _: runner.crawl(second.crawler))
    await runner.join()
    assert second.stats["finish_reason"] == "finished"


@ensureDeferred
async def test_a_runner_stops_all_its_crawls(site):
    endless = one_page(start_requests=lambda self: iter(lambda: Request(site.url()), None))
    runner, runs = CrawlerRunner(), [Crawl(Crawler(endless)) for _ in range(2)]
    for run in runs:
        runner.crawl(run.crawler)
    await runner.stop()
    assert [run.stats["finish_reason"] for run in runs] == ["shutdown"] * 2


SCRIPT = """
import asyncio, sys
from twisted.internet import defer, task
from minicrawl import Request, Spider
from minicrawl.crawler import *

class Printing(Spider):
    name = "printing"
    start_urls = sys.argv[1:]

    async def parse(self, response):
        again = await self.crawler.engine.download(Request(response.url))
        yield print(again.text)
"""


@pytest.mark.parametrize(
    "ending",
    [
        "p = CrawlerProcess(); p.crawl(Printing); p.crawl(Printing); p.start()",
        "p = AsyncCrawlerProcess(); p.crawl(Printing); p.crawl(Printing); p.start()",
        """
        async def main(reactor):  # on Twisted's own choice of reactor, which is not asyncio's
            await CrawlerRunner().crawl(Printing)
            await CrawlerRunner().crawl(Printing)
        task.react(main)
        """,
        """
        async def main():
            await AsyncCrawlerRunner().crawl(Printing)
            await AsyncCrawlerRunner().crawl(Printing)
        asyncio.run(main())
        """,
    ],
    ids=["process", "async process", "runner", "async runner"],
)
def test_a_script_runs_two_crawls_and_ends(site, ending):
    site["/"] = "page"
    words = [sys.executable, "-c", SCRIPT + dedent(ending), site.url()]
    result = subprocess.run(words, capture_output=True, text=True, timeout=50, check=False)
    assert (result.returncode, result.stdout) == (0, "page\npage\n"), result.stderr
    assert "Traceback" not in result.stderr


def test_a_file_that_nobody_closes_is_whole_when_the_script_ends(site, tmp_path):
    site["/"] = "page"
    ending = """
        class Noting(Printing):
            notes = open("notes.txt", "w")

            def __init__(self):
                self.own_notes = open("own.txt", "w")

            def parse(self, response):
                self.notes.write(response.text)
                self.own_notes.write(response.text)

        process = CrawlerProcess()
        process.crawl(Noting)
        process.start()
    """
    (tmp_path / "noting.py").write_text(SCRIPT + dedent(ending))
    subprocess.run([sys.executable, "-c", "import noting", site.url()], cwd=tmp_path, check=True)
    assert [path.read_text() for path in tmp_path.glob("*.txt")] == ["page", "page"]
