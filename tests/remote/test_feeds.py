import json
import re
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from minicrawl._remote.ftp import FtpLocation
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.feedexport import S3FeedStorage
from minicrawl.utils.test import get_crawler
from tests.support import cli
from tests.support.crawling import crawl, spider
from tests.support.media import stored

ONE, TWO = '{"n": "é"}\n'.encode(), b'{"n": 2}\n'
SPIDER = """
    import minicrawl

    class Spider(minicrawl.Spider):
        name = "one"
        start_urls = ["data:,"]

        def parse(self, response):
            yield {"n": 1}
"""


@pytest.fixture
def export(tmp_path):
    async def run(uri, settings=None, **options):
        emitter = spider(start_urls=["data:,"], parse=lambda *_: [{"n": "é"}, {"n": 2}])
        feeds = {uri: {"format": "jsonl", **options}}
        return await crawl(emitter, {"FEEDS": feeds, "FEED_TEMPDIR": tmp_path, **(settings or {})})

    return run


@ensureDeferred
async def test_s3(bucket, export, tmp_path):
    settings = {**bucket.settings, "FEED_STORAGE_S3_ACL": "public-read"}
    run = await export(f"s3://{bucket.name}/%(name)s/é #%(batch_id)d", settings, batch_item_count=1)
    assert bucket.contents() == {"test/é #1": ONE, "test/é #2": TWO}
    assert bucket.is_public("test/é #1")
    assert run.stats["feedexport/success_count/S3FeedStorage"] == 2
    assert stored(tmp_path) == {}


@ensureDeferred
async def test_a_key_in_the_address_takes_the_place_of_the_settings(bucket, site, export):
    site["/tea/a"] = ""
    settings = {**bucket.settings, "AWS_ENDPOINT_URL": site.origin, "AWS_SESSION_TOKEN": "token"}
    await export("s3://own:se%2Fcret@tea/a", {**settings, "AWS_REGION_NAME": "eu-west-1"})
    headers = site.visits[0].headers
    assert re.search(r"Credential=own/\d+/eu-west-1/", headers["Authorization"])
    assert headers["X-Amz-Security-Token"] == "token"


@pytest.mark.parametrize("login", ["ann:p%40ss@", "ann:p@ss@", "bob:bob@"])
@pytest.mark.parametrize("is_active", [False, True])
@ensureDeferred
async def test_ftp_makes_folders_and_replaces_the_file(ftp, export, login, is_active):
    for _ in range(2):
        await export(ftp.url("/a/b c/é.jsonl", login), {"FEED_STORAGE_FTP_ACTIVE": is_active})
    assert stored(ftp.root) == {"a/b c/é.jsonl": ONE + TWO}


@ensureDeferred
async def test_ftp_appends(ftp, export):
    for _ in range(2):
        await export(ftp.url("/a", ""), {"FTP_USER": "bob", "FTP_PASSWORD": "bob"}, overwrite=False)
    assert stored(ftp.root) == {"a": (ONE + TWO) * 2}


@ensureDeferred
async def test_a_full_ftp_server_keeps_its_old_feed(ftp, export):
    def run_out_of_room(handler, path, mode="w"):
        Path(path).write_text("half")
        handler.respond("552 No room.")

    ftp.handler.ftp_STOR = run_out_of_room
    (ftp.root / "a").write_text("old")
    assert (await export(ftp.url("/a"))).crawler.failed
    assert stored(ftp.root) == {"a": b"old"}


@ensureDeferred
async def test_ftps_checks_the_certificate(ftps, export, tmp_path):
    assert (await export(ftps.url("/a"))).crawler.failed
    await export(ftps.url("/b"), {"DOWNLOAD_CA_FILE": str(tmp_path / "ca.pem")})
    await export(ftps.url("/c"), {"DOWNLOAD_VERIFY_CERTIFICATES": False})
    assert stored(ftps.root) == {"b": ONE + TWO, "c": ONE + TWO}


def test_ftps_transfers_resume_the_tls_session_of_the_login(ftps, tmp_path):
    location = FtpLocation.parse(ftps.url("/"))
    location.ca_file = str(tmp_path / "ca.pem")
    with location.session() as ftp, ftp.transfercmd("STOR a") as transfer:
        assert transfer.session_reused


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("s3://tea", "s3://BUCKET/NAME"),
        ("s3://key:se/cret@tea/a", "%2F"),
        ("ftp://127.0.0.1/a/", "FOLDER/NAME"),
        ("ftp://ann:se/cret@127.0.0.1/a", "%2F"),
    ],
)
@ensureDeferred
async def test_a_bad_address_stops_the_start(bucket, export, uri, advice):
    with pytest.raises(ConfigurationError, match=advice) as caught:
        await export(uri, bucket.settings)
    assert "se/cret" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["s3", "ftp"])
def test_a_failed_upload_exits_with_1_and_keeps_the_feed(scheme, bucket, ftp, tmp_path):
    cli.write(tmp_path / "one.py", SPIDER)
    uri = "s3://a:secret@absent/a.json" if scheme == "s3" else ftp.url("/a.json", "ann:secret@")
    settings = [f"-s{n}={v}" for n, v in {**bucket.settings, "FEED_TEMPDIR": tmp_path}.items()]
    result = cli.run("runspider", "one.py", "-O", uri, *settings, cwd=tmp_path)
    assert result.returncode == 1
    assert ("NoSuchBucket" if scheme == "s3" else "530") in result.stderr
    assert "secret" not in result.stderr
    kept = Path(re.search(r"/\S+/feed-\w+", result.stderr)[0])
    assert json.loads(kept.read_bytes()) == [{"n": 1}]


def test_the_small_o_keeps_a_json_feed_whole(ftp, tmp_path):
    cli.write(tmp_path / "one.py", SPIDER)
    for _ in range(2):
        assert (
            cli.run("runspider", "one.py", "-o", ftp.url("/a.json"), cwd=tmp_path).returncode == 0
        )
    assert json.loads((ftp.root / "a.json").read_bytes()) == [{"n": 1}]


@pytest.mark.parametrize(
    ("settings", "scheme", "verify", "connections"),
    [
        ({}, "https", True, 10),
        ({"AWS_USE_SSL": "False", "AWS_MAX_POOL_CONNECTIONS": "3"}, "http", True, 3),
        ({"AWS_VERIFY": "0"}, "https", False, 10),
        ({"AWS_VERIFY": "own.pem"}, "https", "own.pem", 10),
    ],
)
def test_settings_of_the_s3_connection(monkeypatch, settings, scheme, verify, connections):
    """The client is only looked at, so nothing is sent."""
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    crawler = get_crawler(settings_dict=settings)
    client = S3FeedStorage.from_crawler(crawler, "s3://tea/a").s3_client
    assert client.meta.endpoint_url.startswith(f"{scheme}://")
    assert client.meta.config.max_pool_connections == connections
    assert client._endpoint.http_session._verify == verify
