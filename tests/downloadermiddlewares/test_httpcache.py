import asyncio
import gzip
import json
import threading
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.downloadermiddlewares.httpcache import HttpCacheMiddleware
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.httpcache import DbmCacheStorage, FilesystemCacheStorage, RFC2616Policy
from minicrawl.http import HtmlResponse, Response
from tests.support import cli
from tests.support.components import build
from tests.support.crawling import crawl, spider
from tests.support.media import stored
from tests.support.site import Reply, redirect

STALE = {"ETag": '"1"', "Cache-Control": "no-cache"}


@pytest.fixture
def get(site, tmp_path):
    """Crawl one page. Capital options are settings without HTTPCACHE_, and the others are meta."""

    async def run(settings=None, **options):
        def start_requests(self):
            meta = {name: value for name, value in options.items() if name.islower()}
            yield Request(site.url(), lambda response: [{"response": response}], meta=meta)

        own = {"ENABLED": True, "DIR": tmp_path, **options}
        own = {f"HTTPCACHE_{name}": value for name, value in own.items() if name.isupper()}
        done = await crawl(spider(start_requests=start_requests), {**own, **(settings or {})})
        done.response = done.items[0]["response"] if done.items else None
        return done

    return run


def in_turn(*replies):
    remaining = iter(replies)
    return lambda visit: next(remaining)


@pytest.mark.parametrize("storage", [FilesystemCacheStorage, DbmCacheStorage])
@pytest.mark.parametrize("compress", [False, True])
@ensureDeferred
async def test_a_second_crawl_sends_nothing(site, get, tmp_path, storage, compress):
    headers = [("Content-Encoding", "gzip"), ("x-two", "é"), ("x-two", "b")]
    site["/"] = redirect("/page")
    site["/page"] = Reply(gzip.compress("<p>é\n".encode()), headers=headers)
    first = await get(STORAGE=storage, GZIP=compress, http_user="ann", http_pass="secret")
    second = await get(STORAGE=storage, GZIP=not compress)
    assert site.targets == ["/", "/page"]
    assert (first.stats["httpcache/store"], second.stats["httpcache/hit"]) == (2, 2)
    assert (type(second.response), second.response.flags) == (HtmlResponse, ["cached"])
    for name in ("url", "status", "text", "headers", "protocol", "ip_address"):
        assert getattr(second.response, name) == getattr(first.response, name)
    password = site.visits[0].headers["Authorization"].encode()
    assert not any(password in data for data in stored(tmp_path).values())


@pytest.mark.parametrize(
    "options",
    [
        {"dont_cache": True},
        {"IGNORE_HTTP_CODES": [200]},
        {"IGNORE_SCHEMES": ["http"]},
        {"EXPIRATION_SECS": 1e-6},
        {"POLICY": RFC2616Policy},
    ],
)
@ensureDeferred
async def test_ways_past_the_cache(site, get, options):
    site["/"] = in_turn("one", "two")
    await get(**options)
    assert (await get(**options)).response.text == "two"


@ensureDeferred
async def test_working_offline(site, get):
    site["/"] = "one"
    assert (await get(IGNORE_MISSING=True)).stats["httpcache/ignore"] == 1
    assert site.visits == []
    await get()
    assert (await get(IGNORE_MISSING=True)).response.text == "one"


@ensureDeferred
async def test_a_passing_error_is_not_kept_for_good(site, get):
    site["/"] = in_turn(Reply(status=500), "one")
    assert (await get(REFRESH_RETRIES=False)).response is None
    assert [(await get()).response.text for _ in range(2)] == ["one", "one"]
    assert len(site.visits) == 2


@ensureDeferred
async def test_revalidation_renews_the_headers_and_keeps_the_body(site, get):
    renewal = Reply(status=304, headers={"Cache-Control": "max-age=999"})
    site["/"] = in_turn(Reply("{}", headers={**STALE, "Content-Type": "application/json"}), renewal)
    _, asked, fresh = [await get(POLICY=RFC2616Policy) for _ in range(3)]
    assert [visit.headers["If-None-Match"] for visit in site.visits] == [None, '"1"']
    assert asked.stats["httpcache/revalidate"] == fresh.stats["httpcache/hit"] == 1
    assert (fresh.response.status, fresh.response.text) == (200, "{}")
    assert fresh.response.headers["Content-Length"] == b"2"
    assert fresh.response.headers["Content-Type"] == b"application/json"


@ensureDeferred
async def test_a_redirect_does_not_inherit_the_question(site, get):
    site["/"], site["/new"] = in_turn(Reply("one", headers=STALE), redirect("/new")), "two"
    _, moved = [await get(POLICY=RFC2616Policy) for _ in range(2)]
    assert (moved.response.text, moved.stats["httpcache/invalidate"]) == ("two", 1)
    assert "If-None-Match" not in site.visits[-1].headers


@ensureDeferred
async def test_a_stale_page_stands_in_for_a_failing_server(site, get):
    def hang_up(visit):
        raise ConnectionError

    site["/"] = in_turn(Reply("one", headers=STALE), Reply(status=500))
    assert [(await get(POLICY=RFC2616Policy)).response.text for _ in range(2)] == ["one", "one"]
    site["/"] = hang_up
    run = await get(POLICY=RFC2616Policy)
    assert (run.response.text, run.stats["httpcache/errorrecovery"]) == ("one", 1)


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-1], lambda d: d[:-1] + b"?"])
@ensureDeferred
async def test_a_damaged_entry_is_fetched_again(site, get, tmp_path, caplog, damage):
    site["/"] = in_turn("one", "two")
    await get()
    [(name, data)] = stored(tmp_path).items()
    (tmp_path / name).write_bytes(damage(data))
    assert [(await get()).response.text for _ in range(2)] == ["two", "two"]
    assert "its entry is damaged" in caplog.text


@ensureDeferred
async def test_a_cache_that_cannot_be_written_costs_no_page(site, get, tmp_path):
    site["/"] = "one"
    (tmp_path / "test").write_text("in the way")
    run = await get()
    assert (run.response.text, run.stats["httpcache/store_error"]) == ("one", 1)
    with pytest.raises(ConfigurationError, match="HTTPCACHE_DIR"):
        await get(DIR=tmp_path / "test")


@ensureDeferred
async def test_subclasses_get_values_from_super_while_threads_do_the_work(site, get, monkeypatch):
    class Storage(FilesystemCacheStorage):
        def retrieve_response(self, spider, request):
            found = super().retrieve_response(spider, request)
            return found and found.replace(body=found.body.upper())

    class Middleware(HttpCacheMiddleware):
        def process_request(self, request, spider):
            found = super().process_request(request, spider)
            return found and found.replace(body=found.body + b"!")

    readers, read = set(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda p: readers.add(threading.get_ident()) or read(p))
    site["/"] = "one"
    chain = {"DOWNLOADER_MIDDLEWARES": {HttpCacheMiddleware: None, Middleware: 900}}
    assert [(await get(chain, STORAGE=Storage)).response.text for _ in range(2)] == ["one", "ONE!"]
    assert readers
    assert threading.get_ident() not in readers


@ensureDeferred
async def test_an_async_storage(site, get):
    events = []

    class Storage:
        def __init__(self, settings):
            pass

        async def open_spider(self, spider):
            await asyncio.sleep(0)
            events.append("opened")

        async def close_spider(self, spider):
            await asyncio.sleep(0)
            events.append("closed")

        async def retrieve_response(self, spider, request):
            return Response(request.url, body=spider.name.encode())

    assert (await get(STORAGE=Storage)).response.body == b"test"
    assert (events, site.visits) == (["opened", "closed"], [])


def test_called_directly_it_answers_at_once_and_stores_nothing_that_is_cut_short(tmp_path):
    cache, crawler = build(HttpCacheMiddleware, {"HTTPCACHE_ENABLED": 1, "HTTPCACHE_DIR": tmp_path})
    request = Request("http://a.test/")
    cache.process_response(request, Response(request.url, flags=["dataloss"]), crawler.spider)
    assert cache.process_request(request, crawler.spider) is None
    cache.process_response(request, HtmlResponse(request.url, body="<html>ж", encoding="koi8-r"))
    assert cache.process_request(request).text == "<html>ж"


@ensureDeferred
async def test_a_database_serves_one_crawl_at_a_time(get, tmp_path):
    settings = {"HTTPCACHE_DIR": tmp_path, "HTTPCACHE_STORAGE": DbmCacheStorage}
    cache, crawler = build(HttpCacheMiddleware, {"HTTPCACHE_ENABLED": True, **settings})
    with pytest.raises(ConfigurationError, match="Another crawl is using"):
        await get(STORAGE=DbmCacheStorage)
    cache.spider_closed(crawler.spider)


def test_processes_share_a_folder(site, tmp_path):
    site["/"] = lambda visit: visit.target * 20_000
    source = f"""
        import minicrawl

        class Spider(minicrawl.Spider):
            name = "shared"
            start_urls = [f"{site.url()}?{{n % 10}}" for n in range(100)]
            custom_settings = {{"HTTPCACHE_ENABLED": True}}

            def parse(self, response):
                yield {{"whole": response.text == response.url[-3:] * 20_000}}
    """
    cli.write(tmp_path / "shared.py", source)
    words = ["runspider", "shared.py", "-o", "-:json", "-s"]
    rewriting = [cli.start(*words, "HTTPCACHE_EXPIRATION_SECS=0.01", cwd=tmp_path) for _ in "ab"]
    results = [cli.finish(process) for process in rewriting]
    results.append(cli.run(*words, "HTTPCACHE_IGNORE_MISSING=1", cwd=tmp_path))
    for result in results:
        assert json.loads(result.stdout) == [{"whole": True}] * 100
        assert "The cache cannot" not in result.stderr
    assert len(stored(tmp_path / ".minicrawl/httpcache")) == 10
