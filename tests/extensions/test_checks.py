"""A run is judged, and a bad one takes no good file's place."""

import json

import pytest
from pytest_twisted import ensureDeferred

from minicrawl import FormRequest, Request
from minicrawl._jobs.database import JobDatabase
from minicrawl.exceptions import CloseSpider, ConfigurationError
from minicrawl.exporters import BaseItemExporter
from minicrawl.extensions.feedexport import BlockingFeedStorage
from tests.support.crawling import crawl, spider
from tests.support.feeds import read
from tests.support.site import Reply, redirect

OLD = '[{"price": "old"}]'


@pytest.fixture
def feed(tmp_path):
    path = tmp_path / "items.json"
    path.write_text(OLD)
    return path


@pytest.fixture
def run(site, feed, tmp_path, monkeypatch):
    """Crawls so many pages, whose text is their price."""
    monkeypatch.chdir(tmp_path)
    site["/"] = "7"

    async def run(pages=20, members=None, **settings):
        def parse(self, response):
            yield {"price": response.text, "offers": [{"seller": {"name": response.text}}]}

        urls = [site.url(f"/?{n}") for n in range(pages)]
        shop = spider(**{"start_urls": urls, "parse": parse, **(members or {})})
        feeds = {feed: {"format": "json", "overwrite": True}}
        done = await crawl(shop, {"FEEDS": feeds, "RETRY_ENABLED": False, **settings})
        return done.crawler.failures.exit_status

    return run


def answer_first(site, count, reply):
    site["/"] = lambda visit: reply if int(visit.target[2:]) < count else "7"


def warnings(caplog):
    return [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("rule", "kept", "broken", "reply", "figure"),
    [
        ("EXPECT_MIN_ITEMS", 18, 19, Reply(status=404), "it gave 18 items"),
        ("EXPECT_MAX_FAILED", 0.1, 0.09, Reply(status=403), "2 of 20 requests failed (10.0%)"),
        ("EXPECT_MAX_FAILED", 0.1, 0.09, Reply(status=404), "2 of 20 requests failed (10.0%)"),
        ("EXPECT_FILLED", {"price": 0.9}, {"price": 0.91}, " ", "18 of 20 items have it (90.0%)"),
        ("EXPECT_FILLED", {"offers.seller.name": 0.9}, {"offers.seller.name": 1}, "", "18 of 20"),
    ],
)
@ensureDeferred
async def test_a_rule_holds_up_to_its_limit(
    run, site, feed, caplog, rule, kept, broken, reply, figure
):
    answer_first(site, 2, reply)
    assert await run(**{rule: broken}) == 3
    assert feed.read_text() == OLD
    assert len(json.loads(feed.with_name("items.json.rejected").read_text())) >= 18
    [line] = [each for each in caplog.text.splitlines() if "Bad run" in each]
    assert rule in line
    assert figure in line
    assert line.endswith((site.url("/?0"), site.url("/?1")))
    assert await run(**{rule: kept}) == 0
    assert len(read(feed)) >= 18


@ensureDeferred
async def test_only_a_good_run_moves_the_mark_for_shrinking(run):
    statuses = [await run(pages, EXPECT_MAX_SHRINK=0.2) for pages in (20, 15, 15, 16, 13)]
    assert statuses == [0, 3, 3, 0, 0]


@ensureDeferred
async def test_a_limit_breaks_the_rule_that_it_finishes(run):
    assert await run(EXPECT_FINISHED=True, CLOSESPIDER_ITEMCOUNT=3) == 3
    assert await run(EXPECT_FINISHED=True) == 0


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("EXPECT_MIN_ITEM", 5, "Did you mean EXPECT_MIN_ITEMS"),
        ("EXPECT_MIN_ITEMS", -1, "whole number"),
        ("EXPECT_MAX_FAILED", 5, "from 0 to 1"),
        ("EXPECT_MAX_SHRINK", "20%", "from 0 to 1"),
        ("EXPECT_FILLED", {"price": 95}, "from 0 to 1"),
        ("EXPECT_FILLED", ["price"], "must be a dict"),
        ("NOTIFY_URL", "chat.example/hook", "begins with http"),
    ],
)
@ensureDeferred
async def test_a_wrong_rule_is_refused_at_the_start(run, site, feed, name, value, message):
    with pytest.raises(ConfigurationError, match=message):
        await run(**{name: value})
    assert (site.visits, feed.read_text()) == ([], OLD)


@ensureDeferred
async def test_a_job_is_judged_whole_and_replaces_nothing_before_that(run, site, feed):
    answer_first(site, 2, Reply(status=403))
    job = {"JOBDIR": "job", "EXPECT_MIN_ITEMS": 18, "EXPECT_MAX_FAILED": 0.1}
    assert await run(**job, CLOSESPIDER_ITEMCOUNT=10) == 0
    assert feed.read_text() == OLD
    assert await run(**job) == 0
    assert len(read(feed)) == 18


@pytest.mark.parametrize("failed", [False, True])
@ensureDeferred
async def test_close_spider_can_fail_a_run_and_its_page_is_kept(run, site, feed, failed):
    def parse(self, response):
        if response.text == "blocked":
            raise CloseSpider("blocked", failed=failed)
        yield {"price": response.text}

    answer_first(site, 1, "blocked")
    assert await run(3, {"parse": parse}, JOBDIR="job") == (3 if failed else 0)
    assert (feed.read_text() == OLD) == failed
    site["/"] = "7"
    job = JobDatabase(feed.with_name("job"))
    assert job.retry_failed() == (0 if failed else 1)
    job.close()
    assert await run(3, {"parse": parse}, JOBDIR="job") == 0
    assert len(read(feed)) == 3


@ensureDeferred
async def test_batches_and_files_of_other_formats_are_kept_too(run, tmp_path):
    class Own(BaseItemExporter):
        def __init__(self, file, **options):
            super().__init__(dont_fail=True, **options)
            self.file = file

        def export_item(self, item):
            self.file.write(b"x")

    for name in ("1.jsonl", "items.own"):
        (tmp_path / name).write_text("old")
    feeds = {
        "%(batch_id)d.jsonl": {"format": "jsonl", "overwrite": True, "batch_item_count": 2},
        "items.own": {"format": "own", "overwrite": True},
        "new.jsonl": {"format": "jsonl", "overwrite": True},
    }
    assert await run(3, FEEDS=feeds, FEED_EXPORTERS={"own": Own}, EXPECT_MIN_ITEMS=4) == 3
    assert [(tmp_path / name).read_text() for name in ("1.jsonl", "items.own")] == ["old"] * 2
    assert (tmp_path / "items.own.rejected").read_text() == "xxx"
    assert sorted(each.name for each in tmp_path.glob("*.jsonl*")) == [
        "1.jsonl",
        "1.jsonl.rejected",
        "2.jsonl.rejected",
        "new.jsonl.rejected",
    ]


@ensureDeferred
async def test_a_remote_feed_is_not_replaced(run, tmp_path):
    class Remote(BlockingFeedStorage):
        stored = []

        def __init__(self, uri):
            pass

        def _store_in_thread(self, file):
            self.stored.append(file)

    remote = {"FEEDS": {"far://a": {"format": "json"}}, "FEED_STORAGES": {"far": Remote}}
    assert await run(**remote, FEED_TEMPDIR=str(tmp_path), EXPECT_MIN_ITEMS=21) == 3
    assert Remote.stored == []
    assert len(json.loads(next(tmp_path.glob("*.rejected")).read_text())) == 20


@pytest.mark.parametrize(
    ("count", "status", "exit_status", "warning"),
    [
        (1, 403, 0, None),
        (2, 403, 0, "2 of 20 requests failed or were refused"),
        (17, 403, 0, "17 of 20"),
        (18, 403, 1, "The run is bad"),
        (4, 404, 0, None),
        (19, 404, 0, "19 of 20"),
    ],
)
@ensureDeferred
async def test_failures_with_no_rule_at_all(
    run, site, feed, caplog, count, status, exit_status, warning
):
    answer_first(site, count, Reply(status=status))
    assert await run() == exit_status
    assert (feed.read_text() == OLD) == bool(exit_status)
    assert [warning in each for each in warnings(caplog)] == [True] * bool(warning)


@pytest.mark.parametrize("way_back", ["", "?next={}"])
@pytest.mark.parametrize("dont_filter", [False, True])
@ensureDeferred
async def test_many_pages_that_end_at_one_form_have_failed(
    run, site, caplog, way_back, dont_filter
):
    site["/signin"] = '<input type="password">'
    for n in range(20):
        site[f"/{n}"] = redirect("/signin" + way_back.format(f"/{n}"))

    def start_requests(self):
        return (Request(site.url(f"/{n}"), dont_filter=dont_filter) for n in range(20))

    assert await run(members={"start_requests": start_requests}) == 1
    assert f"20 pages were redirected to {site.url('/signin')}" in warnings(caplog)[0]


@ensureDeferred
async def test_pages_that_each_have_their_own_redirect_raise_no_alarm(run, site, caplog):
    site["/"] = lambda visit: redirect(f"/product?id={visit.target[2:]}")
    site["/product"] = '<input type="password"> 7'
    assert (await run(30), warnings(caplog)) == (0, [])


@ensureDeferred
async def test_a_field_that_was_never_filled_is_named(run, site, caplog):
    answer_first(site, 19, "")
    assert (await run(), warnings(caplog)) == (0, [])
    site["/"] = ""
    assert await run() == 0
    [warning] = warnings(caplog)
    assert warning.startswith("Never filled: offers, price.")


@pytest.mark.parametrize(("count", "is_kept"), [(1, False), (2, True)])
@ensureDeferred
async def test_code_that_raises_for_many_pages_replaces_no_file(run, site, feed, count, is_kept):
    answer_first(site, count, "free")
    assert await run(members={"parse": lambda self, page: [{"price": int(page.text)}]}) == 1
    assert (feed.read_text() == OLD) == is_kept


@pytest.mark.parametrize("reply", [Reply(status=403), redirect("/signin"), "free"])
@ensureDeferred
async def test_a_resume_does_not_forget_how_the_job_went(run, site, feed, reply):
    def parse(self, response):
        yield {"price": int(response.text)}

    site["/signin"] = "0"
    site["/"] = lambda visit: "7" if len(site.visits) == 1 else reply
    job = {"members": {"parse": parse}, "JOBDIR": "job", "CONCURRENT_REQUESTS": 1}
    pages = 39 * (2 if reply == redirect("/signin") else 1)
    job["DOWNLOADER_MIDDLEWARES"] = {stop_after(site, pages): 1}
    assert await run(40, **job) == 1
    site["/"] = "7"
    del job["DOWNLOADER_MIDDLEWARES"]
    assert await run(40, **job) == 1
    assert feed.read_text() == OLD
    visits = len(site.visits)
    assert await run(40, **job) == 1  # It is finished, and no better for that.
    assert len(site.visits) == visits


def stop_after(site, visits):
    class Stop:
        def process_request(self, request, spider):
            if len(site.visits) >= visits - 2:
                spider.crawler.stop()

    return Stop


@ensureDeferred
async def test_a_nightly_job_that_was_stopped_replaces_no_file(run, feed):
    assert await run(JOBDIR="job", JOB_ANEW=True, CLOSESPIDER_ITEMCOUNT=3) == 0
    assert feed.read_text() == OLD
    assert await run(JOBDIR="job", JOB_ANEW=True) == 0
    assert len(read(feed)) == 20


@ensureDeferred
async def test_the_rest_of_a_redis_job_replaces_no_file(run, feed, redis_server, caplog):
    assert await run(JOB_STORE_URL=redis_server.url, CLOSESPIDER_ITEMCOUNT=5) == 0
    assert await run(JOB_STORE_URL=redis_server.url, JOB_ANEW=True) == 1
    [rest] = feed.parent.glob("items.json.*.rejected")
    assert (len(read(feed)), len(json.loads(rest.read_text()))) == (5, 15)
    assert "JOB_KEEP_ITEMS" in caplog.text


@ensureDeferred
async def test_the_file_of_a_redis_jobs_first_run_is_kept(run, feed, redis_server):
    assert await run(JOB_STORE_URL=redis_server.url, CLOSESPIDER_ITEMCOUNT=5) == 0
    assert await run(JOB_STORE_URL=redis_server.url) == 0
    [first] = feed.parent.glob("items.json.*.earlier")
    assert (len(json.loads(first.read_text())), len(read(feed))) == (5, 15)


@pytest.mark.parametrize(
    ("target", "method", "status"),
    [
        ("/view", "POST", 0),
        ("/login", "POST", 1),
        ("/login;jsessionid={}", "GET", 1),
        ("/challenge?ray={}", "GET", 1),
    ],
)
@ensureDeferred
async def test_which_redirects_count_as_one_address(run, site, target, method, status):
    for n in range(20):
        site[f"/page{n}"] = redirect(target.format(n))
        site[target.format(n).partition("?")[0]] = '<input type="password">'

    def start_requests(self):
        urls = [site.url(f"/page{n}") for n in range(20)]
        return (FormRequest(url, method=method, dont_filter=True) for url in urls)

    assert await run(members={"start_requests": start_requests}) == status
