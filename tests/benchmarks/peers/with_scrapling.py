"""The workloads `shop` and `fields` in Scrapling.

with_scrapling.py START_URL FEED CONCURRENCY
"""

import logging
import sys

import items
from scrapling.fetchers import FetcherSession
from scrapling.spiders import Spider

START_URL, FEED, CONCURRENCY = sys.argv[1:]


class Workload(Spider):
    name = "workload"
    start_urls = [START_URL]
    concurrent_requests = int(CONCURRENCY)
    logging_level = logging.WARNING  # At INFO it logs each response.

    def configure_sessions(self, manager):
        # Plain HTTP, without the work of passing for a browser.
        manager.add("default", FetcherSession(impersonate=None, stealthy_headers=False))

    async def parse(self, response):
        callbacks = {"list": self.parse, "product": self.product, "chapter": self.chapter}
        for kind, callback in callbacks.items():
            for href in response.css(f"a.{kind}::attr(href)").getall():
                yield response.follow(href, callback=callback)

    async def product(self, response):
        yield items.product(response)
        for href in response.css("a.product::attr(href)").getall():
            yield response.follow(href, callback=self.product)

    async def chapter(self, response):
        yield items.chapter(response, response.url)


Workload().start(use_uvloop=True).items.to_jsonl(FEED)
