import json
import weakref

import pytest

from minicrawl import Request, Spider
from minicrawl.http import JsonRequest, XmlRpcRequest
from minicrawl.http.request import NO_CALLBACK
from minicrawl.utils.request import referer_str, request_from_dict, request_httprepr
from tests.support.libraries import needs_ipv6_urls

URL = "http://a.test/"


class Shop(Spider):
    name = "shop"
    aliased = lambda self, response: None  # noqa: E731

    def parse(self, response):
        pass


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("http://a_b.test/", "http://a_b.test/"),
        ("http://ab--1.test/", "http://ab--1.test/"),
        ("http://bücher.test/é é", "http://xn--bcher-kva.test/%C3%A9%20%C3%A9"),
        ("http://😀.test/", "http://xn--e28h.test/"),
        pytest.param("http://[::1]:81/", "http://[::1]:81/", marks=needs_ipv6_urls),
        ("http://a.test/a\r\nb", "http://a.test/ab"),
        ("http://a.test/a\n", "http://a.test/a"),
        ("http://a.test/" + "é" * 2000, "http://a.test/" + "%C3%A9" * 2000),
    ],
    ids=range(8),
)
def test_urls_are_made_safe(given, expected):
    assert Request(given).url == expected


def test_a_verbatim_url_loses_only_its_line_breaks():
    assert Request(URL + "a|b\r\n", meta={"verbatim_url": True}).url == URL + "a|b%0D%0A"


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"url": "/path?to=http://a.test"}, ValueError, "Missing scheme"),
        ({"url": b"http://a.test"}, TypeError, "must be a str"),
        ({"method": "GET / HTTP/1.1\r\nA: b"}, ValueError, "not an HTTP method"),
        ({"method": "GET\n"}, ValueError, "not an HTTP method"),
        ({"callback": "parse"}, TypeError, "callback"),
        ({"errback": "parse"}, TypeError, "errback"),
        ({"priority": "1"}, TypeError, "priority"),
        ({"body": {"a": 1}}, TypeError, "JsonRequest"),
    ],
)
def test_bad_arguments(arguments, error, words):
    with pytest.raises(error, match=words):
        Request(**{"url": URL, **arguments})


def test_replace_shares_no_containers():
    first = Request(URL, meta={"a": 1}, headers={"a": "1"}, flags=["a"], cb_kwargs={"a": 1})
    second = first.replace(method="put", body="é")
    for container in (first.meta, first.headers, first.flags, first.cb_kwargs):
        container.clear()
    assert (second.method, second.body, second.flags) == ("PUT", b"\xc3\xa9", ["a"])
    assert second.meta == second.cb_kwargs == {"a": 1}
    assert second.headers.to_pairs() == [(b"a", b"1")]


def test_identity():
    request = Request(URL)
    assert len({request, request.copy(), weakref.ref(request)()}) == 2
    with pytest.raises(AttributeError):
        request.url = URL
    with pytest.raises(RuntimeError, match="NO_CALLBACK"):
        NO_CALLBACK()


def test_dicts_keep_everything():
    spider = Shop()
    request = JsonRequest(
        URL, spider.parse, errback=spider.aliased, data=[1], headers={"x-a": "1"}, priority=2
    )
    data = request.to_dict(spider=spider)
    assert (data["callback"], data["errback"]) == ("parse", "aliased")
    twin = request_from_dict(data, spider=spider)
    assert (type(twin), twin.callback) == (JsonRequest, spider.parse)
    assert twin.to_dict(spider=spider) == data


def test_dicts_refuse_what_cannot_come_back():
    with pytest.raises(ValueError, match="cb_kwargs"):
        Request(URL, lambda response: None).to_dict(spider=Shop())
    with pytest.raises(ValueError, match="gone"):
        request_from_dict({"url": URL, "callback": "gone"}, spider=Shop())
    with pytest.raises(TypeError, match="not a kind of Request"):
        request_from_dict({"url": URL, "_class": "builtins.dict"})


def test_json():
    request = JsonRequest(URL, data={"b": 1, "a": 2})
    assert (request.method, request.body) == ("POST", b'{"a": 2, "b": 1}')
    assert request.headers["Content-Type"] == b"application/json"
    assert json.loads(request.replace(data=[]).body) == []
    assert JsonRequest(URL).method == "GET"
    with pytest.warns(UserWarning, match="ignores data"):
        assert JsonRequest(URL, data=1, body="2").body == b"2"


def test_xml_rpc():
    request = XmlRpcRequest(URL, params=(1,), methodname="add").copy()
    assert request.method == "POST"
    assert b"<methodName>add</methodName>" in request.body


def test_showing_a_request():
    request = Request(URL + "?a", method="PUT", body="b", headers={"Referer": "c"})
    assert request_httprepr(request) == b"PUT /?a HTTP/1.1\r\nHost: a.test\r\nReferer: c\r\n\r\nb"
    assert referer_str(request) == "c"


def test_curl_as_a_browser_copies_it():
    request = Request.from_curl(
        "curl 'http://a.test/' \\\n -H 'x-a: b: c' -b 'k=1; j=a=b' -u u:p --compressed \\\r\n"
        " --data-raw $'it\\'s\\r\\né' -d '$b'",
        priority=1,
    )
    assert (request.method, request.body.decode()) == ("POST", "it's\r\né&$b")
    assert request.headers.to_pairs() == [(b"x-a", b"b: c"), (b"Authorization", b"Basic dTpw")]
    assert request.cookies == {"k": "1", "j": "a=b"}
    assert Request.from_curl(request.to_curl(), priority=1).to_dict() == request.to_dict()


def test_curl_options():
    assert Request.from_curl("curl -G a.test/ --data-urlencode 'q=a b'").url == URL + "?q=a+b"
    with pytest.warns(UserWarning, match="--retry"):
        assert Request.from_curl("curl --retry 3 http://a.test/").url == URL
    for command in ("wget a.test", "curl", "curl a.test --retry", "curl a.test -H"):
        with pytest.raises(ValueError, match="curl"):
            Request.from_curl(command, ignore_unknown_options=False)


@pytest.mark.parametrize(
    "command",
    [
        r"""curl ^"http://a.test/?a=1^&b=2^" ^
          -H ^"accept: */*^" ^
          --data-raw ^"^{^\^"it's^\^":^\^"^$5^

          ^^^\^"^}^"
        """.replace("\n          ^^", "\n^^"),
        r"""$ curl "http://a.test/?a=1&b=2" -H "accept: */*" -d "{\"it's\":\"\$5
        ^\"}"
        """.replace("\n        ^", "\n^"),
        "\ufeffcurl.exe 'http://a.test/?a=1&b=2' \\ \n -H accept:*/* -d $'{\"it\\'s\":\"$5\\n^\"}'",
    ],
)
def test_curl_for_any_shell(command):
    request = Request.from_curl(command, ignore_unknown_options=False)
    assert (request.url, request.headers["Accept"]) == ("http://a.test/?a=1&b=2", b"*/*")
    assert request.body == b'{"it\'s":"$5\n^"}'


@pytest.mark.parametrize("options", ["-sSLk", "-x http://127.0.0.1:3", "-o a.html", "-sm5"])
def test_a_curl_option_that_is_left_out_does_not_change_the_address(options):
    with pytest.warns(UserWarning, match="Unrecognized options"):
        assert Request.from_curl(f"curl {options} a.test/").url == URL


def test_curl_posts_json_and_empty_data():
    request = Request.from_curl("curl a.test --json '[1]' -H 'accept: */*'")
    assert (request.method, request.body) == ("POST", b"[1]")
    assert request.headers.to_pairs() == [
        (b"accept", b"*/*"),
        (b"Content-Type", b"application/json"),
    ]
    assert Request.from_curl("curl a.test -d ''").method == "POST"
