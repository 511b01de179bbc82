import bz2
import json
import lzma
from dataclasses import dataclass
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import signals
from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters import BaseItemExporter
from minicrawl.extensions.feedexport import BlockingFeedStorage, FeedExporter, ItemFilter
from minicrawl.extensions.postprocessing import Bz2Plugin, GzipPlugin, LZMAPlugin
from tests.support.crawling import crawl, spider
from tests.support.feeds import FORMATS, build, export, numbered, options_for, read, snapshot

every_format = pytest.mark.parametrize("kind", FORMATS)


def yielding(items, **members):
    async def start(self):
        for item in items:
            yield item

    return spider(start=start, **members)


@every_format
@pytest.mark.parametrize("count", [0, 7])
@ensureDeferred
async def test_a_crawl_writes_a_valid_feed(tmp_path, kind, count):
    path = tmp_path / "new" / f"out.{kind}"
    run = await crawl(yielding(numbered(0, count)), {"FEEDS": options_for(path)})
    assert read(path) == numbered(0, count)
    assert list(snapshot(tmp_path)) == [path]
    assert run.stats["feedexport/success_count/FileFeedStorage"] == 1
    assert run.crawler.get_extension(FeedExporter).destinations() == [(str(path), count)]


@every_format
@ensureDeferred
async def test_overwriting_keeps_the_old_file_until_the_end(tmp_path, kind):
    path = tmp_path / f"out.{kind}"
    path.write_text("old")
    path.chmod(0o600)
    exporter = build(options_for(path, overwrite=True))
    exporter.open_spider()
    exporter.write({"a": "new"})
    exporter.crawler.clock.advance(1)
    assert path.read_text() == "old"
    assert "new" in (tmp_path / f"out.{kind}.part").read_text()
    await exporter.close_spider()
    assert read(path) == [{"a": "new"}]
    assert path.stat().st_mode & 0o777 == 0o600


@every_format
@pytest.mark.parametrize("overwrite", [False, True])
@ensureDeferred
async def test_a_crawl_that_cannot_start_changes_nothing(tmp_path, kind, overwrite):
    path = tmp_path / f"old.{kind}"
    await export(path, numbered(0, 2))
    before = snapshot(tmp_path)
    exporter = build(options_for(path, overwrite=overwrite) | options_for(tmp_path / f"new.{kind}"))
    exporter.open_spider()
    await exporter.close_spider(reason="startup_failed")
    assert snapshot(tmp_path) == before


@ensureDeferred
async def test_a_failed_crawl_with_no_items_keeps_the_old_file(tmp_path):
    async def start(self):
        raise RuntimeError
        yield

    path = tmp_path / "out.json"
    path.write_text("[1]")
    await crawl(spider(start=start), {"FEEDS": options_for(path, overwrite=True)})
    assert snapshot(tmp_path) == {path: b"[1]"}


@ensureDeferred
async def test_the_working_file_of_a_killed_crawl_is_kept(tmp_path, caplog):
    (tmp_path / "out.json.part").write_text("[1")
    await export(tmp_path / "out.json", [])
    assert (tmp_path / "out.json.part").read_text() == "[1"
    assert "out.json.part" in caplog.text


@ensureDeferred
async def test_json_lines_can_be_followed_as_it_grows(tmp_path):
    exporter = build(options_for(tmp_path / "out.jsonl"))
    exporter.open_spider()
    exporter.write({"a": 1})
    exporter.crawler.clock.advance(1)
    assert read(tmp_path / "out.jsonl") == [{"a": 1}]
    await exporter.close_spider()


@every_format
@ensureDeferred
async def test_a_bad_item_is_reported_and_the_feed_stays_valid(tmp_path, kind):
    class Broken:
        def __str__(self):
            raise FileNotFoundError("no text")

    path, bad = tmp_path / f"out.{kind}", {"a": "x", "b": Broken()}
    exporter = await export(path, [bad, {"a": "1"}, bad, {"a": "2"}])
    assert read(path) == [{"a": "1"}, {"a": "2"}]
    assert exporter.crawler.failures.counts["export"] == 2
    assert exporter.destinations() == [(str(path), 2)]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.json", {"format": "yaml"}, "unknown format 'yaml'.*csv"),
        ("a.json", {"encoding": "utf-9"}, "utf-9"),
        ("a.json", {"fields": "a,b"}, "fields='a,b'"),
        ("a.json", {"batch_item_count": 2}, "batch_id"),
        ("a.json", {"item_export_kwargs": {"colour": 1}}, "colour"),
        ("a.json", {"postprocessing": [GzipPlugin], "gzip_compresslevel": 99}, "option"),
        ("%(shop)s.json", {}, "-a shop="),
        ("file/a.json", {}, "Not a directory"),
        ("folder", {}, "directory"),
    ],
)
@ensureDeferred
async def test_a_wrong_feed_fails_before_the_first_request(tmp_path, name, options, message):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    started = []
    feeds = options_for(tmp_path / "good.csv") | {tmp_path / name: {"format": "json", **options}}
    with pytest.raises(ConfigurationError, match=message):
        await crawl(spider(start_requests=lambda self: started.append(1)), {"FEEDS": feeds})
    assert not started
    assert list(snapshot(tmp_path)) == [tmp_path / "file"]


def test_an_unknown_scheme_is_refused_without_its_password():
    with pytest.raises(ConfigurationError, match="unknown scheme 'gopher'") as caught:
        build({"gopher://me:secret@a.test/x": {"format": "csv"}})
    assert "secret" not in str(caught.value)


@ensureDeferred
async def test_batches_and_uri_parameters(tmp_path):
    def shop(parameters, spider):
        return parameters | {"shop": spider.name.upper()}

    path = tmp_path / "%(shop)s 5% %(batch_id)02d.csv"
    exporter = await export(path, numbered(0, 6), batch_item_count=3, uri_params=shop)
    assert {each.name: read(each) for each in snapshot(tmp_path)} == {
        "TEST 5% 01.csv": numbered(0, 3),
        "TEST 5% 02.csv": numbered(3, 6),
    }
    assert exporter.destinations() == [(str(path), 6)]


@ensureDeferred
async def test_filters_fields_and_empty_feeds(tmp_path):
    @dataclass
    class Point:
        x: int
        y: int

    class Nothing(ItemFilter):
        def accepts(self, item):
            return False

    points, none = tmp_path / "points.csv", tmp_path / "none.jsonl"
    feeds = options_for(points, item_classes=[Point], fields={"y": "Up"}, bom=True)
    feeds |= options_for(none, item_filter=Nothing, store_empty=False)
    await crawl(yielding([{"y": 0}, Point(1, 2)]), {"FEEDS": feeds})
    assert snapshot(tmp_path) == {points: b"\xef\xbb\xbfUp\r\n2\r\n"}


@ensureDeferred
async def test_the_old_settings_and_file_uris(tmp_path):
    path = tmp_path / "a b.xml"
    await crawl(yielding(numbered(0, 1)), {"FEED_URI": path.as_uri(), "FEED_FORMAT": "xml"})
    assert read(path) == numbered(0, 1)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("json", '[\n{"a": 1},\n{"b": 2}\n]'), ("csv", "a,b\r\n1,\r\n,2\r\n")],
)
@ensureDeferred
async def test_standard_output(capfd, kind, expected):
    await crawl(yielding([{"a": 1}, {"b": 2}]), {"FEEDS": {"stdout:": {"format": kind}}})
    assert capfd.readouterr().out == expected


@ensureDeferred
async def test_plugins_run_in_order(tmp_path):
    class Shout:
        def __init__(self, file, feed_options):
            self.write = lambda data: file.write(data.upper())
            self.close = lambda: None

    path = tmp_path / "out.json"
    await export(path, [{"a": 1}], postprocessing=[Shout, Bz2Plugin, LZMAPlugin], lzma_preset=1)
    assert json.loads(bz2.decompress(lzma.decompress(path.read_bytes()))) == [{"A": 1}]


@ensureDeferred
async def test_a_users_exporter_gets_a_real_file(tmp_path):
    class Counted(BaseItemExporter):
        def __init__(self, file, **options):
            super().__init__(**options)
            self.file, self.count = file, 0

        def export_item(self, item):
            self.count += 1

        def finish_exporting(self):
            Path(self.file.name).write_text(str(self.count))

    path = tmp_path / "out.count"
    path.write_text("old")
    settings = {"FEEDS": options_for(path, overwrite=True), "FEED_EXPORTERS": {"count": Counted}}
    await crawl(yielding(numbered(0, 3)), settings)
    assert snapshot(tmp_path) == {path: b"3"}


@pytest.mark.parametrize("works", [True, False])
@ensureDeferred
async def test_a_users_storage(tmp_path, caplog, works):
    events = []

    class Vault(BlockingFeedStorage):
        def __init__(self, uri):
            self.uri = uri

        def _store_in_thread(self, file):
            if not works:
                raise ConnectionError("refused")
            file.seek(0)
            events.append(file.read())

    feeds = {"vault://me:secret@host/x": {"format": "csv"}}
    exporter = build(feeds, FEED_STORAGES={"vault": Vault}, FEED_TEMPDIR=str(tmp_path))
    connect = exporter.crawler.signals.connect
    connect(lambda slot: events.append(slot.itemcount), signals.feed_slot_closed)
    connect(lambda: events.append("closed"), signals.feed_exporter_closed)
    exporter.open_spider()
    exporter.write({"a": 1})
    exporter.write({"b": 2})
    await exporter.close_spider()

    content, [(where, count)] = b"a,b\r\n1,\r\n,2\r\n", exporter.destinations()
    assert events == [content] * works + [2, "closed"]
    assert snapshot(tmp_path) == ({} if works else {Path(where): content})
    assert (count, exporter.crawler.failed) == (2, not works)
    outcome = "success" if works else "failed"
    assert exporter.crawler.stats.get_value(f"feedexport/{outcome}_count/Vault") == 1
    assert "secret" not in caplog.text + where


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@ensureDeferred
async def test_a_full_disk_stops_the_crawl(caplog):
    endless = ({"text": "x" * 1000} for _ in range(10**6))
    run = await crawl(yielding(endless), {"FEEDS": {"/dev/full": {"format": "jsonl"}}})
    assert run.stats["finish_reason"] == "feed_error"
    assert run.crawler.failed
    assert "the disk is full" in caplog.text


@every_format
def test_two_feeds_cannot_share_a_file(tmp_path, kind):
    (tmp_path / "link").symlink_to(tmp_path)
    feeds = options_for(tmp_path / f"a.{kind}") | options_for(tmp_path / "link" / f"a.{kind}")
    with pytest.raises(ConfigurationError, match=f"is the same file as {tmp_path}/a.{kind}"):
        build(feeds).open_spider()
    assert not (tmp_path / f"a.{kind}").exists()


@pytest.mark.parametrize(
    ("kind", "text"),
    [("json", "a\ud83d"), ("jsonl", "a\ud83d"), ("csv", r"a\ud83d"), ("xml", "a\ufffd")],
)
@ensureDeferred
async def test_half_an_emoji_does_not_cost_the_item(tmp_path, kind, text):
    path = tmp_path / f"out.{kind}"
    await export(path, [{"text": "a\ud83d"}])
    assert read(path) == [{"text": text}]


@pytest.mark.parametrize(("name", "kind"), [("a.json", "json"), ("%(name)s.CSV", "csv")])
def test_a_format_follows_from_the_name(name, kind):
    assert build({name: {}}).feeds[name]["format"] == kind


@pytest.mark.parametrize("name", ["teas", "stdout:", "teas.gz"])
def test_a_name_that_tells_no_format_is_refused(name):
    with pytest.raises(ConfigurationError, match="format"):
        build({name: {}})
