from types import SimpleNamespace

import pytest
from scrapy import Request
from scrapy.resolver import CachingHostnameResolver, CachingThreadedResolver, dnscache
from twisted.internet import reactor
from twisted.internet.defer import Deferred

from tests.support.crawling import crawl, spider


@pytest.fixture(autouse=True)
def _forget():
    yield
    dnscache.clear()


async def test_the_cache_shows_and_forgets_what_the_downloader_looked_up(site):
    site["/"] = "tea"

    def parse(self, response):
        yield {"address": dnscache.pop("localhost"), "kept": "localhost" in dnscache}

    url = site.url().replace("127.0.0.1", "localhost")
    result = await crawl(spider(start_urls=[url], parse=parse))
    assert result.items == [{"address": "127.0.0.1", "kept": False}]


async def test_an_address_that_is_put_in_is_dialled(site):
    site["/"] = "tea"
    dnscache["shop.localhost"] = "127.0.0.1"
    request = Request(site.url().replace("127.0.0.1", "shop.localhost"))
    await crawl(spider(start_requests=lambda self: [request]))
    assert site.targets == ["/"]
    assert dnscache["shop.localhost"] == "127.0.0.1"


async def test_a_threaded_resolver_fills_the_cache():
    resolver = CachingThreadedResolver(reactor, 10, 5)
    assert await resolver.getHostByName("localhost") == dnscache["localhost"] == "127.0.0.1"


async def test_a_hostname_resolver_answers_with_the_port():
    found, done = [], Deferred()
    receiver = SimpleNamespace(
        resolutionBegan=lambda resolution: found.append(resolution.name),
        addressResolved=lambda address: found.append((address.host, address.port)),
        resolutionComplete=lambda: done.callback(None),
    )
    CachingHostnameResolver(reactor, 10).resolveHostName(receiver, "localhost", 81)
    await done
    assert found[:2] == ["localhost", ("127.0.0.1", 81)]
