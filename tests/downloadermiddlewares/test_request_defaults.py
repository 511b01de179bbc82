"""The middlewares that fill in a request, and the one that counts it."""

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.downloadermiddlewares.defaultheaders import DefaultHeadersMiddleware
from minicrawl.downloadermiddlewares.downloadtimeout import DownloadTimeoutMiddleware
from minicrawl.downloadermiddlewares.httpauth import HttpAuthMiddleware
from minicrawl.downloadermiddlewares.useragent import UserAgentMiddleware
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Request
from tests.support.components import build
from tests.support.crawling import crawl, spider


def through(middleware, url="http://a.example/", **parts):
    middleware.process_request(request := Request(url, **parts))
    return request


def test_default_headers_keep_their_case_and_give_way():
    defaults = {"x-KEY": "1", "Accept": "a", "Gone": None}
    middleware = build(DefaultHeadersMiddleware, {"DEFAULT_REQUEST_HEADERS": defaults})[0]
    pairs = through(middleware, headers={"accept": "b"}).headers.to_pairs()
    assert pairs == [(b"accept", b"b"), (b"x-KEY", b"1")]


def test_user_agents_take_turns_unless_the_spider_or_request_has_one():
    settings = {"USER_AGENTS": ["a (x, y)", "b"]}
    middleware = build(UserAgentMiddleware, settings)[0]
    agents = [through(middleware).headers["User-Agent"] for _ in range(3)]
    assert agents == [b"a (x, y)", b"b", b"a (x, y)"]
    assert through(middleware, headers={"User-Agent": None}).headers["User-Agent"] is None
    middleware = build(UserAgentMiddleware, settings, user_agent="own")[0]
    assert through(middleware).headers["User-Agent"] == b"own"


def test_the_timeout_is_the_requests_then_the_spiders():
    middleware = build(DownloadTimeoutMiddleware, download_timeout="7")[0]
    assert through(middleware).meta["download_timeout"] == 7
    assert through(middleware, meta={"download_timeout": 1}).meta["download_timeout"] == 1


def test_basic_auth_goes_only_to_its_domain():
    auth = build(HttpAuthMiddleware, http_user="u", http_pass="p", http_auth_domain="a.example")[0]
    assert through(auth, "http://www.a.example/").headers["Authorization"] == b"Basic dTpw"
    assert not through(auth, "http://b.example/").headers
    assert not through(auth, meta={"redirect_urls": ["https://a.example/"]}).headers
    assert through(
        auth, "https://a.example/", meta={"redirect_urls": ["http://a.example/"]}
    ).headers


def test_basic_auth_needs_a_domain():
    with pytest.raises(ConfigurationError, match="HTTPAUTH_DOMAIN"):
        build(HttpAuthMiddleware, {"HTTPAUTH_USER": "u"})


@ensureDeferred
async def test_downloads_are_counted(site):
    site["/"] = "x" * 10_000
    run = await crawl(spider(start_urls=[site.url(), site.url("/no")], parse=lambda *_: None))
    assert run.stats["downloader/request_method_count/GET"] == 2
    assert run.stats["downloader/response_status_count/404"] == 1
    assert 10_200 < run.stats["downloader/response_bytes"] < 10_500
    assert 300 < run.stats["downloader/request_bytes"] < 600
