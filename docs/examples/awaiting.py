import asyncio

import minicrawl


class BothPricesSpider(minicrawl.Spider):
    name = "both_prices"

    async def start(self):
        await asyncio.sleep(0.01)  # or ask a database what to crawl
        yield minicrawl.Request("http://127.0.0.1:8750/tea/sencha")

    async def parse(self, response):
        request = minicrawl.Request(response.url, headers={"X-Currency": "USD"})
        in_dollars = await self.crawler.engine.download(request)
        yield {"prices": [page.css(".price::text").get() for page in (response, in_dollars)]}
