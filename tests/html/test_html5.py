import sys
from itertools import product

import pytest
from lxml.html import defs
from selectolax.lexbor import LexborHTMLParser

from minicrawl import FormRequest, Request, Selector
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import HtmlResponse, RenderedResponse, TextResponse, XmlResponse
from tests.support.crawling import crawl, spider
from tests.support.libraries import needs_html5_tokens
from tests.support.misnested import response_to
from tests.support.site import redirect

URL = "http://a.test/"
TABLE = "<table><tr><td>1</table>"
CELL = "table > tbody > tr > td::text"


@pytest.mark.parametrize(
    ("page", "css", "texts"),
    [
        (TABLE, CELL, ["1"]),
        (f"<a>{TABLE}</a>", "a td::text", ["1"]),
        ("<ul><li><div>1</li><li><div>2</li></ul>", "ul > li > div::text", ["1", "2"]),
        ("<h1>a<WBR>b<embed>c</h1>", "h1::text", ["a", "b", "c"]),
        ("<b>1<p>2</b>3", "p > b::text, p::text", ["2", "3"]),
        ("<table>1<tr><td>2", "body::text", ["1"]),
        ("<p><table><div>1", "p > div::text", ["1"]),
        ("<p><b><p><textarea>1</textarea>", "textarea::text", ["1"]),
        ("<wbr><script>w('<wbr>&amp;')</script>", "script::text", ["w('<wbr>&amp;')"]),
        ("<noscript><img src=1><div></noscript><title>2</title>", "head > title::text", ["2"]),
        (
            "<body><noscript><picture><source><img src=1></noscript>",
            "picture > img::attr(src)",
            ["1"],
        ),
        ("<template><template><p>1<wbr>2</template></template>", "p::text", ["1", "2"]),
        pytest.param(
            "<div><plaintext>1</div>", "plaintext::text", ["1</div>"], marks=needs_html5_tokens
        ),
        ("<svg><linearGradient id=1 /></svg>", "svg > linearGradient::attr(id)", ["1"]),
        ("<o:p @click=a 1=b><i>é</i></o:p>", "body > * > i::text", ["é"]),
        ("", "body", ["<body></body>"]),
    ],
)
def test_selectors_see_what_a_browser_builds(page, css, texts):
    assert response_to(page).css(css).getall() == texts


def test_lxml_undoes_no_nesting_that_lexbor_allows():
    tags = sorted(defs.tags - {"isindex"} | {"listing", "xmp", "bgsound"})
    parents = "a address b dd dir dl dt font h3 i legend li listing menu ol option p pre u ul"
    for parent, child in product(parents.split(), tags):
        page = f"<{parent}><{child} id=c></{child}></{parent}>"
        if (node := LexborHTMLParser(page).css_first("body #c")) is not None:
            found = response_to(page).css("#c")[0].root
            assert found.getparent().tag == node.parent.tag, page


def test_a_form_in_a_table_keeps_the_controls_that_a_browser_moves():
    page = response_to(
        "<table><form action=/a><tr><td><input name=a value=1></td></tr></form>"
        "<form action=/b><input type=hidden name=b value=2><input name=c value=3></form></table>"
        "<form action=/c><form action=/d><input name=d value=4></form><input name=e value=5>"
    )
    sent = [FormRequest.from_response(page, formnumber=number).url for number in range(3)]
    assert sent == [URL + "a?a=1", URL + "b?c=3&b=2", URL + "c?d=4"]


def test_copies_and_new_selectors_keep_the_parser():
    page = response_to("<p>")
    assert page.replace(body=TABLE).css(CELL).get() == "1"
    assert page.replace(body=TABLE, cls=TextResponse).css(CELL).get() == "1"
    assert Selector(page.replace(body=TABLE)).css(CELL).get() == "1"


def test_xml_and_json_are_not_read_as_html():
    page = response_to("")
    assert page.replace(body="<A>1</A>", cls=XmlResponse).xpath("/A/text()").get() == "1"
    assert page.replace(body='{"a": 1}', cls=TextResponse).jmespath("a").get() == 1


def test_a_response_that_was_read_before_it_had_a_request_is_read_again():
    page = HtmlResponse(URL, body=TABLE.encode())
    assert not page.css(CELL)
    page.request = Request(URL, meta={"html_parser": "html5"})
    assert page.css(CELL).get() == "1"


def test_xhtml_keeps_what_follows_a_script_that_closes_itself():
    request = Request(URL, meta={"html_parser": "html5"})
    headers = {"Content-Type": "application/xhtml+xml"}
    page = HtmlResponse(
        URL, body=b'<script src="a"/><h1>Tea</h1>', headers=headers, request=request
    )
    assert page.css("h1::text").get() == "Tea"


def test_a_rendered_page_keeps_the_tree_of_its_browser():
    assert RenderedResponse(URL, body=f"<a>{TABLE}</a>".encode()).css("a td")


async def test_meta_wins_over_the_setting_after_redirects_and_from_the_cache(site, tmp_path):
    site["/"] = redirect("/table")
    site["/table"] = f"<meta http-equiv=refresh content=900><base href=/>{TABLE}"

    def start_requests(self):
        yield Request(site.url("/"))
        yield Request(site.url("/table?lxml"), meta={"html_parser": "lxml"})

    def parse(self, response):
        yield {response.html_parser: response.css(CELL).get()}

    settings = {"HTML_PARSER": "html5", "HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    for _ in range(2):
        run = await crawl(spider(start_requests=start_requests, parse=parse), settings)
        assert sorted(run.items, key=str) == [{"html5": "1"}, {"lxml": None}]
    assert run.stats["httpcache/hit"] == 3


async def test_a_wrong_setting_is_refused_at_the_start():
    with pytest.raises(ConfigurationError, match="HTML_PARSER is 'html5lib'"):
        await crawl(spider(), {"HTML_PARSER": "html5lib"})


async def test_a_missing_library_is_refused_at_the_start(monkeypatch):
    monkeypatch.setitem(sys.modules, "selectolax.lexbor", None)
    monkeypatch.delitem(sys.modules, "minicrawl._html.html5", raising=False)
    with pytest.raises(ConfigurationError, match="pip install -U selectolax"):
        await crawl(spider(), {"HTML_PARSER": "html5"})


def test_a_wrong_value_in_meta_is_named():
    with pytest.raises(ConfigurationError, match=r"html_parser.* is 'chrome'"):
        response_to("<p>", "chrome").css("p")
