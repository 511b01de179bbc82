import gzip
import random
import zlib

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.spiders import SitemapSpider
from tests.support.crawling import crawl, spider
from tests.support.site import Reply
from tests.test_compression import PACKERS

PAGE = random.Random(0).randbytes(2000).hex().encode()


def hang_up(visit):
    raise ConnectionResetError


@pytest.fixture
def flags_of(site, caplog):
    def parse(self, response):
        yield {"flags": ["page", *response.flags]}

    async def flags_of(paths, **settings):
        caplog.clear()
        shop = spider(start_urls=list(map(site.url, paths)), parse=parse)
        run = await crawl(shop, {"HTTPERROR_ALLOW_ALL": True, **settings})
        warnings = [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]
        return [item["flags"][1:] for item in run.items], warnings, run.stats

    return flags_of


@pytest.mark.parametrize("coding", PACKERS)
@ensureDeferred
async def test_bodies_that_broke_off(site, flags_of, coding):
    packed = PACKERS[coding](PAGE)
    site["/"] = Reply(packed[: len(packed) // 2], headers={"Content-Encoding": coding})
    flags, [warning], stats = await flags_of(["/?1", "/?2", "/?3"])
    assert flags == [["truncated"]] * 3
    assert f": 3, such as {site.url()}" in warning
    assert stats["httpcompression/truncated"] == 3


@ensureDeferred
async def test_bodies_that_lack_nothing_that_was_wanted(site, flags_of):
    replies = [
        *((coding, pack(PAGE), 200) for coding, pack in PACKERS.items()),
        *((coding, pack(PAGE) + b"\n<!-- -->", 200) for coding, pack in PACKERS.items()),
        *((coding, pack(b""), 200) for coding, pack in PACKERS.items()),
        ("gzip", gzip.compress(PAGE)[:-8], 200),
        ("gzip", gzip.compress(PAGE)[:-3], 200),
        ("deflate", zlib.compress(PAGE)[:-4], 200),
        ("gzip", PAGE, 200),
        ("gzip", gzip.compress(PAGE)[:99], 206),
        ("deflate", b"no", 404),
    ]
    for number, (coding, body, status) in enumerate(replies):
        site[f"/{number}"] = Reply(body, status, {"Content-Encoding": coding})
    flags, warnings, stats = await flags_of(list(site.pages))
    assert flags == [[]] * len(replies)
    assert warnings == []
    assert "httpcompression/truncated" not in stats


@pytest.mark.parametrize("trouble", [Reply(status=500), hang_up], ids=["status", "hang_up"])
@ensureDeferred
async def test_stale_copies(site, flags_of, tmp_path, trouble):
    paths = ["/?1", "/?2"]
    settings = {
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_DIR": str(tmp_path),
        "HTTPCACHE_POLICY": "minicrawl.extensions.httpcache.RFC2616Policy",
    }
    site["/"] = Reply("tea", headers={"ETag": '"1"'})
    await flags_of(paths, **settings)
    site["/"] = trouble
    flags, [warning], stats = await flags_of(paths, **settings)
    assert flags == [["cached", "stale"]] * 2
    assert f"stood in for errors: 2, such as {site.url()}" in warning
    assert stats["httpcache/stale"] == 2
    site["/"] = Reply(status=304)
    flags, warnings, _ = await flags_of(paths, **settings)
    assert flags == [["cached"]] * 2
    assert warnings == []


@ensureDeferred
async def test_a_sitemap_that_broke_off(site, caplog):
    entries = "".join(f"<url><loc>{site.url(f'/{number}')}</loc></url>" for number in range(9))
    site["/map.xml.gz"] = Reply(gzip.compress(f"<urlset>{entries}</urlset>".encode())[:-20])

    class Shop(SitemapSpider):
        name = "shop"
        sitemap_urls = [site.url("/map.xml.gz")]

    await crawl(Shop)
    assert f"{site.url('/map.xml.gz')} broke off" in caplog.text
