import pytest
import pytest_twisted

from minicrawl.exceptions import ConfigurationError
from minicrawl.linkextractors import LinkExtractor
from minicrawl.spiders import CrawlSpider, Rule
from tests.support.crawling import crawl
from tests.support.site import Reply


@pytest.fixture
def shop(site):
    site["/"] = '<a href="/list">All</a> <a href="/tea/1">Sencha</a> <a href="/gone">Old</a>'
    site["/list"] = '<a href="/tea/2">Assam</a> <a href="/notes">Notes</a>'
    site["/tea/1"] = site["/tea/2"] = '<a href="/behind-a-tea">More</a>'
    site["/notes"] = Reply('<a href="/tea/3">', headers={"Content-Type": "text/plain"})
    return site


class Teas(CrawlSpider):
    name = "teas"
    rules = [Rule(LinkExtractor("/tea/"), "parse", cb_kwargs={"kind": "tea"}), Rule()]

    def parse(self, response, kind):
        yield {kind: response.meta["link_text"]}


async def names(spidercls, shop, settings=None):
    run = await crawl(spidercls, settings, start_urls=[shop.url()])
    return sorted(value for item in run.items for value in item.values())


@pytest_twisted.ensureDeferred
async def test_a_link_goes_to_its_first_rule_and_only_html_is_followed(shop):
    assert await names(Teas, shop) == ["Assam", "Sencha"]
    assert sorted(shop.targets) == ["/", "/gone", "/list", "/notes", "/tea/1", "/tea/2"]


@pytest_twisted.ensureDeferred
async def test_following_can_be_switched_off(shop):
    await names(Teas, shop, {"CRAWLSPIDER_FOLLOW_LINKS": False})
    assert shop.targets == ["/"]


@pytest_twisted.ensureDeferred
async def test_the_hooks_of_a_rule(shop):
    class Hooked(Teas):
        rules = [
            Rule(LinkExtractor("gone"), errback="lost"),
            Rule(callback="parse", process_links="no_teas", process_request="label", follow=True),
        ]

        def lost(self, failure):
            return {"status": str(failure.value.response.status)}

        def no_teas(self, links):
            return [link for link in links if "tea" not in link.url]

        def label(self, request, response):
            return None if "notes" in request.url else request.replace(cb_kwargs={"kind": "page"})

    assert await names(Hooked, shop) == ["404", "All"]


@pytest_twisted.ensureDeferred
async def test_async_callbacks_and_the_hooks_of_the_spider(shop):
    class Async(Teas):
        async def parse_start_url(self, response):
            return [{"page": "start"}]

        async def parse(self, response, kind):
            yield {kind: response.meta["link_text"]}

        def process_results(self, response, results):
            return [{"name": value.upper()} for item in results for value in item.values()]

        async def parse_with_rules(self, *args):
            async for output in super().parse_with_rules(*args):
                yield {"name": output["name"] + "!"} if isinstance(output, dict) else output

    assert await names(Async, shop) == ["ASSAM!", "SENCHA!", "START!"]


@pytest_twisted.ensureDeferred
async def test_a_job_keeps_the_requests_of_rules(shop, tmp_path):
    job = {"JOBDIR": str(tmp_path), "CONCURRENT_REQUESTS": 1}
    first = await names(Teas, shop, {**job, "CLOSESPIDER_PAGECOUNT": 1})
    second = await names(Teas, shop, job)
    assert second
    assert sorted(first + second) == ["Assam", "Sencha"]


def test_mistakes_in_rules_are_named(caplog):
    Teas(rules=[Rule(callback="prase")])
    assert "callback is 'prase'" in caplog.text
    with pytest.raises(ConfigurationError, match="process_links is 'nope'"):
        Teas(rules=[Rule(process_links="nope")])
    with pytest.raises(ConfigurationError, match="comma"):
        Teas(rules=Rule())
