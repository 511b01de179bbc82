"""The middlewares that drop responses and requests."""

import pytest

from minicrawl.http import Request, Response
from minicrawl.spidermiddlewares.depth import DepthMiddleware
from minicrawl.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from minicrawl.spidermiddlewares.urllength import UrlLengthMiddleware
from tests.support.components import build, drops

URL = "http://a.example/"


def page(status=200, **meta):
    return Response(URL, status=status, request=Request(URL, meta=meta))


def test_depth_is_counted_limited_and_lowers_priority():
    settings = {"DEPTH_LIMIT": 1, "DEPTH_PRIORITY": 3, "DEPTH_STATS_VERBOSE": True}
    depth, crawler = build(DepthMiddleware, settings)
    child, item = depth.process_spider_output(page(), [Request(URL), {}])
    assert (child.meta["depth"], child.priority, item) == (1, -3, {})
    links = [Request(URL), Request(URL, meta={"depth_reset": True})]
    assert [each.meta for each in depth.process_spider_output(page(depth=1), links)] == [
        {"depth": 0}
    ]
    assert crawler.stats.get_stats() == {
        "request_depth_count/0": 2,
        "request_depth_count/1": 1,
        "request_depth_max": 1,
        "depth/request_ignored_count": 1,
    }


def test_long_urls_are_dropped():
    limit, crawler = build(UrlLengthMiddleware, {"URLLENGTH_LIMIT": len(URL)})
    short, long = Request(URL), Request(URL + "x")
    assert list(limit.process_spider_output(page(), [short, long], crawler.spider)) == [short]
    assert drops(crawler) == {"URL longer than URLLENGTH_LIMIT (17)": 1}


@pytest.mark.parametrize(
    ("settings", "members", "meta"),
    [
        ({"HTTPERROR_ALLOW_ALL": True}, {}, {}),
        ({"HTTPERROR_ALLOWED_CODES": "403,404"}, {}, {}),
        ({}, {"handle_httpstatus_list": [404]}, {}),
        ({}, {}, {"handle_httpstatus_list": [404]}),
        ({}, {}, {"handle_httpstatus_all": True}),
    ],
)
def test_ways_to_ask_for_a_status(settings, members, meta):
    middleware = build(HttpErrorMiddleware, settings, **members)[0]
    assert middleware.process_spider_input(page(404, **meta)) is None


def test_any_other_status_is_an_error_that_is_counted():
    middleware, crawler = build(HttpErrorMiddleware)
    with pytest.raises(HttpError) as error:
        middleware.process_spider_input(page(404))
    assert middleware.process_spider_exception(error.value.response, error.value) == ()
    assert crawler.stats.get_value("httperror/response_ignored_status_count/404") == 1
    assert drops(crawler) == {"HTTP status 404": 1}
