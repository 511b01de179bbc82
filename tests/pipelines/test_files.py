import asyncio
import errno
import os
import threading
import time
from dataclasses import dataclass, field
from hashlib import md5

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Field, Item, Request
from minicrawl.exceptions import ConfigurationError, DropItem
from minicrawl.pipelines.files import FilesPipeline
from tests.support.components import drops
from tests.support.media import digest, pass_through, stored
from tests.support.site import Reply, redirect

SUM = md5(b"tea").hexdigest()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def url(site):
    site["/a.pdf"] = "tea"
    return site.url("/a.pdf")


@pytest.fixture
def fetch(store):
    def run(urls, pipeline=FilesPipeline, **settings):
        return pass_through(pipeline, [{"file_urls": urls}], **{"FILES_STORE": store, **settings})

    return run


@ensureDeferred
async def test_a_file_is_fetched_once_for_all_its_items(site, url, store):
    items = [{"file_urls": [url]} for _ in range(3)]
    run = await pass_through(FilesPipeline, items, FILES_STORE=store.as_uri())
    path = f"full/{digest(url)}.pdf"
    result = {"url": url, "path": path, "checksum": SUM, "status": "downloaded"}
    assert [item["files"] for item in run.items] == [[result]] * 3
    assert stored(store) == {path: b"tea"}
    assert site.targets == ["/a.pdf"]
    assert run.stats["file_count"] == run.stats["file_status_count/downloaded"] == 1


@pytest.mark.parametrize(
    ("days", "settings", "status"),
    [(89, {}, "uptodate"), (91, {}, "downloaded"), (3, {"FILES_EXPIRES": "2"}, "downloaded")],
)
@ensureDeferred
async def test_expiry(site, url, store, fetch, days, settings, status):
    [first] = (await fetch([url])).items[0]["files"]
    os.utime(store / first["path"], (time.time() - days * 86400,) * 2)
    assert (await fetch([url], **settings)).items[0]["files"] == [{**first, "status": status}]
    assert len(site.visits) == 1 + (status == "downloaded")


@ensureDeferred
async def test_a_bad_file_costs_only_itself(site, url, fetch, caplog):
    site["/empty"], site["/moved"], site["/cut"] = "", redirect(url), Reply(status=500)
    bad = [*map(site.url, ["/gone", "/empty", "/moved", "/cut"]), "relative.pdf", None]
    run = await fetch([*bad, url])
    assert [each["url"] for each in run.items[0]["files"]] == [url]
    assert drops(run.crawler) == {"an item went on without its file": 6}
    assert "MEDIA_ALLOW_REDIRECTS" in caplog.text
    assert "response.urljoin()" in caplog.text
    assert not run.crawler.failed


@ensureDeferred
async def test_a_page_cannot_have_a_local_file_copied(fetch, tmp_path, store, caplog):
    (private := tmp_path / "private").write_text("tea")
    await fetch([private.as_uri()])
    assert stored(store) == {}
    assert "take 'file' out of MEDIA_DENY_SCHEMES" in caplog.text
    await fetch([private.as_uri()], MEDIA_DENY_SCHEMES=[])
    assert list(stored(store).values()) == [b"tea"]


@ensureDeferred
async def test_a_failed_download_is_no_fault_of_the_code(url, fetch):
    run = await fetch([url], DOWNLOAD_MAXSIZE=1)
    assert (run.items[0]["files"], run.stats["failures/download"]) == ([], 1)
    assert not run.crawler.failed


@ensureDeferred
async def test_redirects_can_be_followed(site, url, fetch):
    site["/moved"] = redirect(url)
    [result] = (await fetch(site.url("/moved"), MEDIA_ALLOW_REDIRECTS=True)).items[0]["files"]
    assert (result["url"], result["checksum"]) == (site.url("/moved"), SUM)


@ensureDeferred
async def test_each_kind_of_item(url, store):
    @dataclass
    class Paper:
        file_urls: list
        files: list = field(default_factory=list)

    class WithoutResults(Item):
        file_urls = Field()

    items = [Paper([url]), WithoutResults(file_urls=[url]), {"name": "no files"}]
    run = await pass_through(FilesPipeline, items, FILES_STORE=store)
    assert len(run.items) == 3
    assert items[0].files[0]["checksum"] == SUM
    assert dict(items[1]) == {"file_urls": [url]}


@ensureDeferred
async def test_a_subclass_has_settings_of_its_own(url, store):
    class Papers(FilesPipeline):
        FILES_RESULT_FIELD = "saved"

    settings = {"FILES_STORE": store, "FILES_URLS_FIELD": "no", "PAPERS_FILES_URLS_FIELD": "pdfs"}
    run = await pass_through(Papers, [{"pdfs": [url]}], **settings)
    assert run.items[0]["saved"][0]["checksum"] == SUM


@ensureDeferred
async def test_the_usual_overrides(site, url, store):
    class Named(FilesPipeline):
        def get_media_requests(self, item, info):
            yield Request(item["link"], headers={"X-Spider": info.spider.name})

        def file_path(self, request, response=None, info=None, *, item=None):
            return f"{item['name']}/paper.pdf"

        def item_completed(self, results, item, info):
            [(succeeded, result)] = results
            if not succeeded:
                raise DropItem(result.getErrorMessage())
            return {"path": result["path"]}

    items = [{"name": "é", "link": url}, {"name": "b", "link": site.url("/gone")}]
    run = await pass_through(Named, items, FILES_STORE=store)
    assert run.items == [{"path": "é/paper.pdf"}]
    assert stored(store) == {"é/paper.pdf": b"tea"}
    assert site.visits[0].headers["X-Spider"] == "test"


class Plain(FilesPipeline):
    def __init__(self, store_uri, download_func=None, settings=None):
        super().__init__(store_uri, download_func, settings)

    def file_path(self, request, response=None, info=None):
        return response.headers["Content-Type"].decode()[:4]

    def media_downloaded(self, response, request, info, *, item=None):
        result = super().media_downloaded(response, request, info, item=item)
        return {**result, "seen": self.store._get_filesystem_path(result["path"]).read_text()}

    def file_downloaded(self, response, request, info):
        return super().file_downloaded(response, request, info).upper()


class Awaiting(FilesPipeline):
    def __init__(self, store_uri, *, crawler):
        super().__init__(store_uri, crawler=crawler)

    async def get_media_requests(self, item, info):
        await asyncio.sleep(0)
        yield Request(item["file_urls"][0])

    async def media_downloaded(self, response, request, info, *, item=None):
        result = await super().media_downloaded(response, request, info, item=item)
        return {**result, "seen": self.store._get_filesystem_path(result["path"]).read_text()}

    async def file_downloaded(self, response, request, info, *, item=None):
        await asyncio.sleep(0)
        return (await super().file_downloaded(response, request, info, item=item)).upper()


@pytest.mark.parametrize("pipeline", [Plain, Awaiting])
@ensureDeferred
async def test_overrides_of_either_style_leave_the_disk_to_a_thread(
    url, fetch, pipeline, monkeypatch
):
    writers = []
    monkeypatch.setattr(os, "fsync", lambda _: writers.append(threading.current_thread()))
    [result] = (await fetch([url], pipeline)).items[0]["files"]
    assert (result["checksum"], result["seen"]) == (SUM.upper(), "tea")
    assert len(writers) == 1
    assert writers[0] is not threading.current_thread()


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("/top/a", "top/a"),
        ("a/../b", "b"),
        *((name, None) for name in ["../a", "a/../../b", "..\\a", "", "a\0", "a\nb", "x" * 300]),
    ],
)
@ensureDeferred
async def test_a_name_never_leaves_the_store(url, fetch, tmp_path, name, place):
    class Named(FilesPipeline):
        def file_path(self, request, response=None, info=None, *, item=None):
            return name

    run = await fetch([url], Named)
    assert stored(tmp_path) == ({f"store/{place}": b"tea"} if place else {})
    assert [each["path"] for each in run.items[0]["files"]] == ([place] if place else [])
    assert not run.crawler.failed


@ensureDeferred
async def test_a_full_disk_leaves_no_half_file_and_fails_the_crawl(url, fetch, store, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)
    run = await fetch([url])
    assert run.items[0]["files"] == []
    assert stored(store) == {}
    assert run.crawler.failed


@ensureDeferred
async def test_a_fault_in_an_override_is_reported_and_the_item_goes_on(url, fetch, caplog):
    class Broken(FilesPipeline):
        def file_path(self, request, response=None, info=None, *, item=None):
            return item["missing"]

    run = await fetch([url], Broken)
    assert run.items[0]["files"] == []
    assert "KeyError in Broken" in caplog.text
    assert run.crawler.failed


@ensureDeferred
async def test_a_store_of_ones_own(url, fetch):
    kept = {}

    class Memory:
        def __init__(self, uri):
            self.uri = uri

        async def persist_file(self, path, buf, info, meta=None, headers=None):
            await asyncio.sleep(0)
            kept[self.uri + path] = buf.read()

        def stat_file(self, path, info):
            return {}

    class Remembering(FilesPipeline):
        STORE_SCHEMES = {"memory": Memory}

    await fetch([url], Remembering, FILES_STORE="memory://")
    assert kept == {f"memory://full/{digest(url)}.pdf": b"tea"}


@ensureDeferred
async def test_a_store_that_is_missing_or_unknown(url, fetch, caplog):
    assert (await fetch([url], FILES_STORE=None)).items == [{"file_urls": [url]}]
    assert "set FILES_STORE" in caplog.text
    with pytest.raises(ConfigurationError, match=r"FILES_STORE cannot be tape://a\. Use a folder"):
        await fetch([url], FILES_STORE="tape://a")


@pytest.mark.parametrize("name", ["a.pdf;jsessionid=1", "a.PDF;jsessionid=1.c?b", "get;file=a.pdf"])
@ensureDeferred
async def test_parameters_do_not_cost_a_file_its_extension(site, fetch, name):
    site[f"/{name.partition('?')[0]}"] = "tea"
    run = await fetch([url := site.url(f"/{name}")])
    assert run.items[0]["files"][0]["path"] == f"full/{digest(url)}.pdf"
