import pytest

from minicrawl import Request, signals
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.memusage import MIB, MemoryUsage
from minicrawl.utils.test import get_crawler
from tests.support.crawling import spider
from tests.support.simulation import Simulation


class Leaking(MemoryUsage):
    def get_virtual_size(self):
        return int(10 + self.crawler.clock.seconds()) * MIB


def leak(**settings):
    """A crawl without end, whose memory starts at 10 MiB and grows by one a second."""
    endless = spider(
        start_urls=["http://a.test/"],
        parse=lambda self, response: Request(response.url, dont_filter=True),
    )
    settings.update(EXTENSIONS={MemoryUsage: None, Leaking: 0}, MEMUSAGE_CHECK_INTERVAL_SECONDS=5)
    return Simulation(endless, settings, latency=lambda request: 1)


def test_real_memory_is_recorded_in_bytes():
    stats = Simulation(spider()).run().stats
    assert 10 * MIB < stats["memusage/startup"] <= stats["memusage/max"] < 10_000 * MIB


def test_the_warning_comes_once_and_the_limit_closes_the_crawl(caplog):
    run, warned_at = leak(MEMUSAGE_WARNING_MB=12, MEMUSAGE_LIMIT_MB=22), []
    run.crawler.signals.connect(
        lambda: warned_at.append(run.clock.seconds()), signals.memusage_warning_reached
    )
    run.run()
    assert warned_at == [5]
    assert caplog.text.count("over MEMUSAGE_WARNING_MB") == 1
    assert run.stats["finish_reason"] == "memusage_exceeded"
    assert run.stats["memusage/startup"] == 10 * MIB
    assert 25 * MIB <= run.stats["memusage/max"] <= 26 * MIB
    assert run.stats["memusage/warning_reached"] == run.stats["memusage/limit_reached"] == 1
    assert not run.clock.getDelayedCalls()


def test_the_peak_counts_what_grew_since_the_last_check():
    assert leak(CLOSESPIDER_PAGECOUNT=3).run().stats["memusage/max"] >= 13 * MIB


def test_it_can_be_switched_off():
    assert "memusage/max" not in Simulation(spider(), {"MEMUSAGE_ENABLED": False}).run().stats


def test_an_interval_of_zero_is_refused():
    with pytest.raises(ConfigurationError, match="MEMUSAGE_CHECK_INTERVAL_SECONDS"):
        get_crawler(settings_dict={"MEMUSAGE_CHECK_INTERVAL_SECONDS": 0})
