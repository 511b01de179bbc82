"""Run whole crawls from a test."""

from dataclasses import dataclass, field

from minicrawl import Spider, signals
from minicrawl.crawler import Crawler


@dataclass
class Crawl:
    crawler: Crawler
    items: list = field(default_factory=list)

    def __post_init__(self):
        self.crawler.signals.connect(self.keep, signals.item_scraped)

    def keep(self, item):
        self.items.append(item)

    @property
    def stats(self):
        return self.crawler.stats.get_stats()


async def crawl(spidercls, settings=None, **arguments):
    """Crawl to the end on the real reactor."""
    run = Crawl(Crawler(spidercls, settings))
    await run.crawler.crawl(**arguments)
    return run


def spider(**members):
    """A spider class with the given attributes and methods."""
    return type("TestSpider", (Spider,), {"name": "test", **members})
