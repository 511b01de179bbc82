import pytest
from pytest_twisted import ensureDeferred

from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware
from minicrawl.spidermiddlewares.depth import DepthMiddleware
from tests.support.crawling import crawl, spider


class EachItem(BaseSpiderMiddleware):
    def get_processed_item(self, item, response):
        return {**item, "seen": True}


class EachBoth(DepthMiddleware):
    def get_processed_request(self, request, response):
        request.meta["seen"] = True
        return super().get_processed_request(request, response)

    def get_processed_item(self, item, response):
        return {**item, "seen": response.meta["seen"]}


class Classic(DepthMiddleware):
    def process_spider_output(self, response, result, spider):
        for each in super().process_spider_output(response, result, spider):
            yield {**each, "seen": True} if isinstance(each, dict) else each


class Modern(DepthMiddleware):
    async def process_spider_output_async(self, response, result):
        async for each in super().process_spider_output_async(response, result):
            yield {**each, "seen": True} if isinstance(each, dict) else each


def plain(self, response):
    yield {"depth": response.meta["depth"]}
    yield response.follow("/next")


async def asynchronous(self, response):
    for each in plain(self, response):
        yield each


@pytest.mark.parametrize("parse", [plain, asynchronous])
@pytest.mark.parametrize("middleware", [EachItem, EachBoth, Classic, Modern])
@ensureDeferred
async def test_any_override_sees_the_output_of_any_callback(site, middleware, parse):
    site["/"] = site["/next"] = "page"
    settings = {"SPIDER_MIDDLEWARES": {middleware: 500}}
    run = await crawl(spider(start_urls=[site.url()], parse=parse), settings)
    assert run.items == [{"depth": 0, "seen": True}, {"depth": 1, "seen": True}]
