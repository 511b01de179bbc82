import logging

import pytest

from minicrawl import Request
from minicrawl.exceptions import CloseSpider, DropItem, IgnoreRequest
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


def raising(error):
    def method(*_):
        raise error

    return method


def component(hook, error):
    return {type("Component", (), {hook: raising(error)}): 1}


def start_with_errback(self):
    yield Request("http://a.test/broken", errback=lambda failure: None)


def test_failures_among_good_pages_are_grouped_and_not_fatal(caplog):
    text, failed = summary(caplog, ["200", "a/404", "b/404", "broken"])
    assert "6 pages, 1 item\n" in text  # One is asked for twice more, to rule out an outage.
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
        (["200"], {"parse": raising(CloseSpider("banned"))}, "was stopped (banned)", False),
        ([], {"start_requests": start_with_errback}, "no request reached its callback", True),
        (
            ["200"],
            {"settings": {"ITEM_PIPELINES": component("process_item", DropItem())}},
            "the pipelines dropped them all",
            False,
        ),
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


@pytest.mark.parametrize("hook", ["process_request", "process_response"])
def test_what_a_users_middleware_ignores_is_listed(caplog, hook):
    chain = component(hook, IgnoreRequest())
    settings = {"DOWNLOADER_MIDDLEWARES": chain, "ROBOTSTXT_OBEY": False}
    text, _ = summary(caplog, ["a/200", "b/200"], settings=settings)
    assert "2  ignored by a downloader middleware, such as http://a.test/a/200" in text
    assert "The likely cause: ignored by" in text


def test_what_a_built_in_middleware_ignores_is_listed_once(caplog):
    text, _ = summary(caplog, ["private/a", "private/b", "200"])
    [drops] = text.partition("Dropped:\n")[2].splitlines()
    assert "2  Forbidden by robots.txt" in drops


def test_an_old_feed_that_is_left_alone_is_not_called_empty(caplog, tmp_path):
    path = tmp_path / "old.json"
    path.write_text("[1]")
    settings = {"FEEDS": {path: {"format": "json", "overwrite": True}}}
    assert "old.json" not in summary(caplog, ["403"], settings=settings)[0]
    assert path.read_text() == "[1]"
