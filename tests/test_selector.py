import weakref

import pytest

from minicrawl import Selector
from minicrawl.http import HtmlResponse, JsonResponse, XmlResponse

URL = "http://a.test/"


@pytest.mark.parametrize(
    "body", [b"<p>caf\xc3\xa9", b"\xef\xbb\xbf<p>a", b"<p>\xff\xe2\x82", b"<p>a\0b", b"", b" \n"]
)
def test_parsing_the_bytes_equals_parsing_the_text(body):
    response = HtmlResponse(URL, body=body, encoding="utf-8")
    assert response.selector.get() == Selector(text=response.text).get()


def test_the_kind_of_response_decides_the_parser():
    assert XmlResponse(URL, body=b"<A><B>1</B></A>").xpath("/A/B/text()").get() == "1"
    assert JsonResponse(URL, body=b'{"a": [1, 2]}').jmespath("a").getall() == [1, 2]
    assert JsonResponse(URL, body=b"<h1>Busy</h1>").css("h1::text").get() == "Busy"


def test_xml_entities_stay_unresolved(tmp_path):
    (tmp_path / "note").write_text("private")
    body = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "note").as_uri()}">]><a>&e;</a>'
    assert XmlResponse(URL, body=body.encode()).xpath("/a").get() == "<a>&e;</a>"


def test_one_source_only():
    with pytest.raises(ValueError, match="not both"):
        Selector(HtmlResponse(URL), text="a")


def test_a_page_is_freed_without_the_garbage_collector():
    response = HtmlResponse("http://a.test/", body=b"<a>")
    assert response.selector.response is response
    watcher = weakref.ref(response.selector)
    del response
    assert watcher() is None
