import pytest
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import CloseSpider
from minicrawl.spiders import CSVFeedSpider, XMLFeedSpider
from tests.support.crawling import crawl
from tests.support.site import Reply


async def read(site, body, base, **members):
    site["/feed"] = Reply(body, headers={"Content-Type": "application/octet-stream"})
    spider = type("Feed", (base,), {"name": "feed", **members})
    return await crawl(spider, start_urls=[site.url("/feed")])


def text_of_node(self, response, node):
    return {"n": node.xpath("string()").get()}


@pytest.mark.parametrize("iterator", ["iternodes", "xml", "html"])
@ensureDeferred
async def test_each_iterator(site, iterator):
    body = "<r><item>1</item><item>é</item></r>"
    run = await read(site, body, XMLFeedSpider, iterator=iterator, parse_node=text_of_node)
    assert run.items == [{"n": "1"}, {"n": "é"}]


@pytest.mark.parametrize("iterator", ["iternodes", "xml"])
@ensureDeferred
async def test_the_spiders_prefix_names_a_default_namespace(site, iterator):
    run = await read(
        site,
        '<feed xmlns="urn:a"><entry><id>7</id></entry></feed>',
        XMLFeedSpider,
        iterator=iterator,
        namespaces=[("a", "urn:a")],
        itertag="a:entry",
        parse_node=lambda self, response, node: {"id": node.xpath("a:id/text()").get()},
    )
    assert run.items == [{"id": "7"}]


@ensureDeferred
async def test_an_unknown_iterator(site, caplog):
    run = await read(site, "<r/>", XMLFeedSpider, iterator="sax")
    assert run.crawler.failed
    assert "Use 'iternodes', 'xml' or 'html'" in caplog.text


@ensureDeferred
async def test_the_csv_options_and_hooks(site):
    run = await read(
        site,
        "junk1:'a:b'\n",
        CSVFeedSpider,
        delimiter=":",
        quotechar="'",
        headers=["n", "text"],
        adapt_response=lambda self, response: response.replace(body=response.body[4:]),
        parse_row=lambda self, response, row: row,
        process_results=lambda self, response, results: [*results, {"count": len(results)}],
    )
    assert run.items == [{"n": "1", "text": "a:b"}, {"count": 1}]


def plain(self, response, row):
    yield {"n": int(row["n"])}


async def coroutine(self, response, row):
    return {"n": int(row["n"])}


async def generator(self, response, row):
    yield {"n": int(row["n"])}


@pytest.mark.parametrize("parse_row", [plain, coroutine, generator])
@ensureDeferred
async def test_a_bad_row_costs_only_itself(site, parse_row):
    run = await read(site, "n\n1\nx\n3\n", CSVFeedSpider, parse_row=parse_row)
    assert run.items == [{"n": 1}, {"n": 3}]
    assert run.stats["spider_exceptions/ValueError"] == 1
    assert run.crawler.failed


@ensureDeferred
async def test_a_row_can_close_the_spider(site):
    def parse_row(self, response, row):
        if row["n"] == "2":
            raise CloseSpider("enough")
        return row

    run = await read(site, "n\n1\n2\n3\n", CSVFeedSpider, parse_row=parse_row)
    assert (run.items, run.stats["finish_reason"]) == ([{"n": "1"}], "enough")
