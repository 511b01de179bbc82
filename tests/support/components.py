"""Build one component as a crawl would, to call it directly."""

from twisted.internet.task import Clock

from minicrawl import signals
from minicrawl._components.loading import build_from_crawler
from minicrawl.crawler import Crawler
from tests.support.crawling import spider


def build(cls, settings=None, **spider_members):
    """The component, and its crawler, which is on a ``task.Clock``."""
    crawler = Crawler(spider(**spider_members), settings, clock=Clock())
    crawler.spider = crawler.spidercls.from_crawler(crawler)
    component = build_from_crawler(cls, crawler)
    crawler.signals.send_catch_log(signals.spider_opened, spider=crawler.spider)
    return component, crawler


def drops(crawler):
    return {
        each.text: each.count for each in crawler.failures.causes.values() if each.kind == "drop"
    }
