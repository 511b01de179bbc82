import random

import pytest
from twisted.internet.task import Clock

from minicrawl.extensions.report.fields import MAX_FIELDS, ItemKind
from minicrawl.extensions.report.traffic import MAX_HOSTS, MAX_PERIODS, Totals, Traffic


def kind_of(count, make):
    kind = ItemKind("Tea")
    for n in range(1, count + 1):
        kind.add(make(n), f"/{n}")
    return kind


@pytest.mark.parametrize("empty", [None, "", " \n", b"", [], [""], {}, {"amount": None}])
def test_a_field_that_stops(empty):
    kind = kind_of(1000, lambda n: {"stock": 0, "new": False, "price": empty if n > 777 else 5})
    assert kind.findings["price"] == (
        "Tea: price stopped being filled after item 777 of 1,000. "
        "Until then it was in 100%. It is missing at /778"
    )
    assert not {"stock", "new"} & kind.findings.keys()


def test_a_gap_a_late_start_and_a_field_never_filled():
    def make(n):
        return {"sku": None, "offer": {"shop": None if 40 < n <= 60 else "x", "id": n}} | (
            {"late": 1} if n > 30 else {}
        )

    assert list(kind_of(100, make).findings.values()) == [
        "Tea: offer.shop is in 0% of items 41 to 60, but in 100% of the others. "
        "It is missing at /41",
        "Tea: late is in 0% of items 1 to 30, but in 100% of the others.",
        "Tea: sku was never filled.",
    ]


def test_fields_that_are_filled_by_chance_are_not_pointed_out():
    chance = random.Random(1).random
    kind = kind_of(500, lambda n: {rate: chance() < rate / 50 or None for rate in range(2, 50)})
    assert kind.findings == {}


def test_items_whose_keys_are_data_or_that_hold_themselves():
    def make(n):
        item = {n: [n]}
        item["self"] = item
        return item

    assert len(kind_of(1000, make).fields) == MAX_FIELDS


def test_a_long_crawl_keeps_its_totals_in_few_periods():
    clock = Clock()
    traffic = Traffic(clock.seconds)
    for n in range(6000):
        traffic.add_download((f"host{n}", 200, 10, 0.1 if n < 3000 else 2.0))
        clock.advance(0.5)
    traffic.stop()
    assert len(traffic.periods) <= MAX_PERIODS
    assert traffic.hosts["other hosts"].responses == 6000 - MAX_HOSTS
    assert sum(traffic.periods, Totals()).size == 60000
    assert set(traffic.rates(lambda totals: totals.responses)) == {2}
    first, last = (traffic.periods[n].latency(0.5) for n in (0, -1))
    assert (first, last) == pytest.approx((0.1, 2.0), rel=0.03)
