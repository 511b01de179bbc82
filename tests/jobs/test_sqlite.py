import sqlite3
from contextlib import closing

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.exceptions import CloseSpider, ConfigurationError
from minicrawl.spiders import SitemapSpider
from tests.support import cli
from tests.support.crawling import crawl, spider
from tests.support.feeds import read, snapshot
from tests.support.site import Reply


@pytest.fixture
def feed(tmp_path):
    return tmp_path / "items.json"


@pytest.fixture
def job(tmp_path, feed):
    feeds = {feed: {"format": "json", "overwrite": True}}
    return {"JOBDIR": tmp_path / "job", "FEEDS": feeds, "CONCURRENT_REQUESTS": 1}


def chain(site, pages=3, **members):
    """A spider that walks numbered pages, and takes three items from each."""
    site["/"] = lambda visit: visit.target[2:]

    def parse(self, response):
        number = int(response.text)
        self.state["pages"] = self.state.get("pages", frozenset()) | {number}
        if number + 1 < pages:
            yield response.follow(f"/?{number + 1}")
        yield from ({"n": 3 * number + offset} for offset in range(3))

    return spider(**{"start_urls": [site.url("/?0")], "parse": parse, **members})


@ensureDeferred
async def test_an_item_limit_is_exact_and_the_rest_come_next_time(site, job, feed):
    for total in (4, 8, 9):
        run = await crawl(chain(site), {**job, "CLOSESPIDER_ITEMCOUNT": 4})
        assert len(read(feed)) == run.stats["item_scraped_count"] == total
    assert sorted(item["n"] for item in read(feed)) == list(range(9))


@ensureDeferred
async def test_state_cookies_and_counts_survive(site, job):
    walker = chain(site)
    site["/"] = lambda visit: Reply(visit.target[2:], headers={"Set-Cookie": "id=7"})
    await crawl(walker, {**job, "CLOSESPIDER_PAGECOUNT": 1})
    run = await crawl(walker, job)
    assert [visit.headers["Cookie"] for visit in site.visits] == [None, "id=7", "id=7"]
    assert run.crawler.spider.state == {"pages": {0, 1, 2}}
    assert run.stats["response_received_count"] == 3


@ensureDeferred
async def test_a_sleeping_host_is_still_asleep_after_a_resume(site, job):
    def parse(self, response):
        self.crawler.slots.sleep("127.0.0.1", 600)
        yield response.follow("/?1")
        raise CloseSpider

    await crawl(chain(site, parse=parse), job)
    await crawl(chain(site), {**job, "CLOSESPIDER_TIMEOUT": 0.05})
    assert site.targets == ["/?0"]


@ensureDeferred
async def test_a_sitemap_spider_resumes(site, job, feed):
    entries = "".join(f"<url><loc>{site.url(f'/page?{n}')}</loc></url>" for n in range(6))
    site["/map.xml"], site["/page"] = f"<urlset>{entries}</urlset>", "page"

    class Mapped(SitemapSpider):
        name, sitemap_urls = "mapped", [site.url("/map.xml")]

        def parse(self, response):
            yield {"n": int(response.url[-1])}

    await crawl(Mapped, {**job, "CLOSESPIDER_PAGECOUNT": 3})
    assert 0 < len(read(feed)) < 6
    await crawl(Mapped, job)
    assert sorted(item["n"] for item in read(feed)) == list(range(6))
    assert site.targets.count("/map.xml") == 1


@ensureDeferred
async def test_a_request_that_cannot_be_stored_is_reported_once_and_crawled(site, job, caplog):
    def start_requests(self):
        for number in range(3):
            yield Request(site.url(f"/?{number}"), lambda response: {"n": response.text})

    run = await crawl(chain(site, start_requests=start_requests), job)
    assert len(run.items) == 3
    assert caplog.text.count("is not a method of the spider. Make it one") == 1


@ensureDeferred
async def test_a_finished_job_says_so_and_changes_nothing(site, job, tmp_path, caplog):
    await crawl(chain(site), job)
    before = snapshot(tmp_path)
    run = await crawl(chain(site), job)
    assert "is finished" in caplog.text
    assert "To start anew" in caplog.text
    assert not run.crawler.failed
    assert snapshot(tmp_path) == before


def newer_format(directory):
    with closing(sqlite3.connect(directory / "job.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")


def cut_short(directory):
    path = directory / "job.sqlite"
    path.write_bytes(path.read_bytes()[:5000])


def scrapy_job(directory):
    (directory / "job.sqlite").rename(directory / "requests.seen")


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("other", lambda directory: None, "belongs to the spider 'test'"),
        ("test", newer_format, "has format 99.*Upgrade"),
        ("test", cut_short, "is damaged"),
        ("test", lambda directory: (directory / "job.sqlite").write_text("text"), "is damaged"),
        ("test", scrapy_job, "holds a Scrapy job"),
    ],
)
@ensureDeferred
async def test_a_job_that_cannot_be_resumed_is_refused_untouched(site, job, name, spoil, message):
    await crawl(chain(site), {**job, "CLOSESPIDER_PAGECOUNT": 1})
    spoil(job["JOBDIR"])
    before = snapshot(job["JOBDIR"].parent)
    with pytest.raises(ConfigurationError, match=message):
        await crawl(chain(site, name=name), job)
    assert snapshot(job["JOBDIR"].parent) == before


@ensureDeferred
async def test_the_job_command_shows_failures_and_queues_them_again(site, job, feed, tmp_path):
    walker = chain(site)
    site["/"] = lambda visit: Reply(visit.target[2:], 404 if visit.target == "/?1" else 200)
    await crawl(walker, job)
    shown = cli.run("job", "job", cwd=tmp_path).stdout
    assert "Queued  0\nDone    1\nFailed  1\n" in shown
    assert f"HTTP status 404, such as {site.url('/?1')}" in shown
    assert "Queued again: 1" in cli.run("job", "job", "--retry-failed", cwd=tmp_path).stdout
    await crawl(chain(site), job)
    assert sorted(item["n"] for item in read(feed)) == list(range(9))


@pytest.mark.parametrize("slot", ["a\0b", "half of a pair \ud83d", "café 100%"])
@ensureDeferred
async def test_a_slot_keeps_its_name_over_a_resume(site, job, slot):
    def parse(self, response):
        yield response.follow("/?1", meta={"download_slot": slot})
        raise CloseSpider

    await crawl(chain(site, parse=parse), job)
    run = await crawl(chain(site, parse=lambda self, response: None), job)
    assert (site.targets, list(run.crawler.slots)) == (["/?0", "/?1"], [slot])


@ensureDeferred
async def test_a_stat_may_have_a_number_for_its_name(site, job):
    def parse(self, response):
        self.crawler.stats.inc_value(response.status)

    run = await crawl(chain(site, parse=parse), job)
    assert (run.stats[200], run.crawler.failed) == (1, False)


@ensureDeferred
async def test_a_commit_that_cannot_be_prepared_stops_the_crawl(site, job, feed, caplog):
    class Unreadable(str):
        def __str__(self):
            raise RuntimeError("no text")

    def parse(self, response):
        self.state["broken"] = Unreadable()
        yield response.follow("/?0", dont_filter=True)

    run = await crawl(chain(site, parse=parse), {**job, "CLOSESPIDER_TIMEOUT": 10})
    assert (run.stats["finish_reason"], run.crawler.failed) == ("job_error", True)
    assert "no text. The crawl stops." in caplog.text
