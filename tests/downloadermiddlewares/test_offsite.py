import re

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.downloadermiddlewares.offsite import OffsiteMiddleware
from minicrawl.exceptions import IgnoreRequest
from minicrawl.http import Request
from tests.support.components import build, drops
from tests.support.crawling import crawl, spider
from tests.support.libraries import needs_ipv6_urls


def passes(offsite, url, **request):
    try:
        offsite.process_request(Request(url, **request))
    except IgnoreRequest:
        return False
    return True


@pytest.mark.parametrize(
    ("domain", "url", "expected"),
    [
        ("a.example", "http://www.A.example:81/", True),
        ("a.example", "http://nota.example/", False),
        ("a.example", "http://a.example.b.example/", False),
        ("a.example", "http://a.example@b.example/", False),
        ("Bücher.example", "http://xn--bcher-kva.example/", True),
        pytest.param("::1", "http://[::1]:8/", True, marks=needs_ipv6_urls),
    ],
)
def test_domains(domain, url, expected, caplog):
    assert passes(build(OffsiteMiddleware, allowed_domains=[domain])[0], url) == expected
    assert not caplog.text


@pytest.mark.parametrize("entry", ["https://a.example/", "a.example:8080"])
def test_a_url_gets_a_warning_and_counts_as_its_host(entry, caplog):
    offsite = build(OffsiteMiddleware, allowed_domains=[entry])[0]
    assert (passes(offsite, "http://a.example"), passes(offsite, "http://b.example")) == (1, 0)
    assert caplog.text.count("write 'a.example'") == 1


def test_exemptions_stats_and_a_domain_added_midway():
    offsite, crawler = build(OffsiteMiddleware, allowed_domains=["a.example"])
    assert passes(offsite, "http://b.example", dont_filter=True)
    assert passes(offsite, "http://b.example", meta={"allow_offsite": True})
    assert not any(passes(offsite, f"http://b.example/{n}") for n in range(2))
    assert crawler.stats.get_stats() == {"offsite/domains": 1, "offsite/filtered": 2}
    crawler.spider.allowed_domains.append("b.example")
    assert passes(offsite, "http://b.example")


def test_a_subclass_can_give_its_own_pattern():
    class NoSubdomains(OffsiteMiddleware):
        def get_host_regex(self, spider):
            return re.compile(r"^a\.example$")

    offsite = build(NoSubdomains, allowed_domains=["a.example"])[0]
    assert (passes(offsite, "http://a.example"), passes(offsite, "http://w.a.example")) == (1, 0)


@pytest.mark.parametrize("domains", [None, ["127.0.0.1"]])
@ensureDeferred
async def test_links_that_cannot_be_followed_are_counted_and_are_no_errors(site, domains):
    bad = ["http://[x", "mailto:a@a.test", "file:///dev/null", "about:blank", "whatsapp://send"]
    site["/"] = site["/good"] = "page"

    def parse(self, response):
        return [response.follow(link, lambda got: {"url": got.url}) for link in [*bad, "good"]]

    run = await crawl(spider(start_urls=[site.url()], parse=parse, allowed_domains=domains))
    assert run.items == [{"url": site.url("/good")}]
    assert drops(run.crawler) == {"a link that cannot be followed": 5}
    assert set(run.crawler.failures.counts) == {"drop"}


@ensureDeferred
async def test_a_data_url_is_on_no_other_site():
    def parse(self, response):
        yield {"text": response.text}
        yield Request("data:,second")

    run = await crawl(spider(allowed_domains=["a.test"], start_urls=["data:,first"], parse=parse))
    assert run.items == [{"text": "first"}, {"text": "second"}]
