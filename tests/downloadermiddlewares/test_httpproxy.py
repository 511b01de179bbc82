import os
import sys
import urllib.request
from base64 import b64decode

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Spider
from minicrawl.crawler import Crawler
from minicrawl.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Request
from tests.support.crawling import crawl, spider
from tests.support.libraries import needs_ipv6_urls
from tests.support.proxies import microsocks


def route(request):
    HttpProxyMiddleware().process_request(request)
    return request.meta.get("proxy"), request.headers.get("Proxy-Authorization")


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_credentials_stay_with_their_proxy(scheme):
    request = Request("http://a.example/", meta={"proxy": f"{scheme}://u:%70@one:1"})
    assert route(request) == route(request) == (f"{scheme}://one:1", b"Basic dTpw")
    for other in ("http://two:1", None):
        moved = request.copy()
        moved.meta["proxy"] = other
        assert route(moved) == (other, None)
    request.meta["proxy"], request.headers["Proxy-Authorization"] = "two:1", "Basic new"
    assert route(request) == ("http://two:1", b"Basic new")


def test_the_environment_is_asked_again_after_a_redirect(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://u:p@plain:1")
    monkeypatch.setenv("HTTPS_PROXY", "tls:1")
    monkeypatch.setenv("no_proxy", "near.example")
    assert route(request := Request("http://a.example/")) == ("http://plain:1", b"Basic dTpw")
    assert route(request.replace(url="https://a.example/")) == ("http://tls:1", None)
    assert route(request.replace(url="http://near.example/")) == (None, None)
    assert route(Request("http://a.example/", meta={"proxy": None})) == (None, None)


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("*", "a.example", True),
        ("x, .A.example", "www.a.example", True),
        ("a.example", "nota.example", False),
        ("a.example:81", "a.example:81", True),
        ("a.example:81", "a.example", False),
        ("127.0.0.0/8", "127.0.0.9", True),
        pytest.param("::1", "[::1]:1", True, marks=needs_ipv6_urls),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, is_direct):
    monkeypatch.setenv("all_proxy", "socks5://far:1")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert route(Request(f"http://{host}/"))[0] == (None if is_direct else "socks5://far:1")


@pytest.fixture
def system_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(urllib.request, "getproxies", lambda: {"http": "http://office:1"})
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda host: host == "intranet")


def test_the_systems_proxy_yields_to_its_exceptions_and_the_environment(system_proxy, monkeypatch):
    assert route(Request("http://a.example/"))[0] == "http://office:1"
    assert route(Request("http://intranet/"))[0] is None
    monkeypatch.setenv("no_proxy", "*")
    assert route(Request("http://a.example/"))[0] is None


def test_workers_on_macos_never_ask_the_system(system_proxy, monkeypatch):
    parent, worker = (Crawler(Spider, {"WORKERS": 2}) for _ in range(2))
    worker.is_worker = True
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ConfigurationError, match="http_proxy"):
        HttpProxyMiddleware.from_crawler(parent)
    assert HttpProxyMiddleware.from_crawler(worker).proxies == {}


@pytest.mark.parametrize(
    ("scheme", "password", "sent"),
    [
        ("socks5", "%C3%BC", b"\xc3\xbc"),
        ("socks5h", "ü%FF", b"\xc3\xbc\xff"),
        ("http", "%FC%E2%82%AC", b"\xfc\xe2\x82\xac"),
        ("http", "%C3%BC", b"\xfc"),  # text, in HTTPPROXY_AUTH_ENCODING
    ],
)
def test_the_bytes_of_a_password(scheme, password, sent):
    request = Request("http://a.example/", meta={"proxy": f"{scheme}://u:{password}@one:1"})
    assert b64decode(route(request)[1].removeprefix(b"Basic ")) == b"u:" + sent


@pytest.mark.parametrize("setting", ["HTTPPROXY_ENABLED", "PROXY_LIST", None])
@ensureDeferred
async def test_a_socks_login_may_hold_any_byte(site, setting):
    site["/"] = "page"
    with microsocks(b"a:b", b"\xc3\xbc\xff") as socks:
        proxy = f"socks5://a%3Ab:%C3%BC%FF@127.0.0.1:{socks.port}"
        settings = {"HTTPPROXY_ENABLED": bool(setting)}
        request = Request(site.url(), meta={"proxy": proxy})
        if setting == "PROXY_LIST":
            settings[setting] = [request.meta.pop("proxy")]
        members = {"start_requests": lambda self: [request], "parse": lambda self, response: {}}
        run = await crawl(spider(**members), settings)
    assert run.items == [{}]
