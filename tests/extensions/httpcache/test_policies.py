import time
from email.utils import formatdate

import pytest

from minicrawl.extensions.httpcache import RFC2616Policy, parse_cachecontrol, rfc1123_to_epoch
from minicrawl.http import Request, Response
from minicrawl.settings import Settings

URL, CONTROL = "http://a.test/", "Cache-Control"


def policy(**settings):
    return RFC2616Policy(Settings({f"HTTPCACHE_{name}": v for name, v in settings.items()}))


def reply(headers, status=200):
    """A number stands for the date that many seconds from now."""
    dates = {n: formatdate(time.time() + v) for n, v in headers.items() if isinstance(v, int)}
    return Response(URL, status, {**headers, **dates})


@pytest.mark.parametrize(
    ("status", "headers", "settings", "expected"),
    [
        (200, {}, {}, False),
        (200, {}, {"ALWAYS_STORE": True}, True),
        (200, {"ETag": "x"}, {}, True),
        (404, {"ETag": "x"}, {}, False),
        (404, {"Expires": 9}, {}, True),
        (404, {"Expires": 9}, {"IGNORE_HTTP_CODES": "404,500"}, False),
        (301, {}, {}, True),
        (304, {CONTROL: "max-age=9"}, {"ALWAYS_STORE": True}, False),
        (200, {CONTROL: ["No-Store", "max-age=9"]}, {"ALWAYS_STORE": True}, False),
        (301, {CONTROL: "no-store"}, {"IGNORE_RESPONSE_CACHE_CONTROLS": ["no-store"]}, True),
    ],
)
def test_what_is_stored(status, headers, settings, expected):
    response = reply(headers, status)
    assert policy(**settings).should_cache_response(response, Request(URL)) is expected


@pytest.mark.parametrize(
    ("headers", "asked", "expected"),
    [
        ({CONTROL: "max-age=99", "Date": -50}, "", True),
        ({CONTROL: 'max-age="99"', "Expires": -9}, "", True),
        ({CONTROL: "max-age=99", "Date": -200}, "", False),
        ({CONTROL: "max-age=99", "Age": "200"}, "", False),
        ({CONTROL: "max-age=soon"}, "", False),
        ({CONTROL: "max-age=" + "9" * 5000}, "", True),
        ({CONTROL: "max-age=99, no-cache"}, "max-stale", False),
        ({"Expires": 99}, "", True),
        ({"Expires": "0", "Last-Modified": -9999}, "", False),
        ({"Last-Modified": -1100, "Date": -50}, "", True),
        ({"Last-Modified": -1100, "Date": -150}, "", False),
        ({"Expires": 99}, "no-cache", False),
        ({"Expires": 99, "Date": -50}, "max-age=9", False),
        ({"Expires": -50, "Date": -60}, "max-stale", True),
        ({"Expires": -50, "Date": -60}, "max-stale=99", True),
        ({"Expires": -50, "Date": -60}, "max-stale=9", False),
        ({CONTROL: "max-age=0, must-revalidate"}, "max-stale", False),
    ],
)
def test_freshness(headers, asked, expected):
    request = Request(URL, headers={CONTROL: asked})
    assert policy().is_cached_response_fresh(reply(headers), request) is expected


def test_a_page_ages_even_if_its_servers_clock_is_ahead():
    request = Request(URL, meta={"cache_timestamp": time.time() - 200})
    response = reply({CONTROL: "max-age=99", "Date": 9999})
    assert not policy().is_cached_response_fresh(response, request)


def test_a_request_can_stay_out():
    assert policy().should_cache_request(Request(URL))
    assert not policy().should_cache_request(Request(URL, headers={CONTROL: "no-store"}))
    assert not policy().should_cache_request(Request("file:///a"))


def test_reading_headers():
    found = parse_cachecontrol(b'Public,, max-age = 5, private="a, b"')
    assert found == {b"public": None, b"max-age": b"5", b"private": b"a, b"}
    assert rfc1123_to_epoch(b"Thu, 01 Jan 1970 00:01:00 GMT") == 60
    for text in (None, "", "-1", b"\xff", "Thu, 01 Jan 99999999999 00:01:00 GMT"):
        assert rfc1123_to_epoch(text) is None
