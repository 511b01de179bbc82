import minicrawl
from minicrawl import signals


class CountOrigins:
    def __init__(self, crawler):
        self.stats = crawler.stats
        crawler.signals.connect(self.count, signals.item_scraped)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def count(self, item):
        self.stats.inc_value(f"origin/{item['origin']}")


class OriginsSpider(minicrawl.Spider):
    name = "origins"
    start_urls = [f"http://127.0.0.1:8750/tea/{tea}" for tea in ("assam", "darjeeling", "sencha")]
    custom_settings = {"EXTENSIONS": {CountOrigins: 500}}

    def parse(self, response):
        yield {"origin": response.css(".origin::text").get()}
