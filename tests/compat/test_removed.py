import io
from types import SimpleNamespace

import pytest
from scrapy.utils.iterators import xmliter
from scrapy.utils.misc import create_instance, extract_regex, md5sum
from scrapy.utils.reqser import request_from_dict, request_to_dict
from scrapy.utils.request import request_authenticate, request_fingerprint
from scrapy.utils.response import response_httprepr

from minicrawl import Request
from minicrawl.http import Response, XmlResponse
from tests.support.crawling import spider


class FromSettings(SimpleNamespace):
    @classmethod
    def from_settings(cls, settings, **kwargs):
        return cls(source=settings, **kwargs)


class FromEither(FromSettings):
    @classmethod
    def from_crawler(cls, crawler):
        return cls(source=crawler)


def test_create_instance():
    crawler = SimpleNamespace(settings="its settings")
    assert create_instance(FromEither, "given", crawler).source is crawler
    assert create_instance(FromEither, "given", None).source == "given"
    assert create_instance(FromSettings, None, crawler).source == "its settings"
    assert create_instance(dict, "given", None, a=1) == {"a": 1}
    with pytest.raises(ValueError, match="settings, the crawler"):
        create_instance(dict, None, None)


def test_the_old_fingerprint_is_that_of_scrapy_2_11():
    request = Request("http://a.test/?b=1&a=2#x", method="POST", body="a", headers={"X-A": "1"})
    assert request_fingerprint(request) == "28d7ae5f25b82fd4499ab07b8a87a94e3a945f38"
    assert request_fingerprint(request, ["x-a"], True) == "04b9862cd6ada60e2852cec8c8c9464e50ce1400"


def test_a_request_goes_to_a_dict_and_back():
    owner = spider(product=lambda self, response: None)()
    stored = request_to_dict(Request("http://a.test/", owner.product), owner)
    assert stored["callback"] == "product"
    assert request_from_dict(stored, owner).callback == owner.product


def test_small_helpers():
    request = Request("http://a.test/")
    request_authenticate(request, "u", "p")
    assert request.headers["Authorization"] == b"Basic dTpw"
    response = Response(request.url, status=404, headers={"A": "b"}, body=b"gone")
    assert response_httprepr(response) == b"HTTP/1.1 404 Not Found\r\nA: b\r\n\r\ngone"
    assert md5sum(io.BytesIO(b"a")) == "0cc175b9c0f1b6a831c399e269772661"
    assert extract_regex(r"\d+", "1 and 22") == ["1", "22"]
    feed = XmlResponse(request.url, body=b"<a><b>1</b><b>2</b></a>")
    assert [node.xpath("text()").get() for node in xmliter(feed, "b")] == ["1", "2"]
