from pathlib import Path

import pytest

from minicrawl import Request
from minicrawl.exceptions import NotSupported
from minicrawl.http import HtmlResponse, Response, TextResponse
from minicrawl.link import Link
from minicrawl.utils.response import get_meta_refresh, open_in_browser, response_from_dict

URL = "http://a.test/d/p"


def page(html, encoding="utf-8", url=URL):
    return HtmlResponse(url, body=html, encoding=encoding)


def urls(requests):
    return [request.url for request in requests]


@pytest.mark.parametrize(
    ("charset", "body", "text"),
    [
        ("", b"cr\xe8me \xa325", "crème £25"),
        ("", "crème".encode(), "crème"),
        ("iso-8859-1", b"\x80", "€"),
        ("iso-8859-1", b"\xef\xbb\xbf\xc3\xa9", "é"),
        ("euc-jp", "日本".encode("euc_jp"), "日本"),
        ("shift_jis", "日本".encode("cp932"), "日本"),
        ("euc-kr", "한".encode("cp949"), "한"),
        ("utf-16be", "é".encode("utf-16-be"), "é"),
        ("utf-8", b"a\xff", "a\ufffd"),
    ],
)
def test_text_is_the_same_in_a_copy(charset, body, text):
    response = TextResponse(URL, headers={"Content-Type": f"text/x; charset={charset}"}, body=body)
    assert response.text == response.copy().text == text
    assert response_from_dict(response.to_dict()).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_json(encoding):
    headers = {"Content-Type": "application/json; charset=iso-8859-1"}
    assert TextResponse(URL, headers=headers, body='["é"]'.encode(encoding)).json() == ["é"]


def test_what_a_plain_response_lacks():
    response = Response(URL)
    assert not hasattr(response, "text")
    assert not hasattr(response, "meta")
    with pytest.raises(NotSupported):
        response.css("a")
    with pytest.raises(TypeError, match="encoding"):
        TextResponse(URL, body="text")
    assert response.replace(request=Request(URL, meta={"a": 1})).meta == {"a": 1}


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (f"<!--{'x' * 5000}--><BASE href='/root/'>", "http://a.test/root/k"),
        ("<base target=x><base href=/1/><base href=/2/>", "http://a.test/1/k"),
        ("<!-- <base href=/no/> -->", "http://a.test/d/k"),
        ("<base href='http://[x'>", "http://a.test/d/k"),
        ("<base href='javascript:x'>", "http://a.test/d/k"),
    ],
    ids=range(5),
)
def test_base(head, expected):
    assert page(head).follow("k").url == page(head).urljoin("k") == expected


def test_follow_takes_text_links_and_selectors():
    response = page("<a href=' é?é '>", "cp1252")
    links = ["é?é", Link("é?é"), response.css("a")[0], response.css("a::attr(href)")[0]]
    expected = ["http://a.test/d/%C3%A9?%E9"] * 4
    assert urls(map(response.follow, links)) == urls(response.follow_all(links)) == expected


def test_follow_passes_every_argument_on():
    arguments = {"callback": len, "method": "PUT", "body": b"b", "cookies": {"c": "1"}}
    arguments |= {"meta": {"m": 1}, "encoding": "cp1251", "priority": 2, "dont_filter": True}
    arguments |= {"errback": print, "cb_kwargs": {"k": 1}, "flags": ["f"]}
    for request in (page("").follow("a", **arguments), *page("").follow_all(["a"], **arguments)):
        assert {name: getattr(request, name) for name in arguments} == arguments


def test_follow_all_gives_what_follow_gives_and_shares_nothing():
    arguments = {"callback": len, "method": "put", "body": "é", "encoding": "cp1252"}
    arguments |= {"priority": 2, "dont_filter": True, "errback": print}
    links = ["a b#top", "é?q=é#é", "//b.test/x|y", "/%7e/../%zz"]
    for link, request in zip(links, page("").follow_all(links, **arguments), strict=True):
        alone = page("").follow(link, **arguments)
        for name in Request.attributes:
            assert getattr(request, name) == getattr(alone, name)
        request.priority += 1
        request.flags.append("seen")
        for container in (request.headers, request.cookies, request.meta, request.cb_kwargs):
            container["seen"] = "1"


def test_follow_all_refuses_a_wrong_argument():
    with pytest.raises(TypeError, match="callback must be a callable"):
        list(page("").follow_all(["a"], callback="parse"))


@pytest.mark.parametrize("bad", ["http://[x", "mailto:a@a.test", "file:///x", " FI\tLE:/x#a"])
def test_a_bad_link_costs_no_other(bad):
    response = page(f"<a href='{bad}'></a><a>no href</a><img><a href=ok>")
    assert urls(response.follow_all(css="a, img")) == ["http://a.test/d/ok"]
    assert urls(response.follow_all(response.css("a"))) == ["http://a.test/d/ok"]
    assert response.follow(bad).url.startswith("about:invalid#")


def test_only_local_pages_lead_to_files():
    assert urls(page("<base href='file:///d/'><a href=x>").follow_all(xpath="//a")) == []
    assert page("", url="file:///d/p").follow("x").url == "file:///d/x"


def test_mistakes_in_following():
    response = page("<a></a><img src=a>")
    for wrong in (None, response.css("a"), response.css("a")[0], response.css("img")[0]):
        with pytest.raises(ValueError, match="follow"):
            response.follow(wrong)
    with pytest.raises(ValueError, match="exactly one"):
        response.follow_all(["a"], css="a")
    with pytest.raises(TypeError, match="one link"):
        response.follow_all("a.html")


def test_follow_all_uses_a_subclass_follow():
    class Flagging(HtmlResponse):
        def follow(self, url, **kwargs):
            return super().follow(url, **{**kwargs, "flags": ["mine"]})

    response = Flagging(URL, body=b"<a href=mailto:a></a><a href=b>")
    assert [request.flags for request in response.follow_all(css="a")] == [["mine"]]


@pytest.mark.parametrize(
    ("content", "delay", "target"),
    [
        ("5; url=x", 5, "x"),
        (" 1.9 , URL = 'x y' z", 1, "x%20y"),
        ("0;x?a=1&amp;b=2", 0, "x?a=1&b=2"),
        (".5 url='x", 0, "x"),
        ("0; urls", 0, "urls"),
        ("5", None, None),
        ("5x; url=x", None, None),
        ("url=x", None, None),
        ("0; url=file:///x", None, None),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_meta_refresh(content, delay, target, encoding):
    response = page(f'<META content="{content}" HTTP-EQUIV = Refresh>', encoding)
    assert get_meta_refresh(response) == (delay, target and f"http://a.test/d/{target}")


def test_meta_refresh_in_ignored_places():
    meta = "<meta http-equiv=refresh content='0;/x'>"
    response = page(f"<!--{meta}--><script>{meta}</script><noscript>{meta}</noscript>")
    assert get_meta_refresh(response) == (None, None)
    assert get_meta_refresh(response, ()) == (0, "http://a.test/x")


def test_open_in_browser(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shown = open_in_browser(page("<!DOCTYPE html>é", "cp1252"), lambda url: url)
    saved = (tmp_path / Path(shown).name).read_text("utf-8-sig")
    assert saved == f'<!DOCTYPE html><base href="{URL}">é'
