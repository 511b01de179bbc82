"""Damage to one entry, in each reader of XML."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from pytest_twisted import ensureDeferred

from minicrawl.http import XmlResponse
from minicrawl.spiders import SitemapSpider, XMLFeedSpider
from minicrawl.utils.iterators import xmliter_lxml
from minicrawl.utils.sitemap import Sitemap
from tests.support.crawling import crawl
from tests.support.site import Reply

SOUND = '<url id="1"><loc>/thé?a=1&amp;b=2</loc><t><![CDATA[x]]><!-- c --></t></url>'.encode()
LOC = "/thé?a=1&b=2"
# Each damaged entry, and the address that is still read from it.
MENDED = {
    "control code": (b"<url><loc>/a\x01b</loc></url>", "/ab"),
    "reference to one": (b"<url><loc>/a&#1;b</loc></url>", "/ab"),
    "ampersand": (b"<url><loc>/a?b&copy=1&amp;c</loc></url>", "/a?b&copy=1&c"),
    "less than": (b"<url><loc>a < 5 <b and c> d</loc></url>", "a < 5 <b and c> d"),
    "entities": (b"<url><loc>/&uuml;&what;</loc></url>", "/ü&what;"),
    "bad byte": (b"<url><loc>/a\xff</loc></url>", "/a\ufffd"),
    "open field": (b"<url><t>x<loc>/a</loc></url>", "/a"),
    "open entry": (b"<url><loc>/a</loc>", "/a"),
    "open quote": (b'<url><loc>/a</loc><t a="x>y</t></url>', "/a"),
    "open cdata": (b"<url><loc><![CDATA[/a</loc></url>", "/a"),
    "swallowing cdata": (b"<url><loc>/a</loc><t><![CDATA[x</t></url>", "/a"),
    "open comment": (b"<url><loc>/a</loc><!-- x</url>", "/a"),
    "half a tag": (b"<url<loc>/a</loc</url", "/a"),
    "stray ends": (b"<url></b></urlset><loc>/a</loc></url>", "/a"),
    "attributes": (b'<url a=1 a="<" b><loc c="&">/a</loc></url>', "/a"),
    "deep": (b"<url><loc>/a</loc>" + b"<b>" * 3000 + b"</url>", "/a"),
}


class Feed(XMLFeedSpider):
    name = "feed"
    itertag = "url"

    def parse_node(self, response, node):
        return {"loc": node.xpath("string(loc)").get()}


def locations(reader, body):
    if reader == "sitemap":
        return [entry["loc"] for entry in Sitemap(body)]
    items = Feed(iterator=reader)._parse(XmlResponse("http://a.test/", body=body))
    return [item["loc"] for item in items]


each_reader = pytest.mark.parametrize("reader", ["sitemap", "iternodes", "xml", "html"])


@each_reader
@pytest.mark.parametrize(("entry", "loc"), MENDED.values(), ids=MENDED)
def test_a_damaged_entry_is_mended_and_the_others_stay_whole(reader, entry, loc, caplog):
    body = b"<urlset>%b</urlset>" % (SOUND + entry + SOUND * 2)
    assert locations(reader, body) == [LOC, loc, LOC, LOC]
    assert "Entries mended: 1, lost: 0." in caplog.text


@each_reader
@pytest.mark.parametrize("rest", [b"<url><loc>/ha", b"<url><loc><![CDATA[a", b"<url i", b"<url>"])
def test_half_an_entry_is_not_passed_off_as_a_whole_one(reader, rest, caplog):
    assert locations(reader, b"<urlset>" + SOUND + rest) == [LOC]
    assert "lost: 1. It breaks off" in caplog.text


@each_reader
@pytest.mark.parametrize(
    "frame",
    [
        b"<br /><b>Notice</b>: x\n<?xml version='1.0'?><urlset>%b%b</urlset>",
        b"<urlset>%b</urlset><?xml version='1.0'?><urlset>%b</urlset>\0",
        b"<urlset xmlns:a='' xml:id='1 2'><undeclared:t/>%b%b</urlset>",
        b"<urlset><t>B&B<x>%b<!-- <url><loc>/old</loc></url> -->%b</urlset>",
    ],
)
def test_damage_around_the_entries_costs_none(reader, frame, caplog):
    assert locations(reader, frame % (SOUND, SOUND)) == [LOC, LOC]
    assert not caplog.text


TAGS = ["<t", "<t>", "</t>", "<url>", "</url>", "</urlset>", "<!--", "<?", "<![CDATA[", "]]>"]


@given(st.lists(st.sampled_from([*"<>&\"'/= \x0b\ufffe²", "&#0;", "x:", *TAGS]), max_size=12))
def test_no_noise_in_one_entry_reaches_the_next(parts):
    body = b"<urlset><url>&%b</url>%b</urlset>" % ("".join(parts).encode(), SOUND * 2)
    for reader in ("sitemap", "iternodes", "xml"):
        assert locations(reader, body).count(LOC) == 2


def test_a_damaged_feed_keeps_its_entities_namespaces_and_nesting():
    text = """<!DOCTYPE r [<!ENTITY shop "Tea & Co">]><r xmlns:g="urn:g">
        <g:e>&shop;</g:e><g:e>a<g:e>b</g:e></g:e></r>"""
    nodes = xmliter_lxml(text, "e", "urn:g")
    assert [node.xpath("string()").get() for node in nodes] == ["Tea & Co", "b", "ab"]


@pytest.mark.parametrize("text", ["", "Try later", "<html><p>Try later<br></html>"])
def test_what_is_no_feed_is_an_error(text):
    with pytest.raises(etree.XMLSyntaxError, match="No whole <item>"):
        list(xmliter_lxml(text, "item"))


@pytest.mark.parametrize("kind", ["sitemap", "iternodes", "xml"])
@ensureDeferred
async def test_damage_is_counted(site, kind):
    site["/map"] = Reply("<urlset><url><loc>/a?b&c</loc></url><loc>/b</loc></url><url><loc>/c")
    site["/a"] = "page"
    members = {"name": "map", "parse": lambda self, response: {"loc": "/a?b&c"}}
    spider = type("Map", (SitemapSpider,), members) if kind == "sitemap" else Feed
    urls = {"sitemap_urls" if kind == "sitemap" else "start_urls": [site.url("/map")]}
    run = await crawl(spider, iterator=kind, **urls)
    assert run.items == [{"loc": "/a?b&c"}]
    counts = [run.stats[f"xml/{name}"] for name in ("mended_entries", "lost_entries", "cut_files")]
    assert counts == [1, 2, 1]
    assert run.crawler.failed == (kind == "iternodes")  # which alone refuses a part of a feed
