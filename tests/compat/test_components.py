"""Components that only the alias gives, in whole crawls."""

import logging
import signal

from scrapy import Request
from scrapy.spiders.init import InitSpider

from tests.support.crawling import crawl, spider


async def test_an_init_spider_signs_in_before_it_starts(site):
    site["/login"] = site["/teas"] = "ok"

    class Members(InitSpider):
        name = "members"
        start_urls = [site.url("/teas")]

        def init_request(self):
            return Request(site.url("/login"), self.initialized)

        def parse(self, response):
            yield {"text": response.text}

    assert (await crawl(Members)).items == [{"text": "ok"}]
    assert site.targets == ["/login", "/teas"]


async def test_the_standard_librarys_parser_guards_a_crawl(site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /closed"
    site["/open"] = site["/closed"] = "ok"
    settings = {"ROBOTSTXT_OBEY": True, "ROBOTSTXT_PARSER": "scrapy.robotstxt.PythonRobotParser"}
    await crawl(spider(start_urls=[site.url("/closed"), site.url("/open")]), settings)
    assert site.targets == ["/robots.txt", "/open"]


async def test_a_signal_has_the_stacks_logged(site, caplog):
    site["/"] = "ok"
    caplog.set_level(logging.INFO)
    before = {number: signal.getsignal(number) for number in (signal.SIGUSR2, signal.SIGQUIT)}

    def stuck_here(self, response):
        signal.raise_signal(signal.SIGUSR2)

    settings = {"EXTENSIONS": {"scrapy.extensions.debug.StackTraceDump": 0}}
    try:
        await crawl(spider(start_urls=[site.url()], parse=stuck_here), settings)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    assert "in stuck_here" in caplog.text
    assert "engine.spider_is_idle()" in caplog.text
