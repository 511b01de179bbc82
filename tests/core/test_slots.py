from itertools import pairwise

import pytest

from minicrawl import Request
from minicrawl.exceptions import ConfigurationError
from tests.support.crawling import spider
from tests.support.simulation import Simulation


def fetching(**pages_by_host):
    urls = [
        f"http://{host}.test/{n}" for host, pages in pages_by_host.items() for n in range(pages)
    ]
    return spider(start_urls=urls, parse=lambda self, response: None)


@pytest.mark.parametrize(("hosts", "most"), [("a", 3), ("ab", 6), ("abcd", 7)])
def test_concurrency_holds_for_each_host_and_in_all(hosts, most):
    settings = {"CONCURRENT_REQUESTS": 7, "CONCURRENT_REQUESTS_PER_DOMAIN": 3}
    assert Simulation(fetching(**dict.fromkeys(hosts, 8)), settings).run().most_in_flight == most


def test_the_delay_varies_by_half_either_way():
    run = Simulation(fetching(a=60), {"DOWNLOAD_DELAY": 2}).run()
    gaps = [later - earlier for earlier, later in pairwise(run.times())]
    assert 1 <= min(gaps) < 2 < max(gaps) <= 3


def test_a_host_can_have_its_own_pace():
    slots = {"a.test": {"delay": 5, "randomize_delay": False}, "b.test": {"concurrency": 1}}
    run = Simulation(fetching(a=3, b=3), {"DOWNLOAD_SLOTS": slots}).run()
    assert run.times("a.test") == [0, 5, 10]
    assert run.times("b.test") == [0, 0.1, 0.2]


def test_a_slow_host_with_a_long_queue_does_not_hide_the_hosts_behind_it():
    run = Simulation(fetching(a=300, b=1), latency=lambda request: 30).run()
    assert run.times("b.test")[0] < 2


def test_requests_can_share_a_slot_across_hosts():
    def start_requests(self):
        for host in "abc":
            yield Request(f"http://{host}.test/", meta={"download_slot": "shared"})

    shared = spider(start_requests=start_requests, parse=lambda *_: None)
    assert Simulation(shared, {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}).run().most_in_flight == 1


def test_impossible_limits_are_refused():
    with pytest.raises(ConfigurationError, match=r"DOWNLOAD_SLOTS\['a.test'\]"):
        Simulation(fetching(a=1), {"DOWNLOAD_SLOTS": {"a.test": {"concurrency": 0}}}).run()


@pytest.mark.parametrize("name", ["DOWNLOAD_DELAY", "DOWNLOAD_DELAY_JITTER"])
@pytest.mark.parametrize("value", ["nan", "inf", "-7"])
def test_a_delay_that_cannot_be_waited_is_refused(name, value):
    with pytest.raises(ConfigurationError, match=name):
        Simulation(fetching(a=1), {name: value}).run()


def test_a_misspelt_option_of_a_slot_is_pointed_out(caplog):
    Simulation(fetching(a=1), {"DOWNLOAD_SLOTS": {"a.test": {"dealy": 5}}}).run()
    assert "DOWNLOAD_SLOTS['a.test'] has 'dealy', which is not read" in caplog.text
