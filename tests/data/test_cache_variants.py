"""The cache as a record of a site: offline, no-cache and Vary."""

import shutil
from pathlib import Path

import pytest
from twisted.internet.defer import Deferred

from minicrawl import Request
from minicrawl.extensions.httpcache import (
    DbmCacheStorage,
    DummyPolicy,
    FilesystemCacheStorage,
    RFC2616Policy,
)
from tests.support.archives import asking
from tests.support.crawling import crawl, spider
from tests.support.media import stored
from tests.support.site import Reply

FRESH = {"Cache-Control": "max-age=999"}


@pytest.fixture
def get(tmp_path):
    async def run(*requests, members=None, **options):
        options = {"ENABLED": True, "DIR": tmp_path, "POLICY": RFC2616Policy, **options}
        settings = {f"HTTPCACHE_{name}": value for name, value in options.items()}
        done = await crawl(asking(*requests, **(members or {})), settings)
        return [item["body"].decode() for item in done.items]

    return run


def by_language(headers):
    def page(visit):
        language = visit.headers["Accept-Language"]
        is_same = visit.headers["If-None-Match"] == language
        reply = ("", 304) if is_same else (language, 200)
        return Reply(*reply, {"Vary": "Cookie, accept-language", "ETag": language, **headers})

    return page


def speaking(site, languages):
    return [Request(site.url(), headers={"Accept-Language": each}) for each in languages]


async def test_offline_nothing_is_sent(site, get):
    site["/"] = by_language({"Cache-Control": "no-cache"})
    await get(site.url())
    site.visits.clear()
    signing_in = {"open_session": lambda self: [Request(site.url("/in"))]}
    assert await get(site.url(), "data:,x", IGNORE_MISSING=1, members=signing_in) == ["en", "x"]
    for request in [
        Request(site.url(), meta={"dont_cache": True}),
        Request(site.url(), headers={"Cache-Control": "no-store"}),
        *speaking(site, ["de"]),
    ]:
        assert await get(request, IGNORE_MISSING=True) == []
    assert site.visits == []


@pytest.mark.parametrize("header", ["Cache-Control", "Pragma"])
async def test_no_cache_revalidates_a_fresh_page(site, get, header):
    site["/"] = by_language(FRESH)
    asks = Request(site.url(), headers={header: "no-cache"})
    assert await get(site.url(), site.url(), asks) == ["en"] * 3
    assert [visit.headers["If-None-Match"] for visit in site.visits] == [None, "en"]


@pytest.mark.parametrize("storage", [FilesystemCacheStorage, DbmCacheStorage])
async def test_each_variant_is_kept(site, get, storage):
    site["/"] = by_language(FRESH)
    assert await get(*speaking(site, "abcab"), STORAGE=storage) == list("abcab")
    assert await get(*speaking(site, "cba"), STORAGE=storage, IGNORE_MISSING=1) == list("cba")
    assert len(site.visits) == 3


class Together:
    """Holds the responses back, and lets all three go at once."""

    def __init__(self):
        self.held = []

    async def process_response(self, request, response):
        self.held.append(Deferred())
        if len(self.held) < 3:
            await self.held[-1]
        else:
            for each in self.held:
                each.callback(None)
        return response


async def test_variants_that_arrive_together_are_all_kept(site, get, tmp_path):
    site["/"] = by_language(FRESH)
    requests = [each.replace(dont_filter=True) for each in speaking(site, "abc")]
    await crawl(
        spider(start_requests=lambda _: requests, parse=lambda *_: None),
        {
            "HTTPCACHE_ENABLED": True,
            "HTTPCACHE_DIR": tmp_path,
            "HTTPCACHE_POLICY": RFC2616Policy,
            "DOWNLOADER_MIDDLEWARES": {Together: 990},
        },
    )
    assert await get(*speaking(site, "abc"), IGNORE_MISSING=True) == list("abc")


async def test_each_variant_is_revalidated_with_its_own_tag(site, get):
    site["/"] = by_language({})
    assert await get(*speaking(site, "abbaab")) == list("abbaab")
    assert [visit.headers["If-None-Match"] for visit in site.visits] == [None, None, *"baab"]


@pytest.mark.parametrize("names", ["*", "Cookie, *"])
async def test_vary_on_everything_always_asks(site, get, names):
    site["/"] = by_language({**FRESH, "Vary": names})
    assert await get(*speaking(site, "aab")) == list("aab")
    assert len(site.visits) == 3


async def test_the_variants_mark_holds_no_cookie_and_reaches_no_spider(site, get, tmp_path):
    site["/"] = by_language(FRESH)
    await get(Request(site.url(), cookies={"sid": "hunter2"}))
    assert not any(b"hunter2" in data for data in stored(tmp_path).values())
    reading = spider(start_urls=[site.url()], parse=lambda _, response: [dict(response.headers)])
    run = await crawl(reading, {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": tmp_path})
    assert run.stats["httpcache/hit"] == 1
    assert not any(b"Minicrawl" in name for name in run.items[0])


async def test_an_entry_of_unknown_variant_is_fetched_once_more(site, get):
    site["/"] = by_language(FRESH)
    assert await get(*speaking(site, "ab"), POLICY=DummyPolicy) == list("aa")
    assert await get(*speaking(site, "bb")) == list("bb")
    assert len(site.visits) == 2


@pytest.mark.parametrize("policy", [DummyPolicy, RFC2616Policy])
async def test_a_cache_of_the_first_release_opens(get, tmp_path, policy):
    shutil.copytree(Path(__file__).with_name("cache_format_1"), tmp_path / "test")
    assert await get("http://127.0.0.1:8750/", POLICY=policy, IGNORE_MISSING=True) == ["Sencha"]
