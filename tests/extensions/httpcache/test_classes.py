import json
import zlib
from datetime import date

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.http import HtmlResponse, Response, TextResponse
from tests.support.crawling import crawl, spider

URL = "http://a.test/"


class Rendered(HtmlResponse):
    attributes = (*HtmlResponse.attributes, "extra")

    def __init__(self, *args, extra=None, **kwargs):
        super().__init__(*args, **kwargs)
        self.extra = extra


@pytest.fixture
def get(tmp_path):
    """The response that a callback gets, where the handler would give this one."""

    async def run(response):
        class Handler:
            def download_request(self, request):
                return response

        settings = {
            "HTTPCACHE_ENABLED": True,
            "HTTPCACHE_DIR": tmp_path,
            "DOWNLOAD_HANDLERS": {"http": Handler},
        }
        teas = spider(start_urls=[URL], parse=lambda self, response: {"response": response})
        return (await crawl(teas, settings)).items[0]["response"]

    return run


def rewrite_entry(folder, change):
    [path] = folder.rglob("response.v1")
    _, line, body = path.read_bytes().split(b"\n", 2)
    facts = json.loads(line)
    change(facts)
    content = b"%b\n%b" % (json.dumps(facts).encode(), body)
    path.write_bytes(b"minicrawl-cache 1 %08x\n%b" % (zlib.crc32(content), content))


@ensureDeferred
async def test_a_subclass_comes_back_with_its_attributes(get):
    extra = {"png": b"\x89", "taken": date(2020, 1, 2)}
    await get(Rendered(URL, body="é", encoding="latin-1", flags=["drawn"], extra=extra))
    cached = await get(None)
    assert (type(cached), cached.text, cached.extra) == (Rendered, "é", extra)
    assert cached.flags == ["drawn", "cached"]


@ensureDeferred
async def test_a_page_without_headers_stays_html(get):
    await get(HtmlResponse(URL, body=b"tea"))
    assert type(await get(None)) is HtmlResponse


@ensureDeferred
async def test_an_attribute_that_cannot_be_stored_is_left_out_with_a_warning(get, caplog):
    await get(Rendered(URL, body=b"tea", extra=object()))
    cached = await get(None)
    assert (cached.text, cached.extra) == ("tea", None)
    assert "leaves out Rendered.extra" in caplog.text


@pytest.mark.parametrize("name", [None, "gone:Rendered", "subprocess:Popen"])
@ensureDeferred
async def test_an_entry_with_no_class_to_build_gives_a_plain_response(get, tmp_path, name):
    await get(Response(URL, body=b"tea"))
    rewrite_entry(
        tmp_path, lambda facts: facts.update({"class": name}) if name else facts.pop("class")
    )
    cached = await get(None)
    assert (type(cached), cached.text) == (TextResponse, "tea")
