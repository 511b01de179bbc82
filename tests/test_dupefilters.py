import logging

import pytest

from minicrawl import Request
from minicrawl.dupefilters import BaseDupeFilter, RFPDupeFilter
from tests.support.crawling import spider
from tests.support.simulation import Simulation


def run(**settings):
    urls = [f"http://a.test/?{query}" for query in ("a=1&b=2", "b=2&a=1", "a=1&b=2#x", "a=2")]
    owner = spider(start_requests=lambda self: map(Request, urls), parse=lambda *args: None)
    return Simulation(owner, settings).run()


@pytest.mark.parametrize(("debug", "lines"), [(False, 1), (True, 2)])
def test_duplicates_are_counted_and_the_first_or_all_are_logged(caplog, debug, lines):
    caplog.set_level(logging.DEBUG)
    assert run(DUPEFILTER_DEBUG=debug).stats["dupefilter/filtered"] == 2
    assert caplog.text.count("Duplicate: ") == lines


def test_the_base_filter_lets_all_through():
    assert len(run(DUPEFILTER_CLASS=BaseDupeFilter).urls) == 4


def test_a_subclass_that_takes_no_fingerprinter_gets_the_projects():
    class Old(RFPDupeFilter):
        def __init__(self, path=None, debug=False):
            super().__init__(path, debug)

    class AllAlike:
        def fingerprint(self, request):
            return b"same"

    assert len(run(DUPEFILTER_CLASS=Old, REQUEST_FINGERPRINTER_CLASS=AllAlike).urls) == 1
