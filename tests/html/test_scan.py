"""Pages are scanned in place of being parsed, and a spider cannot tell."""

import copy
import json
import logging
import pickle
from collections import Counter

import frostwork
import pytest
from pytest_twisted import ensureDeferred

from minicrawl import FormRequest, Request, Selector
from minicrawl._selecting.hazards import libraries_agree
from minicrawl.http import HtmlResponse
from minicrawl.linkextractors import LinkExtractor
from minicrawl.loader import ItemLoader
from tests.support import cli
from tests.support.crawling import crawl, spider
from tests.support.fuzzer import URL, Scanner, differences, no_net

pytestmark = pytest.mark.skipif(not libraries_agree(), reason="These libraries do not scan.")

PAGE = """<!doctype html><html><head><title>Teas</title><base href="/shop/"></head><body>
<nav><a href="a?x=1&amp;y=2" rel="nofollow">First <b>tea</b></a><a class=next href='b'>On</a></nav>
<ul><li class="tea" data-id="1"><h2> Green  tea </h2><em>12.50</em><em>13</em></li>
<li class="tea" data-id=2 title="a > b"><h2>Black</h2></li></ul>
<form action="/find"><input name="q" value="pot"></form></body></html><!-- cached -->
"""
LEARNING_PAGES = 5


def load(response):
    loader = ItemLoader({}, response=response)
    loader.add_css("names", "h2::text")
    loader.nested_css("li.tea").add_xpath("ids", "@data-id")
    return loader.load_item()


def urls(requests):
    return [request.url for request in requests]


SCANNED = {
    "get": lambda r: [r.css("title::text").get(), r.xpath("//h3/text()").get("none")],
    "re": lambda r: [r.css("em::text").re(r"\d+"), r.css("em::text").re_first(r"\.(\d+)")],
    "selectors": lambda r: [repr(each) for each in r.css("em::text, h2::text")],
    "attrib": lambda r: [r.css("a").attrib, [row.attrib for row in r.css(".tea") if row]],
    "rows": lambda r: [
        (row.xpath("normalize-space(h2)").get(), len(row.xpath("./em")), row.css("em::text").get())
        for row in r.css("li.tea")
    ],
    "absolute in a row": lambda r: [row.xpath("//h2/text()").getall() for row in r.css("li")],
    "label": lambda r: r.xpath("//h2[contains(., 'Green')]/following-sibling::em/text()").getall(),
    "loader": load,
    "follow": lambda r: urls(r.follow(link) for link in r.css("nav a")),
    "follow_all": lambda r: urls([*r.follow_all(css="a"), *r.follow_all(css=".next")]),
    "extractor": LinkExtractor().extract_links,
    "regions": LinkExtractor(restrict_css=".next", restrict_xpaths="//nav").extract_links,
}
PARSED = {
    "outer_html": lambda r: [r.css("title::text").get(), r.css("li").get()],
    "root": lambda r: [r.css("title::text").get(), FormRequest.from_response(r).url],
    "unsupported_query": lambda r: [r.css("title::text").get(), r.xpath("count(//li)").get()],
}


def plain(page=PAGE):
    return HtmlResponse(URL, body=page.encode(), encoding="utf-8")


def taught(callback):
    scanner = Scanner()
    for _ in range(LEARNING_PAGES):
        callback(scanner.response(PAGE.encode()))
    scanner.stats.clear()
    return scanner


@pytest.mark.parametrize("name", SCANNED)
def test_a_callback_soon_needs_no_tree(name, monkeypatch):
    callback = SCANNED[name]
    expected = callback(plain())
    scanner = taught(callback)
    monkeypatch.setattr("parsel.selector.create_root_node", None)
    assert callback(scanner.response(PAGE.encode())) == expected
    assert scanner.stats == {"scan/pages": 1}


@pytest.mark.parametrize("reason", PARSED)
def test_a_callback_that_needs_the_tree_is_hardly_scanned(reason):
    callback = PARSED[reason]
    expected = callback(plain())
    scanner = Scanner()
    assert all(callback(scanner.response(PAGE.encode())) == expected for _ in range(300))
    assert scanner.stats["scan/pages"] <= 10
    assert scanner.stats[f"scan/tree/{reason}"] > 0
    assert scanner.stats["scan/tree/callback_needs_tree"] > 280


@pytest.mark.parametrize(
    ("markup", "is_scanned"),
    [
        ("<picture><source srcset=a><img src=b>c</picture><h2>d<WBR>e</h2>", True),
        ("<script>'<wbr>'</script><h2 title='<source >'>a</h2>", True),
        ("<h2 title='<source >'>a<wbr>b</h2>", False),
        ("<embed>a</embed>b", False),
        ("</body></html><h2>late</h2>", False),
        ("<script><!--><script></script><h2>a</h2></script>", False),
        ("<h2 class='a\fb'>&fjlig;</h2>", False),
        ("<h2>&nvlt;</h2>", False),
        ("<div>" * 3000 + "<h2>deep</h2>", False),
        ("<div>" * 500 + "<h2>deep and long</h2>" + "x" * 600_000, False),
        (f"<{'n' * 100}a>a</{'n' * 100}b>b", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_markup_that_the_two_read_differently(markup, is_scanned):
    def callback(response):
        rows = [row.xpath("text()").getall() for row in response.css("body *")]
        return rows, response.css("h2::attr(title)").getall()

    page = PAGE.replace("<ul>", f"{markup}<ul>")
    with no_net():
        scanner = taught(callback)
        assert callback(scanner.response(page.encode())) == callback(plain(page))
    assert scanner.stats == {"scan/pages" if is_scanned else "scan/tree/markup": 1}


@pytest.mark.parametrize(
    ("page", "text"), [(b"<p><script>a</script", "a</script"), (b"<frameset><1</frameset>m", "<1m")]
)
def test_a_page_that_breaks_off_or_has_text_for_frames(page, text):
    def callback(response):
        return response.css("::text").getall()

    assert callback(taught(callback).response(page)) == [text]


@pytest.mark.parametrize("is_scanned", [True, False])
def test_what_was_found_before_the_tree_changed_stays_as_it_was(is_scanned):
    def callback(response, drops=False):
        rows = response.css("li")
        prices = rows[0].css("em")
        names = response.css("h2::text")
        if drops:
            response.css("li")[0].drop()
            assert [each.get() for each in prices] == ["<em>12.50</em>", "<em>13</em>"]
        return names.getall(), rows[1].attrib["data-id"], response.css("h2::text").getall()

    response = taught(callback).response(PAGE.encode()) if is_scanned else plain()
    assert callback(response, drops=True) == ([" Green  tea ", "Black"], "2", ["Black"])
    assert len(Selector(response).css("li")) == 2


def test_a_loop_over_values_may_need_the_tree():
    page = plain()
    found = [page.css("title").get() for _ in page.css("h2::text")]
    assert found == ["<title>Teas</title>"] * 2


def test_an_extractor_takes_odd_options_as_it_does_without_a_scan():
    page = PAGE.replace("<ul>", "<a 1st=c><x-link data_to=d></x-link></a><ul>")
    for extractor in (LinkExtractor(attrs="1st"), LinkExtractor(tags="x-link", attrs="data_to")):
        response = taught(extractor.extract_links).response(page.encode())
        assert extractor.extract_links(response) == extractor.extract_links(plain(page)) != []
    with pytest.raises(ValueError, match="XPath error"):
        LinkExtractor(restrict_xpaths="//a[").extract_links(Scanner().response(PAGE.encode()))


def test_queries_made_from_page_data_are_not_learnt():
    scanner = Scanner()
    for number in range(400):
        response = scanner.response(PAGE.encode())
        title = response.css("title::text").get()
        name = response.css(f"[data-id='{number}'] h2::text").get() if number % 4 == 2 else None
        assert (title, name) == ("Teas", "Black" if number == 2 else None)
    assert scanner.stats["scan/tree/new_query"] <= 102
    assert scanner.stats["scan/checked"] < 10


def test_a_plan_has_a_limit_and_forgets_what_is_no_longer_asked():
    scanner = Scanner()
    for _ in range(3):
        response = scanner.response(PAGE.encode())
        assert not any(response.css(f".c{number}::text") for number in range(200))
    for _ in range(700):
        scanner.stats.clear()
        assert scanner.response(PAGE.encode()).css("title::text").get() == "Teas"
    assert scanner.stats["scan/pages"] == 1


def test_a_difference_gets_the_answer_of_the_tree_and_ends_the_scanning(monkeypatch, caplog):
    extract = frostwork.Page.extract

    def shout(page, html, *arguments, **options):
        return extract(page, html.upper(), *arguments, **options)

    monkeypatch.setattr(frostwork.Page, "extract", shout)
    scanner = Scanner()
    with caplog.at_level(logging.WARNING):
        titles = {scanner.response(PAGE.encode()).css("title::text").get() for _ in range(10)}
    assert titles == {"Teas"}
    assert scanner.stats["scan/tree/differed"] == 8
    [warning] = caplog.messages
    assert URL in warning and "'title::text'" in warning


def test_a_version_that_was_not_tried_is_not_used(monkeypatch):
    monkeypatch.setattr(frostwork, "__version__", "0.3.0")
    scanner = taught(SCANNED["get"])
    assert scanner.response(PAGE.encode()).css("title::text").get() == "Teas"
    assert scanner.stats == {"scan/tree/library_versions": 1}


def test_a_scanned_response_can_be_stored():
    response = taught(load).response(PAGE.encode())
    item = load(response)
    assert load(pickle.loads(pickle.dumps(response))) == load(copy.deepcopy(response)) == item


@pytest.mark.parametrize(
    ("settings", "meta", "scanned"),
    [({}, {}, 18), ({"HTML_PARSER": "lxml"}, {}, None), ({}, {"html_parser": "lxml"}, None)],
)
@ensureDeferred
async def test_a_crawl_scans_unless_it_is_told_not_to(site, settings, meta, scanned):
    def start_requests(self):
        return (Request(site.url(f"/?{number}"), meta=meta) for number in range(20))

    def parse(self, response):
        yield load(response)

    site["/"] = PAGE
    run = await crawl(spider(start_requests=start_requests, parse=parse), settings)
    assert run.items == [{"names": [" Green  tea ", "Black"], "ids": ["1", "2"]}] * 20
    assert run.stats.get("scan/pages") == scanned


def test_the_workers_of_a_job_scan(site, tmp_path):
    site["/"] = PAGE
    source = f"""
        import minicrawl

        class Teas(minicrawl.Spider):
            name = "teas"
            start_urls = [f"{site.url()}?{{number}}" for number in range(40)]

            def parse(self, response):
                yield {{"title": response.css("title::text").get()}}
    """
    cli.write(tmp_path / "teas.py", source)
    result = cli.run(
        "runspider", "teas.py", "--workers=2", "-sJOBDIR=job", "-Ot.json", cwd=tmp_path
    )
    assert json.loads((tmp_path / "t.json").read_text()) == [{"title": "Teas"}] * 40
    assert "'scan/pages': 3" in result.stderr


def test_made_up_callbacks_get_parsels_answers_on_made_up_pages():
    totals = Counter()
    assert [each for seed in range(30) for each in differences(seed, totals)] == []
    assert totals["without a tree"] > totals["pages"] / 4
