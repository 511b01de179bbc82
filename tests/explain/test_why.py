"""``minicrawl why``, asked about real crawls."""

import io
import signal
import sqlite3
import threading
from contextlib import closing, redirect_stderr, redirect_stdout

import pytest

from minicrawl.cmdline import execute
from tests.support import cli
from tests.support.site import Reply, Site, redirect

SPIDER = """
    import minicrawl
    from minicrawl import signals
    from minicrawl.exceptions import DropItem, IgnoreRequest

    class Doorman:
        async def process_request(self, request):
            if request.url.endswith("/ignored"):
                raise IgnoreRequest("not today")
            if request.url.endswith("/old"):
                return request.replace(url=request.url.replace("/old", "/new"))

        def process_response(self, request, response):
            if request.url.endswith("/breaks-middleware"):
                raise ValueError("no good")
            return response

    class Sieve:
        async def process_spider_output(self, response, result):
            async for each in result:
                if isinstance(each, dict):
                    yield each
                elif not each.url.endswith("/sifted"):
                    yield each.replace(priority=1)

    class Veto:
        @classmethod
        def from_crawler(cls, crawler):
            crawler.signals.connect((veto := cls()).scheduled, signals.request_scheduled)
            return veto

        def scheduled(self, request):
            if request.url.endswith("/vetoed"):
                raise IgnoreRequest

    class Picky:
        run_once = True

        def process_item(self, item):
            if item["text"] == "bad":
                raise DropItem("it is bad")
            return item

    class Links(minicrawl.Spider):
        name = "links"
        allowed_domains = ["127.0.0.1"]
        custom_settings = {
            "ROBOTSTXT_OBEY": True,
            "BACKOFF_ENABLED": False,
            "DEPTH_LIMIT": 2,
            "URLLENGTH_LIMIT": 100,
            "DOWNLOADER_MIDDLEWARES": {Doorman: 543},
            "SPIDER_MIDDLEWARES": {Sieve: 543},
            "EXTENSIONS": {Veto: 0},
            "ITEM_PIPELINES": {Picky: 0},
        }

        def parse(self, response):
            for text in response.css("p::text").getall():
                yield {"text": text, "share": 1 / len(text.strip("-"))}
            yield from response.follow_all(css="a")
            yield from response.follow_all(css="link", callback=self.other)

        def other(self, response):
            pass
"""
LONG = "/" + "x" * 3000


def links(*targets):
    return "".join(f'<a href="{target}"></a>' for target in targets)


def hang_up(visit):
    raise ConnectionResetError


def offsite(site):
    return f"http://localhost:{site.port}/"


def why(*words):
    """The exit status and the output of the command, run in this process."""
    text = io.StringIO()
    with redirect_stdout(text), redirect_stderr(text), pytest.raises(SystemExit) as end:
        execute(["minicrawl", "why", *map(str, words)])
    return end.value.code, text.getvalue()


def crawl_words(folder, site, *words):
    cli.write(folder / "links.py", SPIDER)
    return "runspider", "links.py", "-a", f"start_urls={site.url()}", *words


@pytest.fixture(scope="module", params=[["--record", "kept"], ["-s", "JOBDIR=kept", "--workers=2"]])
def answer(request, tmp_path_factory):
    """The answer for a path, without the site's origin, after one crawl of every kind of page."""
    folder = tmp_path_factory.mktemp("why")
    with Site() as site, Site() as other_site:
        site["/robots.txt"] = "User-agent: *\nDisallow: /p\nDisallow: /private/ # ours\n"
        site["/"] = redirect("/home")
        site["/home"] = links(
            *("/private/a", offsite(site), "/q?a=1&b=2", "/q?b=2&a=1", "/items"),
            *("/ignored", "/sifted", "/vetoed", "/old", "/breaks-middleware", "/breaks-callback"),
            *("/down", "/hangs-up", "/deep/1", "/alias", LONG),
            *("/q?c=3&d=4", "/q?d=4&c=3#top"),
            other_site.url("/in").replace("//", "//me:hunter2@"),
        )
        site["/home"] = site.pages["/home"] + '<link href="/items">'
        site["/items"] = "<p>good</p><p>bad</p><p>bad</p>"
        site["/q"] = site["/new"] = site["/breaks-middleware"] = other_site["/in"] = "<b>page</b>"
        site["/breaks-callback"] = "<p>good</p><p>-</p>"
        site["/down"] = Reply(status=500)
        site["/hangs-up"] = hang_up
        site["/alias"] = redirect("/items")
        for depth in (1, 2):
            site[f"/deep/{depth}"] = links(f"/deep/{depth + 1}")
        cli.run(*crawl_words(folder, site, *request.param), cwd=folder)

    def ask(path):
        status, text = why(site.url(path) if path[0] == "/" else path, folder / "kept")
        assert status == 0, text
        return text.replace(site.origin, "")

    ask.kept, ask.site, ask.other_site = folder / "kept", site, other_site
    return ask


@pytest.mark.parametrize(
    ("url", "beginning"),
    [
        ("/home", "Fetched with status 200: 0 items, 18 requests.\n"),
        ("/", "Redirected (302) to /home\n\nAs for /home\nFetched"),
        ("/old", "Replaced by a downloader middleware with /new\n\nAs for /new\nFetched"),
        ("/ignored", "Dropped by Doorman: not today.\n"),
        ("/sifted", "The request from /home was dropped by Sieve.\n"),
        ("/vetoed", "The request from /home was dropped by Veto.\n"),
        (LONG, "The request from /home was dropped by UrlLengthMiddleware: too long"),
        ("/down", "Failed after 3 tries: HTTP status 500, which its callback does not handle."),
        ("/hangs-up", "Failed after 3 tries: DownloadFailedError"),
        ("/breaks-middleware", "Failed after 1 try in Doorman: ValueError: no good."),
        ("/breaks-callback", "Fetched with status 200: 1 item, 0 requests. It was cut short: Zero"),
        ("/robots.txt", "Downloaded with status 200"),
        ("/home#top", "The crawl knows it as /home\nFetched"),
    ],
    ids=lambda text: text[:20],
)
def test_what_became_of_a_url(answer, url, beginning):
    assert answer(url).startswith(beginning)


def test_offsite(answer):
    assert answer(offsite(answer.site)).startswith(
        "The request from /home was dropped by OffsiteMiddleware: 'localhost' is offsite"
    )


def test_the_rule_of_robots_txt_is_named(answer):
    assert "by /robots.txt, line 3: Disallow: /private/\n" in answer("/private/a")


def test_the_chain_of_pages(answer):
    assert answer("/deep/3").splitlines() == [
        "The request from /deep/2 was dropped by DepthMiddleware: too deep for DEPTH_LIMIT (2).",
        "",
        "The way there:",
        "  start    /",
        "  redirect /home",
        "  link     /deep/1",
        "  link     /deep/2",
        "  link     /deep/3",
    ]


def test_a_duplicate_in_another_spelling(answer):
    assert answer("/q?b=2&a=1").splitlines()[:5] == [
        "The request for parse() from /home was dropped as a duplicate",
        "  of /q?a=1&b=2, queued for parse() from /home",
        "",
        "As for /q?a=1&b=2",
        "Fetched with status 200: 0 items, 0 requests.",
    ]


def test_lost_items_and_a_duplicate_for_another_callback(answer):
    assert answer("/items").splitlines()[:4] == [
        "Fetched with status 200: 3 items, 0 requests.",
        "2 items were dropped by Picky: it is bad.",
        "Another request for other() from /home was dropped as a duplicate",
        "  of the one queued for parse() from /home",
    ]


def test_a_page_that_served_to_check_its_host_is_told_of_once(answer):
    pages = ["/home", "/items", "/q?a=1&b=2", "/new", "/deep/1", "/deep/2", "/breaks-callback"]
    assert not [page for page in pages if "for its own use" in answer(page)]


def test_a_duplicate_that_came_by_a_redirect(answer):
    assert "request for parse() by a redirect from /alias was dropped as a dup" in answer("/items")


def test_a_redirect_that_was_dropped_as_a_duplicate_says_so(answer):
    text = answer("/alias")
    assert "request for parse() by a redirect from /alias was dropped as a duplicate" in text
    assert "for other()" not in text


def test_a_link_that_had_a_fragment_is_not_taken_for_its_original(answer):
    assert answer("/q?d=4&c=3").splitlines()[:2] == [
        "The crawl knows it as /q?d=4&c=3#top",
        "The request for parse() from /home was dropped as a duplicate",
    ]


def test_the_record_and_the_url_the_wrong_way_round(answer):
    status, text = why(answer.kept, answer.site.url())
    assert (status, "The URL comes first" in text) == (2, True)


def test_a_url_that_was_never_seen(answer):
    text = answer("/deep")
    assert "a selector or a rule skipped the link" in text
    assert text.startswith("Never seen: the spider made no request for it, and the crawl has ended")
    assert text.endswith("The crawl did see:\n  /deep/1\n  /deep/2\n  /deep/3\n")


def test_no_password_is_kept(answer):
    assert answer(answer.other_site.url("/in").replace("//", "//me:hunter2@")).startswith("Fetched")
    record = answer.kept / "record.sqlite" if answer.kept.is_dir() else answer.kept
    assert b"hunter2" not in record.read_bytes()


@pytest.mark.parametrize("workers", [1, 2])
def test_the_record_is_whole_after_a_kill_and_a_resume(site, tmp_path, workers):
    reached, killed = threading.Event(), threading.Event()

    def page(visit):
        if len(site.visits) > 150:
            reached.set()
            killed.wait(30)
        return "<p>good</p>"

    paths = [f"/{number}" for number in range(200)]
    site["/"] = links(*paths)
    site.pages |= dict.fromkeys(paths, page)
    words = crawl_words(tmp_path, site, "-s", "JOBDIR=job", "--workers", workers)
    with cli.start(*words, cwd=tmp_path) as process:
        assert reached.wait(40)
        process.send_signal(signal.SIGKILL)
        process.wait()
        killed.set()
    waiting = next(path for path in paths if path not in site.targets)
    assert (
        "not fetched: the crawl is running, or was killed"
        in why(site.url(waiting), tmp_path / "job")[1]
    )
    assert cli.run(*words, cwd=tmp_path).returncode == 0
    assert len(site.targets) < 330
    for path in paths:
        assert why(site.url(path), tmp_path / "job")[1].startswith(
            "Fetched with status 200: 1 item"
        )


def test_a_new_crawl_replaces_the_record_of_the_flag(site, tmp_path):
    site["/"] = links("/first")
    words = crawl_words(tmp_path, site, "--record", "new/record")
    cli.run(*words, cwd=tmp_path)
    site["/"] = links(*(f"/{number}" for number in range(30)))
    cli.run(*words, "-s", "CLOSESPIDER_PAGECOUNT=1", "-s", "ROBOTSTXT_OBEY=0", cwd=tmp_path)
    setting = "-s", f"RECORD_FILE={tmp_path / 'new/record'}"
    assert why(site.url("/first"), *setting)[1].startswith("Never seen")
    assert why(site.url("/3"), *setting)[1].startswith(
        "Queued for parse(), and not fetched: the crawl has ended (closespider_pagecount)."
    )


def test_a_long_chain_is_shortened_and_a_link_is_noted_once(site, tmp_path):
    site["/"] = links("/0")
    for number in range(30):
        site[f"/{number}"] = links(f"/{number + 1}", "/0", offsite(site))
    cli.run(*crawl_words(tmp_path, site, "--record", "record", "-s", "DEPTH_LIMIT=0"), cwd=tmp_path)
    assert "  ... 11 more, which --all shows\n" in why(site.url("/29"), tmp_path / "record")[1]
    assert why(site.url("/29"), tmp_path / "record", "--all")[1].count("  link  ") == 30
    with closing(sqlite3.connect(tmp_path / "record")) as record:
        refusals = "SELECT kind FROM events WHERE kind IN ('duplicate', 'filtered') ORDER BY kind"
        assert record.execute(refusals).fetchall() == [("duplicate",), ("filtered",)]
        record.execute("PRAGMA user_version = 2")
    status, text = why(site.url(), tmp_path / "record")
    assert (status, "has format 2" in text) == (2, True)


def test_a_job_can_go_without_a_record(site, tmp_path):
    site["/"] = "page"
    cli.run(*crawl_words(tmp_path, site, "-s", "JOBDIR=job", "-s", "JOB_RECORD=0"), cwd=tmp_path)
    status, text = why(site.url(), tmp_path / "job")
    assert (status, "There is no record" in text) == (2, True)


def test_a_machine_of_a_redis_job_keeps_its_own(site, redis_server, tmp_path):
    site["/"], site["/a"] = links("/a"), "<p>good</p>"
    words = "-s", f"JOB_STORE_URL={redis_server.url}", "--record", "record"
    assert cli.run(*crawl_words(tmp_path, site, *words), cwd=tmp_path).returncode == 0
    text = why(site.url("/a"), tmp_path / "record")[1]
    assert text.startswith("Fetched with status 200: 1 item")
    assert f"  start    {site.url()}\n" in text
    assert "one machine's" in why(site.url("/b"), tmp_path / "record")[1]


@pytest.mark.parametrize(("words", "status"), [([], 0), (["-s", "JOBDIR=job"], 1)])
def test_a_record_that_cannot_be_written_stops_only_a_job(site, tmp_path, words, status):
    def spoil(visit):
        with closing(sqlite3.connect(tmp_path / "record")) as record:
            record.execute("DROP TABLE events")
        return "<p>good</p>"

    site["/"] = spoil
    result = cli.run(*crawl_words(tmp_path, site, "--record", "record", *words), cwd=tmp_path)
    assert (result.returncode, result.stderr.count("record ends here")) == (status, 1)
    assert "Traceback" not in result.stderr


def test_a_file_that_is_no_record_is_left_alone(site, tmp_path):
    notes = cli.write(tmp_path / "notes.txt", "Mine. " * 50)
    result = cli.run(*crawl_words(tmp_path, site, "--record", notes), cwd=tmp_path)
    assert (result.returncode, site.visits, notes.read_text()) == (2, [], "Mine. " * 50)
    assert "name another file with --record" in result.stderr
    assert why(site.url(), notes)[0] == 2


def test_a_crawl_without_a_record_loads_none_of_this(site, tmp_path):
    site["/"] = "page"
    result = cli.run(*crawl_words(tmp_path, site), cwd=tmp_path, env={"PYTHONVERBOSE": "1"})
    assert "'minicrawl.crawler'" in result.stderr
    assert "minicrawl._explain" not in result.stderr
