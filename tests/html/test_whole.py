import pytest
from lxml import etree, html

from minicrawl import FormRequest, Selector
from minicrawl.http import HtmlResponse, XmlResponse
from minicrawl.http.refresh import get_meta_refresh
from minicrawl.linkextractors import LinkExtractor
from tests.support.misnested import response_to

URL = "http://a.test/"
REST = (
    "<base href=/shop/><meta http-equiv=refresh content='1; url=on'>"
    "<a href=tea>Tea</a><form id=in action=enter><input name=t value=7></form>"
)
BEGINNINGS = {
    "end tag": "<html><body><form id=find></form></body></html>",
    "two end tags": "<p>a</p></html><!-- cached --><p>b</p></html>",
    "second root": "<html><body>Notice</body></html><!doctype html><html><head></head><body>",
    "no body": "<html><head><title>t</title></head></html>",
    "empty root": "<html></html>",
    "deep": "<font>" * 2100,
    "deep, then an end tag": "<div>" * 2100 + "</html>",
    "huge text": f"<p>{'x' * 10_100_000}</p>",
}


@pytest.mark.parametrize("parser", ["lxml", "html5"])
@pytest.mark.parametrize("beginning", BEGINNINGS)
def test_every_reader_sees_the_rest_of_a_page(beginning, parser, caplog):
    page = BEGINNINGS[beginning] + REST
    response = response_to(page, parser)
    assert get_meta_refresh(response) == (1, URL + "shop/on")
    assert [link.url for link in LinkExtractor().extract_links(response)] == [URL + "shop/tea"]
    assert FormRequest.from_response(response, formid="in").url == URL + "shop/enter?t=7"
    for selector in (response.selector, Selector(response), Selector(text=page)):
        assert selector.css("body a::text").getall() == ["Tea"]
        assert selector.xpath("//a/text()").getall() == ["Tea"]
    assert not caplog.records


def test_joined_roots_keep_their_order_and_attributes():
    page = Selector(
        text="<body class=a>1</body>2<p>3</p></html>4<script>5</script></html>"
        "<html lang=en><head><title>T</title></head><body class=b id=c>6"
    )
    assert "".join(page.css("body ::text").getall()) == "123456"
    assert page.xpath("/html/head/title/text()").get() == "T"
    assert (page.attrib, page.css("body").attrib) == ({"lang": "en"}, {"class": "a", "id": "c"})


def test_html5_lays_thousands_of_unclosed_tags_side_by_side():
    response = response_to("<div>é" * 12_000 + "<table><td>end</table>", "html5")
    assert response.css("div::text").getall() == ["é"] * 12_000
    assert response.css("table > tbody > tr > td::text").get() == "end"
    assert len(response.xpath("//td/ancestor::*")) < 600


def test_thousands_of_tags_that_need_no_end_leave_a_browsers_tree_as_it_is():
    response = response_to("<a><table><td>in</table></a>" + "<br>" * 12_000, "html5")
    assert response.css("a td::text").get() == "in"


def test_the_rows_of_a_deep_page_keep_their_shape_and_text():
    row = "<font v:x='\"'><span class=row><b>{0}</b> é&lt;<br></span><script>a<{0}</script>"
    page = "".join(row.format(number) for number in range(2500))
    response = HtmlResponse(URL, body=page, encoding="latin-1")
    assert response.css("font > .row > b::text").getall() == [str(n) for n in range(2500)]
    assert response.css(".row::text").getall() == [" é<"] * 2500
    assert response.css("script::text")[-1].get() == "a<2499"
    assert response.css("font")[-1].attrib == {"v:x": '"'}


@pytest.mark.parametrize("end", ["", "\n", "\n<!-- 3 ms -->\n<!-- cached -->\n"])
def test_a_sound_page_has_exactly_the_tree_of_lxml(end):
    page = f"<!doctype html><html><head></head><body><table><tr><td>a</table></body></html>{end}"
    root = HtmlResponse(URL, body=page, encoding="utf-8").selector.root
    assert etree.tostring(root) == etree.tostring(html.document_fromstring(page.strip()))


def test_what_cannot_be_read_whole_is_reported(caplog):
    assert XmlResponse(URL, body=b"<a>1</a>\n<a>2</a>").xpath("//a/text()").getall() == ["1"]
    assert f"stopped at line 2 of {URL}" in caplog.text


@pytest.mark.filterwarnings("ignore:Input data is too big")
def test_a_limit_that_the_user_wants_is_kept_and_reported(caplog):
    assert not Selector(text="<b>" * 300 + "<p>", huge_tree=False).css("p")
    assert "Excessive depth" in caplog.text
