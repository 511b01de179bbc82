import pytest

from minicrawl.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from minicrawl.http import Request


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
        ("::1", "[::1]:1", True),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, is_direct):
    monkeypatch.setenv("all_proxy", "socks5://far:1")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert route(Request(f"http://{host}/"))[0] == (None if is_direct else "socks5://far:1")
