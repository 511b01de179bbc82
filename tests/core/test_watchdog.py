import time

from twisted.internet.task import deferLater

from tests.support import cli
from tests.support.crawling import crawl, spider
from tests.support.feeds import read
from tests.support.simulation import Simulation

SPIDER = """
    import asyncio, time
    import minicrawl

    class Stuck(minicrawl.Spider):
        name = "stuck"

        def start_requests(self):
            yield minicrawl.Request(f"{self.origin}/page")

        async def parse(self, response):
            if self.way == "blocks":
                time.sleep(600)
            if self.way == "awaits":
                await asyncio.sleep(600)
            for _ in range(7 if self.way == "crawls" else 0):
                time.sleep(1)
                yield {}
            yield {"url": response.url}
"""


def test_a_callback_that_waits_long_is_named_once_and_keeps_its_items(caplog):
    def parse(self, response):
        seconds = 200 if "slow" in response.url else 50
        return deferLater(run.clock, seconds, lambda: [{"url": response.url}])

    run = Simulation(spider(start_urls=["http://a.test/slow", "http://a.test/fine"], parse=parse))
    run.run()
    [warning] = [message for message in caplog.messages if "seems stuck at" in message]
    assert "TestSpider.parse seems stuck at http://a.test/slow" in warning
    assert len(run.items) == 2


async def test_a_blocking_callback_is_named_and_times_out_no_other_page(site, caplog):
    def parse(self, response):
        if response.text == "slow":
            time.sleep(2.3)
        yield {"url": response.url}

    site["/slow"] = "slow"
    site["/large"] = lambda visit: time.sleep(0.2) or "x" * 400_000
    settings = {"DOWNLOAD_TIMEOUT": 1.5, "RETRY_ENABLED": False, "STUCK_CALLBACK_SECONDS": 1}
    urls = [site.url("/slow"), site.url("/large")]
    run = await crawl(spider(start_urls=urls, parse=parse), settings)
    assert len(run.items) == 2
    [warning] = [message for message in caplog.messages if "stuck" in message]
    assert "parse (" in warning
    assert urls[0] in warning


def test_a_stuck_worker_is_ended_and_the_job_keeps_its_request(site, tmp_path):
    def start(job, way, limit):
        options = [f"-sJOBDIR={job}", f"-o{job}.jsonl", f"-sCLOSESPIDER_TIMEOUT={limit}"]
        arguments = [f"-aorigin={site.origin}", f"-away={way}"]
        words = ["runspider", "../stuck.py", "--workers=2", *options, *arguments]
        return cli.start(*words, cwd=folder)

    site["/page"] = "page"
    cli.write(tmp_path / "stuck.py", SPIDER)
    for limit in (1, 4, 16):  # On a busy machine it may pass before the workers have started.
        folder = tmp_path / str(limit)
        folder.mkdir()
        site.visits.clear()
        with (
            start("one", "blocks", limit) as blocking,
            start("two", "awaits", limit) as awaiting,
            start("three", "crawls", limit) as crawling,
        ):
            slow, *results = [cli.finish(process, 45) for process in (crawling, blocking, awaiting)]
        if site.targets.count("/page") == 3:
            break
    assert slow.returncode == 0, slow.stderr
    assert len(read(folder / "three.jsonl")) == 8
    for done in results:
        assert done.returncode == 1, done.stderr
        assert f"seems stuck at {site.url('/page')}" in done.stderr
    with start("one", "returns", 0) as resumed:
        assert cli.finish(resumed).returncode == 0
    assert read(folder / "one.jsonl") == [{"url": site.url("/page")}]
