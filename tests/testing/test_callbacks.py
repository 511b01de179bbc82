import asyncio
import codecs

import pytest

from minicrawl import Spider
from minicrawl.exceptions import InvalidOutput
from minicrawl.http import HtmlResponse, JsonResponse, XmlResponse
from minicrawl.testing import make_spider, response_from_file, response_from_text, run_callback

PAGE = "<h1>Bìluóchūn</h1><a href='2'>next</a>"


class Teas(Spider):
    name = "teas"
    custom_settings = {"CURRENCY": "EUR"}

    def parse(self, response, page=1):
        yield {"name": response.css("h1::text").get(), "page": page}
        yield from response.follow_all(css="a")

    async def generate(self, response):
        await asyncio.sleep(0.001)
        for each in self.parse(response):
            yield each

    async def give(self, response):
        return await asyncio.to_thread(list, self.parse(response))

    async def fail(self, response):
        yield {"price": response.meta["price"]}


@pytest.mark.parametrize("name", ["parse", "generate", "give"])
def test_each_kind_of_callback(name):
    output = run_callback(getattr(Teas(), name), response_from_text(PAGE, "http://a.test/p/1"))
    assert output.items == [{"name": "Bìluóchūn", "page": 1}]
    assert output.urls == ["http://a.test/p/2"]


def test_arguments_come_from_the_request_or_the_call():
    response = response_from_text(PAGE, cb_kwargs={"page": 2})
    assert run_callback(Teas().parse, response).items[0]["page"] == 2
    assert run_callback(Teas().parse, response, page=3).items[0]["page"] == 3


def test_what_a_callback_raises_is_raised():
    assert run_callback(Teas().fail, response_from_text("", meta={"price": 1})).items
    with pytest.raises(KeyError, match="price"):
        run_callback(Teas().fail, response_from_text(""))
    with pytest.raises(InvalidOutput, match="'text'"):
        run_callback(lambda response: ["text"], response_from_text(""))


def test_a_made_spider_has_settings_and_stats():
    spider = make_spider(Teas, {"TAX": 2}, origin="Japan")
    spider.crawler.stats.inc_value("seen")
    assert (spider.origin, spider.settings["CURRENCY"], spider.settings["TAX"]) == (
        "Japan",
        "EUR",
        2,
    )
    assert spider.crawler.stats.get_value("seen") == 1


@pytest.mark.parametrize(
    ("text", "headers", "cls"),
    [
        ("<meta charset=koi8-r>é", None, HtmlResponse),
        ("é", {"content-type": "text/html; charset=cp1252"}, HtmlResponse),
        ("é", {"content-type": "text/html; charset=cp1252; x=y"}, HtmlResponse),
        ("<?xml version='1.0'?><a>é</a>", None, XmlResponse),
        ('"é"', {"Content-Type": "application/json"}, JsonResponse),
    ],
)
def test_text_comes_back_as_it_was_given(text, headers, cls):
    response = response_from_text(text, headers=headers)
    assert (type(response), response.text) == (cls, text)


def test_text_that_nothing_gives_a_type_is_html(tmp_path):
    (tmp_path / "index.php").write_bytes(PAGE.encode())
    assert type(response_from_file(tmp_path / "index.php")) is HtmlResponse
    assert type(response_from_text(PAGE.encode())) is HtmlResponse
    assert type(response_from_text("\ufeff<?xml version='1.0'?><a/>")) is XmlResponse


@pytest.mark.parametrize(
    "saved",
    [
        "<p>café €".encode(),
        "<p>café €".encode("utf-8-sig"),
        codecs.BOM_UTF16_LE + "<p>café €".encode("utf-16-le"),
        "<meta charset=windows-1252>\r\n<p>café €".encode("cp1252"),
    ],
)
@pytest.mark.parametrize("name", ["page.html", "PAGE.HTM"])
def test_a_file_however_it_was_saved(tmp_path, saved, name):
    (tmp_path / name).write_bytes(saved)
    response = response_from_file(tmp_path / name, "http://a.test/list.json", status=404)
    assert (type(response), response.status) == (HtmlResponse, 404)
    assert response.css("p::text").get() == "café €"
