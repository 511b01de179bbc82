import gzip
import json
import random
import subprocess
import time

import pytest
import trustme

from minicrawl import Request
from minicrawl.exceptions import CloseSpider, ConfigurationError, NotArchivedError
from tests.support.archives import asking, records_of, write_archive
from tests.support.crawling import crawl, spider
from tests.support.http2 import TranslatingServer
from tests.support.site import Reply, Site, redirect
from tests.support.wire import CLOSE, RawServer, server_context


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "night.warc.gz"


@pytest.fixture
def replay(site, path):
    """Replays, and makes sure that nothing was sent."""

    async def run(spidercls, **settings):
        visits = len(site.visits)
        done = await crawl(spidercls, {"REPLAY_FILES": [path], **settings})
        assert len(site.visits) == visits
        done.bodies = [item.get("body") for item in done.items]
        return done

    return run


@pytest.fixture
def chunking():
    """The URL of a page that comes in chunks."""
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    with RawServer([head + b"3\r\n1\r\n\r\n3\r\ntea\r\n0\r\n\r\n", CLOSE]) as server:
        yield server.url()


def each_of(*urls, **members):
    return spider(start_urls=urls, parse=lambda _, response: [{"body": response.body}], **members)


def wget(*words):
    command = ["wget", "--no-config", "--no-proxy", "--quiet", "--delete-after", *words]
    subprocess.run(command, check=True, timeout=30)


async def test_another_spider_gets_the_responses_of_the_night(site, path, replay):
    site["/old"] = redirect("/new?b=2&a=1")
    site["/new"] = Reply(gzip.compress("<h1>é</h1>".encode()), headers={"Content-Encoding": "gzip"})
    began = time.time()
    await crawl(asking(site.url("/old")), {"ARCHIVE_FILE": path})
    ended = time.time()
    urls = [site.url("/old"), site.url("/new?a=1&b=2#x")]
    mended = spider(start_urls=urls, parse=lambda _, response: [{"response": response}])
    run = await replay(mended, DOWNLOAD_DELAY=999, HTTPCACHE_ENABLED=True, ROBOTSTXT_OBEY=True)
    assert len(run.items) == 2
    for item in run.items:
        response = item["response"]
        assert (response.css("h1::text").get(), response.flags) == ("é", ["replayed"])
        assert (str(response.ip_address), response.protocol) == ("127.0.0.1", "HTTP/1.1")
        assert began - 1 < response.meta["archive_timestamp"] <= ended
    assert not run.crawler.failed


async def test_a_page_that_it_lacks_is_a_counted_failure(site, path, replay):
    write_archive(path, [(site.url("/a"), 200, {}, "a"), (site.url("/same"), 304, {}, "")])
    urls = map(site.url, ["/a", "/b", "/same"])
    run = await replay(each_of(*urls), EXPECT_MAX_FAILED=0.5)
    assert run.bodies == [b"a"]
    assert (run.stats["replay/missing"], run.stats["failures/download"]) == (2, 2)
    assert "retry/count" not in run.stats
    assert run.crawler.failures.exit_status == 3
    posting = Request(site.url("/a"), method="POST", errback=lambda f: [{"body": f.type}])
    assert (await replay(asking(posting))).bodies == [NotArchivedError]


async def test_a_replayed_job_does_not_go_on_against_the_site(site, path, replay):
    def stop(self, response):
        raise CloseSpider("shutdown")

    urls = [site.url(f"/{n}") for n in range(5)]
    write_archive(path, [(url, 200, {}, "tea") for url in urls])
    await replay(spider(start_urls=urls, parse=stop), JOBDIR="job", CONCURRENT_REQUESTS=1)
    with pytest.raises(ConfigurationError, match="began with --replay"):
        await crawl(each_of(*urls), {"JOBDIR": "job"})
    assert site.visits == []


async def test_the_archived_robots_txt_is_obeyed(site, path, replay):
    rules = "User-agent: *\nCrawl-delay: 999\nDisallow: /b"
    answers = {"/robots.txt": rules, "/a": "a", "/b": "b", "/c": "c"}
    write_archive(path, [(site.url(name), 200, {}, body) for name, body in answers.items()])
    run = await replay(each_of(*map(site.url, ["/a", "/b", "/c"])), ROBOTSTXT_OBEY=True)
    assert sorted(run.bodies) == [b"a", b"c"]


async def test_one_url_with_several_answers(site, path, replay):
    flaky = iter([Reply(status=500), "mended"])
    site["/flaky"] = lambda visit: next(flaky)
    site["/poll"] = lambda visit: f"visit {len(site.visits)}"
    site["/language"] = lambda visit: visit.headers["Accept-Language"]
    site["/guarded"] = lambda visit: "in" if "Cookie" in visit.headers else redirect("/consent")
    site["/consent"] = Reply(status=302, headers={"Location": "/guarded", "Set-Cookie": "ok=1"})
    languages = [Request(site.url("/language"), headers={"Accept-Language": n}) for n in "ab"]
    others = list(map(site.url, ["/flaky", "/poll", "/poll", "/guarded"]))
    await crawl(asking(*others, *languages), {"ARCHIVE_FILE": path})
    run = await replay(asking(*languages[::-1], *others, site.url("/poll")), RETRY_ENABLED=False)
    assert run.bodies == [b"b", b"a", b"mended", b"visit 3", b"visit 4", b"in", b"visit 4"]


async def test_each_visitor_and_language_gets_its_own_page_from_any_run(site, path, replay):
    site["/"] = lambda visit: visit.headers["Cookie"] or visit.headers["Accept-Language"]
    requests = [
        *(Request(site.url(), headers={"Accept-Language": each}) for each in ("de", "fr")),
        *(Request(site.url(), cookies={"c": each}, meta={"cookiejar": each}) for each in "ab"),
        *(Request(site.url(), meta={"cookiejar": each}) for each in "ab"),
    ]
    await crawl(asking(requests[0]), {"ARCHIVE_FILE": path})
    await crawl(asking(*requests[1:]), {"ARCHIVE_FILE": path})
    run = await replay(asking(*requests[::-1]))
    assert run.bodies == [b"c=b", b"c=a", b"c=b", b"c=a", b"fr", b"de"]


async def test_a_page_that_came_through_the_second_proxy(site, path, replay):
    answers = iter([Reply("banned", 403), "tea"])
    site["/"] = lambda visit: next(answers)
    with Site() as other:
        other.pages = site.pages
        proxies = [f"http://ann:hunter2@127.0.0.1:{each.port}" for each in (site, other)]
        await crawl(asking("http://shop.test/"), {"ARCHIVE_FILE": path, "PROXY_LIST": proxies})
    assert [each.body for each in records_of(path, "response")] == [b"banned", b"tea"]
    assert b"Proxy-Auth" not in gzip.decompress(path.read_bytes())
    assert (await replay(asking("http://shop.test/"), PROXY_LIST=proxies)).bodies == [b"tea"]


async def test_a_page_that_came_in_http2(path, replay):
    tls = server_context(trustme.CA().issue_cert("127.0.0.1"))
    tls.set_alpn_protocols(["h2"])
    settings = {"ARCHIVE_FILE": path, "DOWNLOAD_HTTP2": True, "DOWNLOAD_VERIFY_CERTIFICATES": False}
    with TranslatingServer(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\ntea", tls=tls) as server:
        seen = spider(start_urls=[server.url()], parse=lambda _, r: [{r.protocol: r.body}])
        live = await crawl(seen, settings)
    assert [each.body for each in records_of(path, "response")] == [b"tea"]
    assert (await replay(seen)).items == live.items == [{"h2": b"tea"}]


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 9\r\n\r\ntea", b"Transfer-Encoding: chunked\r\n\r\n9\r\ntea"]
)
async def test_a_body_that_was_cut_short_and_kept(path, replay, rest):
    with RawServer([b"HTTP/1.1 200 OK\r\n" + rest, CLOSE]) as server:
        page = each_of(server.url())
        await crawl(page, {"ARCHIVE_FILE": path, "DOWNLOAD_FAIL_ON_DATALOSS": False})
    assert records_of(path, "response")[0].fields["WARC-Truncated"] == "disconnect"
    assert (await replay(page)).stats["failures/download"] == 1
    assert (await replay(page, DOWNLOAD_FAIL_ON_DATALOSS=False)).bodies == [b"tea"]


async def test_a_body_in_chunks(path, replay, chunking):
    await crawl(asking(chunking), {"ARCHIVE_FILE": path})
    assert [each.body for each in records_of(path, "response")] == [b"1\r\ntea"]
    assert (await replay(asking(chunking))).bodies == [b"1\r\ntea"]


async def test_limits_and_short_bodies_count_as_in_a_download(site, path, replay):
    answers = [
        (site.url("/large"), 200, {}, "x" * 2000),
        (site.url("/short"), 200, {"Content-Length": "9"}, "x"),
    ]
    write_archive(path, answers)
    both = each_of(site.url("/large"), site.url("/short"))
    assert (await replay(both, DOWNLOAD_MAXSIZE=1999)).stats["failures/download"] == 2
    assert len((await replay(both, DOWNLOAD_FAIL_ON_DATALOSS=False)).bodies) == 2


@pytest.mark.parametrize("options", [[], ["--no-warc-compression"]])
async def test_an_archive_of_wget(site, path, replay, chunking, options):
    site["/"] = '<a href="/old">1</a><a href="/café [1]?q=a b">2</a>'
    site["/old"] = redirect("/new")
    site["/new"] = "new"
    site.pages["/caf%C3%A9%20[1]"] = site.pages["/caf%C3%A9%20%5B1%5D"] = "odd"
    site["/form"] = lambda visit: Reply(visit.body)
    wget("--warc-file=night", "--recursive", *options, site.url(), chunking)
    wget("--warc-file=form", "--post-data=q=tea", *options, site.url("/form"))
    urls = [site.url("/old"), site.url("/café [1]?q=a b"), chunking]
    posting = Request(site.url("/form"), method="POST", body="q=tea")
    run = await replay(asking(*urls, posting), REPLAY_FILES=list(path.parent.glob("*.warc*")))
    assert run.bodies == [b"new", b"odd", b"1\r\ntea", b"q=tea"]
    assert run.crawler.failures.warnings == []


async def test_a_revisit_finds_its_body_in_an_earlier_archive(site, path, replay):
    site["/"] = "tea"
    wget("--warc-file=first", "--warc-cdx", site.url())
    wget("--warc-file=night", "--warc-dedup=first.cdx", site.url())
    assert b"WARC-Type: revisit" in gzip.decompress(path.read_bytes())
    assert (await replay(asking(site.url()))).stats["replay/missing"] == 1
    nights = [
        "first.warc.gz",
        write_archive(path.with_name("b.warc"), [(site.url(), 200, {}, "b")]),
    ]
    assert (await replay(asking(site.url()), REPLAY_FILES=[*nights, path])).bodies == [b"tea"]


def test_site_reads_an_archive_of_wget(site, launcher, path):
    site["/"] = '<title>Home</title><a href="/a">a</a>'
    site["/a"] = "<title>A</title>"
    wget("--warc-file=night", "--recursive", "--execute=robots=off", site.url())
    site.visits.clear()
    result = launcher.run("site", site.url(), "--replay", path, cwd=path.parent)
    assert sorted(json.loads(line)["title"] for line in result.stdout.splitlines()) == ["A", "Home"]
    assert (result.returncode, site.visits) == (0, [])
    assert "WARNING" not in result.stderr


@pytest.fixture
def five(site):
    dice = random.Random(0)
    return [(site.url(f"/{n}"), 200, {}, dice.randbytes(2000)) for n in range(5)]


@pytest.mark.parametrize("name", ["night.warc.gz", "night.warc"])
@pytest.mark.parametrize(
    ("spoil", "kept", "report"),
    [
        (lambda data: data[:-1], [0, 1, 2, 3], "was cut off after 4 whole records"),
        (lambda data: data[: len(data) // 2], [0, 1], "was cut off after 2 whole records"),
        (lambda data: data[:3500] + data[3600:], [0, 2, 3, 4], "is damaged at byte"),
    ],
)
async def test_a_broken_file_is_reported_and_its_whole_records_used(
    path, replay, five, caplog, name, spoil, kept, report
):
    path = write_archive(path.with_name(name), five)
    path.write_bytes(spoil(path.read_bytes()))
    for _ in ("indexing", "with the index"):
        caplog.clear()
        run = await replay(each_of(*(each[0] for each in five)), REPLAY_FILES=path)
        assert sorted(run.bodies) == sorted(five[n][3] for n in kept)
        assert report in caplog.text
        assert report in run.crawler.failures.warnings[0]


async def test_a_crawl_that_was_killed_between_two_records_is_reported(site, path, replay, caplog):
    site["/"] = "tea"
    plain = path.with_suffix("")
    await crawl(asking(site.url()), {"ARCHIVE_FILE": plain})
    await replay(asking(site.url()), REPLAY_FILES=plain)
    assert "cut off" not in caplog.text
    plain.write_bytes(plain.read_bytes().rpartition(b"WARC/1.1\r\n")[0])
    assert (await replay(asking(site.url()), REPLAY_FILES=plain)).bodies == [b"tea"]
    assert "was cut off after 3 whole records" in caplog.text


async def test_a_file_that_was_compressed_as_a_whole(path, replay, five):
    path.write_bytes(gzip.compress(write_archive(path.with_suffix(""), five).read_bytes()))
    run = await replay(asking(*(each[0] for each in five[::-1])))
    assert run.bodies == [each[3] for each in five[::-1]]


async def test_a_folder_that_cannot_hold_the_index(path, replay, five):
    write_archive(path, five)
    path.with_name(".minicrawl").write_text("in the way")
    assert (await replay(asking(five[3][0]))).bodies == [five[3][3]]


@pytest.mark.parametrize("content", [b"", b'{"item": 1}\n', gzip.compress(b"<html>", mtime=0)])
async def test_what_is_no_archive_is_refused(site, path, replay, content):
    path.write_bytes(content)
    with pytest.raises(ConfigurationError, match=r"--replay takes \.warc\.gz"):
        await replay(asking(site.url()))


async def test_an_empty_file_among_several_is_only_reported(path, replay, five, caplog):
    empty = path.with_name("empty.warc.gz")
    empty.touch()
    run = await replay(asking(five[0][0]), REPLAY_FILES=[empty, write_archive(path, five)])
    assert run.bodies == [five[0][3]]
    assert "empty.warc.gz was cut off after 0 whole records" in caplog.text
