import logging

import pytest

from tests.support.crawling import spider
from tests.support.simulation import Simulation, page


def web(request):
    if "robots" in request.url:
        return page(request, "User-agent: *\nDisallow: /private")
    if "broken" in request.url:
        raise ConnectionResetError
    return page(request, status=int(request.url[-3:]))


def summary(caplog, paths, parse=lambda *_: {"n": 1}, settings=None, **members):
    caplog.set_level(logging.INFO)
    probe = spider(start_urls=[f"http://a.test/{path}" for path in paths], parse=parse, **members)
    run = Simulation(probe, {"ROBOTSTXT_OBEY": True, **(settings or {})}, web).run()
    [text] = [each.getMessage() for each in caplog.records if each.name.endswith("summary")]
    return text, run.crawler.failed


def test_failures_among_good_pages_are_grouped_and_not_fatal(caplog):
    text, failed = summary(caplog, ["200", "a/404", "b/404", "broken"])
    assert "4 pages, 1 item\n" in text
    assert "add -O items.json" in text
    assert "1  ConnectionResetError, such as http://a.test/broken" in text
    assert "2  HTTP status 404, such as http://a.test/a/404" in text
    assert not failed


@pytest.mark.parametrize(
    ("paths", "members", "cause", "is_fatal"),
    [
        ([], {}, "no start requests", True),
        (["private"], {}, "Forbidden by robots.txt", True),
        (["403"], {}, "HTTP status 403", True),
        (["broken"], {}, "ConnectionResetError", True),
        (["200"], {"parse": lambda *_: 1 / 0}, "ZeroDivisionError in TestSpider.parse", True),
        (["200"], {"parse": lambda *_: None}, "Check their selectors", False),
        (
            ["200"],
            {"parse": lambda _, page: page.follow("//b.test/"), "allowed_domains": ["a.test"]},
            "Check allowed_domains",
            False,
        ),
    ],
)
def test_a_crawl_without_items_gives_the_likely_cause(caplog, paths, members, cause, is_fatal):
    text, failed = summary(caplog, paths, **members)
    assert cause in text.partition("No items. The likely cause:")[2]
    assert failed == is_fatal


@pytest.mark.parametrize(("tolerated", "is_fatal"), [(1, True), (2, False)])
def test_some_errors_can_be_tolerated(caplog, tolerated, is_fatal):
    settings = {"TOLERATED_ERRORS": tolerated}
    assert summary(caplog, ["a/200", "b/200"], lambda *_: 1 / 0, settings)[1] == is_fatal
