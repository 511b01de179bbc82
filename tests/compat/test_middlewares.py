"""Built-in middlewares, subclassed as older projects do."""

import pytest
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.spidermiddlewares.offsite import OffsiteMiddleware

from minicrawl import Request
from minicrawl.utils.test import get_crawler
from tests.support.crawling import crawl, spider
from tests.support.simulation import Simulation


def retried(cls, error, settings=None):
    crawler = get_crawler(settings_dict=settings)
    owner = crawler.spidercls.from_crawler(crawler)
    return cls.from_crawler(crawler).process_exception(Request("http://a.test/"), error, owner)


@pytest.mark.parametrize(("error", "expected"), [(KeyError(), True), (OSError(), False)])
def test_exceptions_to_retry_follows_the_setting(error, expected):
    class Reading(RetryMiddleware):
        def process_exception(self, request, exception, spider):
            if isinstance(exception, self.EXCEPTIONS_TO_RETRY):
                return self._retry(request, exception, spider)
            return None

    assert bool(retried(Reading, error, {"RETRY_EXCEPTIONS": [KeyError]})) is expected


def test_exceptions_to_retry_can_be_extended():
    class Wider(RetryMiddleware):
        EXCEPTIONS_TO_RETRY = (*RetryMiddleware.EXCEPTIONS_TO_RETRY, KeyError)

    assert retried(Wider, KeyError()) and retried(Wider, OSError())
    assert not retried(Wider, ValueError())
    assert not retried(RetryMiddleware, KeyError())


def test_the_offsite_spider_middleware_checks_links_and_not_start_requests():
    class NoAds(OffsiteMiddleware):
        def should_follow(self, request, spider):
            return "ads" not in request.url

    def parse(self, response):
        yield {"url": response.url}
        yield from (Request(f"http://{host}.test/next") for host in ("ads", "shop"))

    owner = spider(start_requests=lambda self: [Request("http://ads.test/")], parse=parse)
    run = Simulation(owner, {"SPIDER_MIDDLEWARES": {NoAds: 500}}).run()
    assert [item["url"] for item in run.items] == ["http://ads.test/", "http://shop.test/next"]
    assert run.stats["offsite/filtered"] == 2


async def test_an_override_of_the_offsite_output_hook_sees_an_async_callback():
    class Marking(OffsiteMiddleware):
        def process_spider_output(self, response, result, spider):
            for each in super().process_spider_output(response, result, spider):
                yield each | {"seen": True}

    async def parse(self, response):
        yield {}
        yield Request("http://other.localhost/")

    owner = spider(start_urls=["data:,tea"], allowed_domains=["shop.test"], parse=parse)
    assert (await crawl(owner, {"SPIDER_MIDDLEWARES": {Marking: 500}})).items == [{"seen": True}]
