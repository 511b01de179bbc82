import pickle
import re

import pytest

from minicrawl.http import HtmlResponse, XmlResponse
from minicrawl.link import Link
from minicrawl.linkextractors import LinkExtractor

URL = "http://a.test/"
PAGE = HtmlResponse(
    URL,
    body=b"""<nav><a href=" one " rel="x,NoFollow">First <b>page</b><!-- no --></a> tail</nav>
    <a href=one>Again</a> <map><area href="two?b=1&a=2#top"></map> <a href=//www.b.test>Away</a>
    <a href=file.PDF>File</a> <img src=pic data-big=big> <a href="http://[x">Broken</a>
    <a href="javascript:go('three')">Script</a> <a href=file:///x>Local</a> <a name=n></a>""",
)
ONE, TWO, AWAY = URL + "one", URL + "two?b=1&a=2#top", "http://www.b.test/"


def script_target(value):
    match = re.search(r"go\('(.*)'\)", value)
    return match and match[1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [ONE, TWO, AWAY]),
        ({"allow": [re.compile("one"), "two"], "deny": "top"}, [ONE]),
        ({"allow_domains": "b.test"}, [AWAY]),
        ({"deny_domains": ["b.test"]}, [ONE, TWO]),
        ({"restrict_css": "nav", "restrict_xpaths": ["//map", "//a/@href"]}, [TWO, ONE]),
        ({"restrict_text": "Again"}, [ONE]),
        ({"unique": False, "allow": "one"}, [ONE, ONE]),
        ({"canonicalize": True, "tags": "area"}, [URL + "two?a=2&b=1"]),
        ({"deny_extensions": [], "allow": "file"}, [URL + "file.PDF"]),
        ({"tags": "img", "attrs": ["src", "data-big"]}, [URL + "pic", URL + "big"]),
        ({"tags": "*", "attrs": "*", "deny_tags": "a", "deny_attrs": "src"}, [TWO, URL + "big"]),
        ({"tags": []}, []),
        ({"process_value": script_target}, [URL + "three"]),
    ],
)
def test_options(options, expected):
    assert [link.url for link in LinkExtractor(**options).extract_links(PAGE)] == expected


def test_text_and_nofollow():
    extractor = pickle.loads(pickle.dumps(LinkExtractor(allow="one")))
    assert extractor.extract_links(PAGE) == [Link(ONE, "First page", nofollow=True)]


def test_strip_decides_what_process_value_sees():
    for strip, expected in ((True, ONE), (False, ONE + " ")):
        seen = []
        LinkExtractor(strip=strip, process_value=seen.append).extract_links(PAGE)
        assert seen[0] == expected


def test_xhtml():
    body = b'<html xmlns="http://www.w3.org/1999/xhtml"><a href="one">1</a></html>'
    assert LinkExtractor().extract_links(XmlResponse(URL, body=body)) == [Link(ONE, "1")]


def test_a_subclass_can_call_and_override_the_reading_of_a_part():
    class Shouting(LinkExtractor):
        def _extract_links(self, *args):
            links = super()._extract_links(*args)
            for link in links:
                link.text = link.text.upper()
            return links

    body = b'<base href="/shop/"><nav><a href="tea">tea</a><a href="a.pdf">list</a></nav><a href=x>'
    page = HtmlResponse("http://a.test/", body=body)
    [link] = Shouting(restrict_css="nav").extract_links(page)
    assert (link.url, link.text) == ("http://a.test/shop/tea", "TEA")
    part = LinkExtractor()._extract_links(page.css("nav")[0], page.url, "utf-8", "http://b.test/")
    assert [link.url for link in part] == ["http://b.test/tea", "http://b.test/a.pdf"]


@pytest.mark.parametrize("domain", ["thé.test", "THÉ.test", "xn--th-cja.test", "thé。test:81"])
def test_an_international_name_in_either_spelling(domain):
    body = '<a href="//www.thé.test:81/"></a><a href="//xn--th-cja.test:81/"></a><a href=/></a>'
    page = HtmlResponse(URL, body=body, encoding="utf-8")
    assert len(LinkExtractor(allow_domains=domain).extract_links(page)) == 2
    assert [link.url for link in LinkExtractor(deny_domains=domain).extract_links(page)] == [URL]
    assert LinkExtractor(allow_domains=domain).matches("http://thé.test:81/")


def test_a_session_after_the_extension_does_not_hide_it():
    page = HtmlResponse(URL, body=b"<a href='a.pdf;jsessionid=1.n2'></a><a href='b;v=1'></a>")
    assert [link.url for link in LinkExtractor().extract_links(page)] == [URL + "b;v=1"]
