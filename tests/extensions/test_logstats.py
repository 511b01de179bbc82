import logging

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
