"""Components that hand items to the scraper themselves, as Scrapy's recipes do."""

import asyncio

from minicrawl import signals
from minicrawl.exceptions import DontCloseSpider
from tests.conformance.pages import LAST, items
from tests.conformance.row import Row

ADDED = [{"page": page, "tag": "added"} for page in (-1, -2)]


class AddsWhenIdle:
    def __init__(self, crawler):
        self._crawler = crawler
        self._left = [{"page": -2, "tag": "new"}]
        crawler.signals.connect(self.add, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def process_item(self, item):
        await asyncio.sleep(0)
        return {**item, "tag": "added"} if item["tag"] == "new" else item

    def add(self, spider):
        if self._left:
            scraper = self._crawler.engine.scraper
            scraper._process_spidermw_output(self._left.pop(), None, None, spider)
            raise DontCloseSpider


class AddsAfterTheLastPage:
    """A middleware, and so in a worker when there are any."""

    async def process_response(self, request, response, spider):
        if request.url.endswith(f"/{LAST}"):
            item = {"page": -1, "tag": "new"}
            await spider.crawler.engine.scraper.start_itemproc_async(item, response=response)
        return response


ROWS = [
    Row(
        "added-items",
        {"ITEM_PIPELINES": {AddsWhenIdle: 1}, "DOWNLOADER_MIDDLEWARES": {AddsAfterTheLastPage: 1}},
        items() + ADDED,
    )
]
