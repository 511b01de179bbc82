import gzip
import threading

import pytest
import pytest_twisted

from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Response
from minicrawl.spiders import SitemapSpider
from tests.support.crawling import crawl
from tests.support.site import Reply

URL = "http://a.test/"
BOTH = [URL + "1?a=1&b=2", URL + "2"]


def sitemap(*locations, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{location}</loc></{entry}>" for location in locations)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


class Pages(SitemapSpider):
    name = "pages"

    def parse(self, response):
        yield {"url": response.url}


def requests(body, **attributes):
    body = body.encode() if isinstance(body, str) else body
    spider = Pages(sitemap_urls=URL + "map", **attributes)
    [start] = spider.start_requests()
    return list(start.callback(Response(start.url, body=body)))


CLEAN = sitemap(URL + "1?a=1&amp;b=2", URL + "2")
BODIES = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16": CLEAN.encode("utf-16"),
    "noise first": f"\ufeff\n<b>Warning</b><?xml version='1.0'?><!-- made by x -->{CLEAN}",
    "noise last": f"{CLEAN}<script>x</script>",
    "root in a comment": f"<!-- see the <sitemapindex> too -->{CLEAN}",
    "an image first": CLEAN.replace("<loc>", "<i:loc xmlns:i='urn:i'>/a.png</i:loc><loc>"),
    "cut short": CLEAN.removesuffix("</urlset>"),
    "bare ampersand": sitemap(*BOTH),
    "cdata": sitemap(*(f"\n <![CDATA[{url}]]> " for url in BOTH)),
    "relative": sitemap("//a.test/1?a=1&#38;b=2", "/2"),
    "bad entries": sitemap("", "http://[x", "file:///x", "mailto:a", *BOTH),
    "prefixes": CLEAN.replace("<", "<s:").replace("<s:/", "</s:").replace("xmlns", "xmlns:s"),
    "undeclared prefixes": CLEAN.replace("<", "<s:").replace("<s:/", "</s:"),
    "rss": f"""<rss xmlns:a="urn:a"><channel><link>/home</link><image><url>/logo</url></image>
        <item><guid>{URL}id</guid><link>{BOTH[0]}</link><a:link rel="self" href="/x"/></item>
        <item><guid>{BOTH[1]}</guid></item>
        <item><guid isPermaLink="false">{URL}id</guid></item></channel></rss>""",
    "rss 1.0": f"""<rdf:RDF xmlns:rdf="urn:r" xmlns="http://purl.org/rss/1.0/">
        <item><link>{BOTH[0]}</link></item><item><link>/2</link></item></rdf:RDF>""",
    "atom": """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/d/"><link href="/home"/>
        <entry><link rel="edit" href="/x"/><link href="../1?a=1&amp;b=2"/></entry>
        <entry xml:base="/"><link type="audio/ogg" href="x"/><link rel="alternate" href="2"/>
        </entry></feed>""",
    "text": f"\ufeff{BOTH[0]}\r\n\r\n# note\r\n {BOTH[1]} ",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_sitemaps_as_sites_serve_them(body):
    assert [request.url for request in requests(body)] == BOTH


def test_entities_are_not_resolved():
    body = '<!DOCTYPE urlset [<!ENTITY e "expanded">]>' + sitemap(URL + "&e;")
    assert [request.url for request in requests(body)] == [URL + "&e;"]


def test_a_page_that_is_no_sitemap_is_named(caplog):
    assert requests(f"<html>\n{URL}\n<rdf:RDF/></html>") == []
    assert f"{URL}map is not a sitemap" in caplog.text


def test_robots_txt_is_not_taken_for_a_text_sitemap():
    [request] = requests(f"# See\n{URL}terms\nSitemap: {URL}real.xml")
    assert request.url == URL + "real.xml"


def test_rules_filter_and_alternates():
    body = """<urlset xmlns:x="http://www.w3.org/1999/xhtml">
        <url><loc>/old</loc><lastmod>1999</lastmod></url>
        <url><loc>/é</loc><lastmod>2020</lastmod><x:link href="/de"/><x:link href="/no"/></url>
        </urlset>"""
    found = requests(
        body,
        sitemap_rules=[("é|old", "parse"), ("é|de", len)],
        sitemap_alternate_links=True,
        sitemap_filter=lambda entries: (each for each in entries if each["lastmod"] > "2000"),
    )
    assert [(r.url, r.callback.__name__) for r in found] == [
        (URL + "%C3%A9", "parse"),
        (URL + "de", "len"),
    ]
    with pytest.raises(ConfigurationError, match="gone"):
        Pages(sitemap_rules=[("", "gone")])


@pytest.mark.parametrize(
    "entry",
    [
        "<rss><item><link>/a</link><pubDate>Tue, 05 Mar 2024 09:00:00 GMT</pubDate></item></rss>",
        "<feed><entry><link href='/a'/><updated>2024-03-05T09:00:00+00:00</updated></entry></feed>",
    ],
)
def test_the_date_in_a_feed_is_its_lastmod(entry):
    seen = []
    requests(entry, sitemap_filter=lambda entries: seen.extend(entries) or ())
    assert [each["lastmod"] for each in seen] == ["2024-03-05T09:00:00+00:00"]


def test_requests_can_be_stored():
    [request] = requests(sitemap("/a", root="sitemapindex", entry="sitemap"))
    assert request.to_dict(spider=request.callback.__self__)["callback"] == "_parse_sitemap"


@pytest_twisted.ensureDeferred
async def test_from_robots_txt_to_pages(site, caplog):
    site["/robots.txt"] = "User-agent: *\nSITEMAP: /index # all\nSitemap: file:///x"
    site["/index"] = sitemap("/map", "/map-huge", "/other", root="sitemapindex", entry="sitemap")
    site["/map"] = Reply(gzip.compress(sitemap("/page").encode()))
    site["/map-huge"] = Reply(gzip.compress(sitemap("/lost", " " * 20_000).encode()))
    site["/page"] = "Hello"
    run = await crawl(
        Pages,
        {"DOWNLOAD_MAXSIZE": 10_000},
        sitemap_urls=["no scheme", site.url("/robots.txt")],
        sitemap_follow=["map"],
    )
    assert run.items == [{"url": site.url("/page")}]
    assert sorted(site.targets) == ["/index", "/map", "/map-huge", "/page", "/robots.txt"]
    assert "DOWNLOAD_MAXSIZE" in caplog.text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest_twisted.ensureDeferred
async def test_a_large_sitemap_is_read_off_the_reactor(site, pack):
    threads = {}

    class Watched(Pages):
        def _get_sitemap_body(self, response):
            threads["read"] = threading.current_thread()
            return super()._get_sitemap_body(response)

        def sitemap_filter(self, entries):
            threads["filter"] = threading.current_thread()
            return entries

    body = pack(sitemap(*(f"/{n}" for n in range(10_000))).encode())
    site["/map"], site["/9999"] = Reply(body), "last"
    run = await crawl(Watched, sitemap_urls=site.url("/map"), sitemap_rules=[("9999", "parse")])
    assert run.items == [{"url": site.url("/9999")}]
    assert threads["read"] is not threads["filter"] is threading.main_thread()
    assert len(requests(body)) == 10_000
