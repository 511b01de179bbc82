from minicrawl.extensions.corestats import CoreStats
from tests.support.components import build


def test_the_hooks_take_what_their_signals_send():
    extension, crawler = build(CoreStats)
    extension.response_received(crawler.spider)
    extension.item_scraped({}, crawler.spider)
    extension.item_dropped({}, crawler.spider, KeyError())
    extension.spider_closed(crawler.spider, "finished")
    stats = crawler.stats.get_stats()
    assert stats["response_received_count"] == stats["item_scraped_count"] == 1
    assert stats["item_dropped_reasons_count/KeyError"] == 1
    assert stats["finish_reason"] == "finished"
