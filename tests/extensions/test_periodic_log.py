import json
import logging

import pytest

from minicrawl.extensions.periodic_log import PeriodicLog
from tests.support.crawling import spider
from tests.support.simulation import Simulation


@pytest.fixture
def reports(caplog):
    """Those of a crawl whose three pages arrive after 4, 8 and 12 seconds."""

    def crawl_with(**settings):
        caplog.set_level(logging.INFO)
        urls = [f"http://a.test/{number}" for number in range(3)]
        owner = spider(start_urls=urls, parse=lambda self, response: {"a": 1})
        settings.update(EXTENSIONS={PeriodicLog: 0}, LOGSTATS_INTERVAL=10, CONCURRENT_REQUESTS=1)
        Simulation(owner, settings, latency=lambda request: 4).run()
        ours = [each for each in caplog.records if each.name == PeriodicLog.__module__]
        return [json.loads(each.getMessage()) for each in ours]

    return crawl_with


def test_totals_and_changes_at_the_start_each_interval_and_the_end(reports):
    found = reports(PERIODIC_LOG_STATS=True, PERIODIC_LOG_DELTA="True")
    assert [each["stats"].get("item_scraped_count") for each in found] == [None, 2, 3]
    assert [each["delta"].get("item_scraped_count") for each in found] == [None, 2, 1]
    assert "start_time" not in found[-1]["delta"]


@pytest.mark.parametrize("given_as", [dict, json.dumps])
def test_stats_are_chosen_by_parts_of_their_names(reports, given_as):
    rules = given_as({"include": ["downloader/request"], "exclude": ["bytes", "method"]})
    assert reports(PERIODIC_LOG_STATS=rules)[-1] == {"stats": {"downloader/request_count": 3}}


def test_timing(reports):
    times = [each["time"] for each in reports(PERIODIC_LOG_TIMING_ENABLED=True)]
    assert [each["elapsed"] for each in times] == [0, 10, 12]
    assert [each["log_interval_real"] for each in times] == [0, 10, 2]


def test_with_nothing_asked_for_it_is_off(reports):
    assert reports() == []
