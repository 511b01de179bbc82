import logging

import pytest

from minicrawl.extensions.logstats import LogStats
from minicrawl.extensions.periodic_log import PeriodicLog
from tests.support.components import build
from tests.support.crawling import spider
from tests.support.simulation import Simulation, page


def test_the_line_on_progress(caplog):
    def parse(self, response):
        yield {"share": 1 / int(response.url[-1])}

    caplog.set_level(logging.INFO)
    owner = spider(start_urls=[f"http://a.test/{n}" for n in range(9)], parse=parse)
    settings = {"LOGSTATS_INTERVAL": 30, "DOWNLOAD_DELAY": 11, "DOWNLOAD_DELAY_JITTER": 0}
    Simulation(owner, settings, page).run()
    first = next(each for each in caplog.records if hasattr(each, "progress"))
    assert first.progress == {"pages": 3, "items": 2, "queued": 6, "failed": 1, "asleep": 1}
    assert first.getMessage() == (
        "3 pages (6 a minute), 2 items (4 a minute), 6 queued, 1 failed, 1 asleep"
    )


def test_a_subclass_writes_its_own_line():
    class Own(LogStats):
        lines = []

        def log(self, spider):
            self.calculate_stats()
            self.lines.append((spider.name, self.items, self.irate))

    _, crawler = build(Own, {"LOGSTATS_INTERVAL": 30})
    for count in (5, 6):
        crawler.stats.set_value("item_scraped_count", count)
        crawler.clock.advance(30)
    assert Own.lines == [("test", 5, 10), ("test", 6, 2)]


@pytest.mark.parametrize("base", [LogStats, PeriodicLog])
def test_a_subclass_passes_on_what_its_signals_send(base):
    class Own(base):
        def spider_opened(self, spider):
            super().spider_opened(spider)

    extension, crawler = build(Own, {"PERIODIC_LOG_STATS": True})
    assert extension.task.running
    extension.spider_closed(crawler.spider, "finished")
    assert not extension.task.running
