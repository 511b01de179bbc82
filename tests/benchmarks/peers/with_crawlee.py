"""The workloads `shop` and `fields` in Crawlee.

with_crawlee.py START_URL FEED CONCURRENCY
"""

import json
import sys
from pathlib import Path

import items
import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient


async def crawl(start_url, feed, concurrency):
    crawler = ParselCrawler(
        # By default, it keeps its queue in files and raises its concurrency by degrees.
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=concurrency,
            desired_concurrency=concurrency,
            max_concurrency=concurrency,
        ),
        # This would search each page for signs of a block, which the others do not.
        retry_on_blocked=False,
    )

    @crawler.router.default_handler
    async def listing(context):
        await context.enqueue_links(selector="a.list")
        await context.enqueue_links(selector="a.product", label="product")
        await context.enqueue_links(selector="a.chapter", label="chapter")

    @crawler.router.handler("product")
    async def product(context):
        print(json.dumps(items.product(context.selector)), file=feed)
        await context.enqueue_links(selector="a.product", label="product")

    @crawler.router.handler("chapter")
    async def chapter(context):
        print(json.dumps(items.chapter(context.selector, context.request.url)), file=feed)

    await crawler.run([start_url])


with Path(sys.argv[2]).open("w") as feed:
    uvloop.run(crawl(sys.argv[1], feed, int(sys.argv[3])))
