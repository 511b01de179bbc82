import gzip
import json
import random
import stat

import pytest

from minicrawl import FormRequest, Request
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.httpcache import RFC2616Policy
from minicrawl.http import JsonRequest
from tests.support import cli
from tests.support.archives import asking, records_of
from tests.support.crawling import crawl, spider
from tests.support.site import Reply, redirect


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "night.warc.gz"


@pytest.mark.parametrize("name", ["night.warc.gz", "night.WARC"])
async def test_requests_redirects_and_bodies_are_kept_as_they_came(site, path, name):
    packed = gzip.compress("<p>é".encode())
    large = random.Random(0).randbytes(700_000)
    site["/old"] = redirect("/new", 301)
    site["/new"] = Reply(packed, headers={"Content-Encoding": "gzip", "x-Odd": "caf\xe9"})
    site["/large"] = Reply(large)
    posting = Request(site.url("/large#top"), method="POST", body="q=tea")
    run = await crawl(asking(site.url("/old"), posting, "data:,x"), {"ARCHIVE_FILE": name})
    records = records_of(path.with_name(name))
    assert [each.kind for each in records] == ["warcinfo", *["request", "response"] * 3, "metadata"]
    assert {each.fields.protocol for each in records} == {"WARC/1.1"}
    _, _, moved, _, new, question, answer, _ = records
    assert (moved.http.get_statuscode(), moved.http["Location"]) == ("301", "/new")
    assert (new.url, new.body, new.http["x-Odd"]) == (site.url("/new"), packed, "café")
    assert (question.http.protocol, question.body) == ("POST", b"q=tea")
    assert question.http.headers == site.visits[-1].headers.items()
    assert (answer.url, answer.body) == (site.url("/large"), large)
    assert answer.fields["WARC-Concurrent-To"] == question.fields["WARC-Record-ID"]
    assert answer.fields["WARC-IP-Address"] == "127.0.0.1"
    assert run.stats["archive/response_count"] == 3


def secretive(site, word):
    address = site.origin.replace("//", f"//ann:{word}@")
    form = {"user": "ann", "user[password]": word}
    return asking(
        Request(f"{address}/a?apiKey={word}&q=1", cookies={"sid": word}, headers={"X-Token": word}),
        FormRequest(site.url("/b"), formdata=form),
        FormRequest(site.url("/b"), formdata=form, enctype="multipart/form-data"),
        JsonRequest(site.url("/b"), data={"login": {"client_secret": f'"{word}'}}),
        Request(site.url("/b"), method="POST", body=f"<a><x:Password t=''>{word}</x:Password></a>"),
    )


async def test_secrets_are_left_out_and_a_replay_needs_none(site, path):
    headers = {"Set-Cookie": "sid=hunter2", "X-Auth-Token": "hunter2"}
    site["/a"] = Reply(status=302, headers={"Location": "/b?sig=hunter2", **headers})
    site["/b"] = lambda visit: f"visit {len(site.visits)}"
    live = await crawl(secretive(site, "hunter2"), {"ARCHIVE_FILE": path})
    content = gzip.decompress(path.read_bytes())
    for secret in (b"hunter2", b"Cookie", b"Authorization"):
        assert secret not in content
    assert b"user=ann&user%5Bpassword%5D=redacted" in content
    records_of(path)
    replayed = await crawl(secretive(site, "other"), {"REPLAY_FILES": path})
    assert replayed.items == live.items
    assert len(live.items) == 5


async def test_secrets_are_kept_when_asked_for(site, path):
    site["/a"] = Reply(headers={"Set-Cookie": "sid=biscuit"})
    site["/b"] = "b"
    settings = {"ARCHIVE_FILE": path, "ARCHIVE_KEEP_SECRETS": True}
    live = await crawl(secretive(site, "hunter2"), settings)
    _, question, answer, *_ = records_of(path)
    assert question.http["Authorization"] == site.visits[0].headers["Authorization"]
    assert (question.http["Cookie"], answer.http["Set-Cookie"]) == ("sid=hunter2", "sid=biscuit")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert (await crawl(secretive(site, "other"), {"REPLAY_FILES": path})).items == live.items


async def test_values_that_may_choose_the_page_stay_apart(site, path):
    site["/"] = lambda visit: visit.target
    queries = ["key=a", "key=b", "session_id=1", "session_id=2", "page_token=c", "author=d"]
    urls = [site.url(f"/?{query}") for query in queries]
    live = await crawl(asking(*urls), {"ARCHIVE_FILE": path})
    assert [each.url for each in records_of(path, "response")][4:] == urls[4:]
    replayed = await crawl(asking(*urls[::-1], site.url("/?key=c")), {"REPLAY_FILES": path})
    assert replayed.items == live.items[::-1]


async def test_pages_that_differ_only_in_a_secret_are_not_mixed_up(site, path):
    site["/"] = lambda visit: visit.target
    both = asking(site.url("/?pass=furka"), site.url("/?pass=gotthard"))
    await crawl(both, {"ARCHIVE_FILE": path})
    replayed = await crawl(both, {"REPLAY_FILES": path})
    assert (len(replayed.items), replayed.stats["replay/missing"]) == (1, 1)


async def test_a_password_that_is_a_number_is_left_out(site, path):
    site["/"] = "in"
    request = JsonRequest(site.url(), data={"passcode": 471147, "key": 5})
    await crawl(asking(request), {"ARCHIVE_FILE": path})
    [question] = records_of(path, "request")
    assert json.loads(question.body) == {"passcode": "redacted", "key": 5}


async def test_a_sign_in_is_replayed_without_its_body(site, path):
    site["/in"] = Reply(headers={"Set-Cookie": "s=1"})
    site["/"] = lambda visit: visit.headers["Cookie"]

    def open_session(self):
        yield FormRequest(site.url("/in"), formdata={"parola": "hunter2"})

    signing_in = asking(site.url(), open_session=open_session)
    await crawl(signing_in, {"ARCHIVE_FILE": path})
    assert b"hunter2" not in gzip.decompress(path.read_bytes())
    replayed = await crawl(signing_in, {"REPLAY_FILES": path})
    assert replayed.items == [{"status": 200, "body": b"s=1"}]


async def test_the_page_that_a_304_stood_for_is_kept_too(site, path):
    site["/"] = lambda visit: Reply(
        *(("", 304) if "If-None-Match" in visit.headers else ("tea", 200)), {"ETag": "1"}
    )
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_POLICY": RFC2616Policy}
    await crawl(asking(site.url()), cache)
    await crawl(asking(site.url()), {**cache, "ARCHIVE_FILE": path})
    assert [each.http.get_statuscode() for each in records_of(path, "response")] == ["304", "200"]
    replayed = await crawl(asking(site.url()), {"REPLAY_FILES": path})
    assert replayed.items == [{"status": 200, "body": b"tea"}]


@pytest.mark.parametrize("name", ["night.warc.gz", "night.warc"])
async def test_half_a_record_is_cut_off_by_the_next_crawl(site, path, name, caplog):
    path = path.with_name(name)
    site["/"] = lambda visit: f"visit {len(site.visits)}"
    await crawl(asking(site.url(), site.url()), {"ARCHIVE_FILE": path})
    whole = path.read_bytes()
    before = [each.fields["WARC-Record-ID"] for each in records_of(path)]
    lengths = [1, len(whole) - 1, *random.Random(0).sample(range(len(whole)), 6)]
    for rest in [*(whole[:length] for length in lengths), whole[:-30] + bytes(4096)]:
        path.write_bytes(rest)
        await crawl(asking(site.url()), {"ARCHIVE_FILE": path})
        after = [each.fields["WARC-Record-ID"] for each in records_of(path)]
        assert after[:-4] == before[: len(after) - 4]
        if len(rest) >= len(whole) - 1:
            assert after[:-4] == before[:-1]
    assert "is cut back by 1 bytes" in caplog.text


async def test_a_second_crawl_adds_to_the_file_and_its_pages_win(site, path):
    site["/"] = site["/once"] = lambda visit: f"visit {len(site.visits)}"
    await crawl(asking(site.url(), site.url("/once")), {"ARCHIVE_FILE": path})
    first = path.read_bytes()
    await crawl(asking(site.url()), {"ARCHIVE_FILE": path})
    assert path.read_bytes().startswith(first)
    replayed = await crawl(asking(site.url(), site.url("/once")), {"REPLAY_FILES": path})
    assert [item["body"] for item in replayed.items] == [b"visit 3", b"visit 2"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: b"Words of a report", "is no WARC file"),
        (lambda whole: gzip.compress(b"items"), "is no WARC file"),
        (lambda whole: gzip.compress(gzip.decompress(whole)), "compressed as a whole"),
        (lambda whole: whole[:450] + b"????" + whole[454:-1], "is damaged at byte"),
    ],
)
async def test_a_file_that_cannot_be_added_to_is_left_alone(site, path, spoil, cause):
    await crawl(asking(site.url()), {"ARCHIVE_FILE": path})
    content = spoil(path.read_bytes())
    path.write_bytes(content)
    with pytest.raises(ConfigurationError, match=cause):
        await crawl(asking(site.url()), {"ARCHIVE_FILE": path})
    assert (path.read_bytes(), len(site.visits)) == (content, 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ARCHIVE_FILE": "items.jsonl"}, "ends in .warc.gz"),
        ({"ARCHIVE_FILE": "%(day)s.warc"}, "Only %"),
        ({"ARCHIVE_FILE": "a.warc", "REPLAY_FILES": "./a.warc"}, "is being replayed"),
        ({"ARCHIVE_FILE": "a.warc", "REPLAY_FILES": "b.warc"}, "Cannot read the archive b.warc"),
        ({"ARCHIVE_FILE": "a.warc", "DOWNLOADER": dict}, "Unset DOWNLOADER"),
    ],
)
async def test_a_refused_crawl_leaves_no_file(site, path, settings, cause):
    with pytest.raises(ConfigurationError, match=cause):
        await crawl(asking(site.url()), settings)
    assert (list(path.parent.iterdir()), site.visits) == ([], [])


async def test_two_crawls_do_not_share_a_file(site, path):
    async def parse(self, response):
        with pytest.raises(ConfigurationError, match="Another crawl is writing"):
            await crawl(asking(site.url()), {"ARCHIVE_FILE": path})
        yield {}

    run = await crawl(spider(start_urls=["data:,"], parse=parse), {"ARCHIVE_FILE": path})
    assert run.items == [{}]


CHAIN = """
    import minicrawl, resource, signal

    class Chain(minicrawl.Spider):
        name = "chain"
        limit = None

        def start_requests(self):
            if self.limit:
                signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
                resource.setrlimit(resource.RLIMIT_FSIZE, (int(self.limit), -1))
            yield minicrawl.Request(f"{self.origin}/?0")

        def parse(self, response):
            number = int(response.url.partition("?")[2])
            yield {"page": number}
            if number < 9:
                yield response.follow(f"/?{number + 1}")
"""


@pytest.fixture
def job(site, launcher, tmp_path):
    site["/"] = Reply(random.Random(0).randbytes(200_000))
    cli.write(tmp_path / "chain.py", CHAIN)
    words = ["runspider", "chain.py", f"-aorigin={site.origin}", "-sJOBDIR=job", "-Oitems.json"]
    return lambda *more: launcher.run(*words, *more, cwd=tmp_path)


def test_a_job_stops_when_the_archive_cannot_grow_and_resumes_with_nothing_lost(job, tmp_path):
    archive = "--archive=%(name)s-%(time)s.warc.gz"
    stopped = job(archive, "-alimit=900000")
    assert stopped.returncode == 1
    assert "Cannot write the archive" in stopped.stderr
    [path] = tmp_path.glob("chain-20*.warc.gz")
    assert len(records_of(path, "response")) < 5
    assert job(archive).returncode == 0
    assert len({each.url for each in records_of(path, "response")}) == 10
    assert json.loads((tmp_path / "items.json").read_text()) == [{"page": n} for n in range(10)]


def test_a_job_keeps_to_its_archive(job, tmp_path):
    assert job("--archive=a.warc", "-sCLOSESPIDER_PAGECOUNT=2").returncode == 0
    whole = (tmp_path / "a.warc").read_bytes()
    (tmp_path / "a.warc").write_bytes(whole[:999])
    for words, cause in [
        ([], "Add --archive a.warc"),
        (["--archive=b.warc"], "this run names b.warc"),
        (["--archive=a.warc"], "Put the archive back"),
    ]:
        refused = job(*words)
        assert (refused.returncode, cause in refused.stderr) == (2, True), refused.stderr
    (tmp_path / "a.warc").write_bytes(whole)
    assert "each need a file's name" in job("--archive=").stderr
    assert job("--archive=a.warc").returncode == 0
    assert len(records_of(tmp_path / "a.warc", "response")) == 10


def test_a_job_that_began_without_an_archive_says_so(job):
    assert job("-sCLOSESPIDER_PAGECOUNT=2").returncode == 0
    assert "a.warc gets only the rest" in job("--archive=a.warc").stderr
