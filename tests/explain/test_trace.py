"""``minicrawl trace`` and ``minicrawl components``."""

import json
import re

import pytest

from tests.support.projects import ScrapyProject
from tests.support.site import Reply, redirect

PARTS = """
    import asyncio
    from scrapy import signals
    from scrapy.exceptions import DontCloseSpider, DropItem, NotConfigured

    class Disguise:
        async def process_request(self, request, spider):
            await asyncio.sleep(0.05)
            print("not part of the trace")
            request.headers["User-Agent"] = "disguised"
            request.headers["X-Api-Key"] = "hunter2"
            request.meta["login"] = {"user": "me", "password": "hunter2"}
            del request.headers["Accept-Language"]

    class Tidy:
        def process_spider_output(self, response, result, spider):
            for each in result:
                if isinstance(each, dict):
                    yield {**each, "source": "web"}
                elif "unwanted" not in each.url:
                    yield each

        def process_spider_exception(self, response, exception, spider):
            return [{"name": "rescued"}] if isinstance(exception, KeyError) else None

    class Shout:
        def __init__(self):
            open("pipeline-was-built", "w").close()

        def process_item(self, item, spider):
            item["name"] = item["name"].upper()
            return item

    class Refuse:
        async def process_item(self, item):
            raise DropItem("no thanks")

    class Optional:
        @classmethod
        def from_crawler(cls, crawler):
            if not crawler.settings.getbool("OPTIONAL_ENABLED"):
                raise NotConfigured

    class StayOpen:
        @classmethod
        def from_crawler(cls, crawler):
            crawler.signals.connect(cls.idle, signals.spider_idle)
            return cls()

        @staticmethod
        def idle():
            raise DontCloseSpider

    class Addon:
        def update_settings(self, settings):
            settings.set_in_component_priority_dict("ITEM_PIPELINES", Refuse, 900)
"""
SPIDERS = """
    import itertools
    import scrapy

    class Shop(scrapy.Spider):
        name = "shop"
        allowed_domains = ["127.0.0.1"]
        start_urls = ["data:,never"]
        custom_settings = {"SPIDER_MIDDLEWARES": {"shop.parts.Tidy": 543}, "JOBDIR": "job"}

        async def parse(self, response):
            yield {"name": response.css("h1::text").get()}
            for request in response.follow_all(css="a"):
                yield request

        def broken(self, response, field):
            raise KeyError(field)

        def endless(self, response):
            return ({"name": str(number)} for number in itertools.count())
"""


@pytest.fixture
def project(tmp_path, site):
    site["/"] = '<h1>Tea\x1b[2J</h1><a href="/next"></a><a href="/unwanted"></a>'
    project = ScrapyProject(tmp_path)
    project["parts.py"], project["spiders/shop.py"] = PARTS, SPIDERS
    project.configure(
        DOWNLOADER_MIDDLEWARES={
            "shop.parts.Disguise": 543,
            "shop.parts.Optional": 544,
            "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware": None,
        },
        SPIDER_MIDDLEWARES={"shop.parts.Forgotten": 100},
        ITEM_PIPELINES={"shop.parts.Shout": 300},
        EXTENSIONS={"shop.parts.StayOpen": 0},
        ADDONS={"shop.parts.Addon": 0},
        FEEDS={"items.json": {"format": "json"}},
        LOG_FILE="crawl.log",
        RECORD_FILE="record",
        WORKERS=2,
        BACKOFF_ENABLED=False,
    )
    return project


def trace(project, *words):
    result = project.run("trace", "--json", *words)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)["steps"]


def step_of(steps, component, hook=""):
    return next(s for s in steps if s["component"] == component and s["hook"].startswith(hook))


def changes(step):
    return {change["what"]: (change["before"], change["after"]) for change in step["changes"]}


def files_of(project):
    return sorted(path.name for path in project.folder.iterdir())


def test_the_steps_and_what_each_changed(project, site):
    steps = trace(project, site.url())
    assert [(hook, rank) for hook, rank in ((s["hook"], s["priority"]) for s in steps)] == [
        *(("process_request", rank) for rank in (50, 350, 400, 500, 543, 560, 590, 700, 750, 850)),
        ("download", None),
        *(("process_response", rank) for rank in (995, 850, 700, 600, 590, 580, 560, 550, 10)),
        ("process_spider_input", 50),
        ("callback", None),
        *(("process_spider_output", rank) for rank in (900, 800, 700, 543)),
    ]
    disguise, tidy = step_of(steps, "Disguise"), step_of(steps, "Tidy")
    assert changes(disguise)["header User-Agent"][1] == "'disguised'"
    assert changes(disguise)["header Accept-Language"] == ("'en'", None)
    assert disguise["seconds"] >= 0.04
    assert step_of(steps, "Shop.parse")["result"] == "1 item, 2 requests"
    assert changes(tidy) == {"field source": (None, "'web'")}
    assert (tidy["added"], tidy["removed"]) == ([], [f"GET {site.url('/unwanted')}"])
    assert site.targets == ["/"]
    assert files_of(project) == ["scrapy.cfg", "shop"]


def test_the_text_names_the_header_and_gives_nothing_away(project, site):
    site["/in"] = Reply(status=302, headers={"Location": "/", "Set-Cookie": "id=hunter2"})
    url = site.url("/in?token=hunter2&page=1").replace("//", "//me:hunter2@")
    result = project.run("trace", url, "--brief", "-m", '{"access_token": "hunter2"}')
    assert result.returncode == 0
    assert re.search(
        r"543 Disguise .*\n +~ header User-Agent: 'minicrawl/.*' -> 'disguised'\n",
        re.sub(r" +- header.*\n", "", result.stdout),
    )
    assert "/in?token=***&page=1\n" in result.stdout
    assert "+ header Cookie: ***" in result.stdout
    for unwanted in ("hunter2", "bWU6aHVudGVyMg", "\x1b", "DownloaderStats", "not part of"):
        assert unwanted not in result.stdout


@pytest.mark.parametrize("as_json", [0, 1])
def test_the_log_of_a_trace_gives_nothing_away(project, site, as_json):
    url = site.url("/?token=hunter2&page=1")
    words = "-c", "broken", "--cbkwargs", json.dumps({"field": url})
    off = json.dumps({"shop.parts.Tidy": None})
    result = project.run(
        "trace", url, *words, f"-sSPIDER_MIDDLEWARES={off}", f"-sLOG_JSON={as_json}"
    )
    assert f"KeyError: '{site.url('/?token=***&page=1')}'" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_pipelines_run_only_when_asked(project, site):
    steps = trace(project, site.url(), "--pipelines")
    assert changes(step_of(steps, "Shout"))["field name"][1].startswith("'TEA")
    assert step_of(steps, "Refuse")["raised"] == "DropItem: no thanks"
    assert files_of(project) == ["pipeline-was-built", "scrapy.cfg", "shop"]


def test_redirects_and_retries_are_in_place(project, site):
    site["/moved"], site["/down"] = redirect("/down"), Reply(status=503)
    steps = trace(project, site.url("/moved"))
    downloads = [(s["attempt"], s["result"][:3]) for s in steps if s["hook"] == "download"]
    assert downloads == [(1, "302"), (2, "503"), (3, "503"), (4, "503")]
    assert changes(step_of(steps, "RetryMiddleware"))["meta retry_times"] == (None, "1")
    assert step_of(steps, "HttpErrorMiddleware")["raised"] == "HttpError: HTTP status 503"
    assert "callback" not in [step["hook"] for step in steps]


def test_an_exception_and_its_rescue(project, site):
    steps = trace(project, site.url(), "-c", "broken", "--cbkwargs", '{"field": "price"}')
    assert step_of(steps, "Shop.broken")["raised"] == "KeyError: 'price'"
    assert "rescued" in step_of(steps, "Tidy", "process_spider_exception")["result"]


def test_an_endless_callback_is_stopped(project, site):
    result = project.run("trace", site.url(), "-c", "endless")
    assert "a trace stops at 10,000 outputs" in result.stdout
    assert len(result.stdout.splitlines()) < 80


def test_requests_that_are_never_sent(project, site):
    site["/robots.txt"] = "User-agent: *\nDisallow: /basket"
    steps = trace(project, site.url("/basket"), "-s", "ROBOTSTXT_OBEY=1")
    assert step_of(steps, "RobotsTxtMiddleware")["raised"].endswith("line 2: Disallow: /basket")
    assert site.targets == ["/robots.txt"]
    [step] = trace(project, f"http://localhost:{site.port}/", "--spider", "shop")
    assert (step["component"], "is offsite" in step["raised"]) == ("OffsiteMiddleware", True)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["-c", "borken"], "Did you mean 'broken'?"), (["--spider", "no.py"], "no file no.py")],
)
def test_wrong_names(project, site, words, message):
    result = project.run("trace", site.url(), *words)
    assert (result.returncode, message in result.stderr, site.visits) == (2, True, [])


def test_components(project):
    quiet = '{"scrapy.extensions.logstats.LogStats": 7}'
    result = project.run("components", "--spider", "shop", "-s", f"EXTENSIONS={quiet}")
    assert result.returncode == 0, result.stderr
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    wanted = [
        "100 RobotsTxtMiddleware default off: ROBOTSTXT_OBEY = False",
        "543 shop.parts.Disguise project process_request",
        "544 shop.parts.Optional project off: OPTIONAL_ENABLED = None",
        "550 RetryMiddleware default process_response, process_exception",
        "- HttpAuthMiddleware project off: its priority is None",
        "543 shop.parts.Tidy spider process_spider_output, process_spider_exception",
        "- shop.parts.Forgotten project off: the spider's SPIDER_MIDDLEWARES replaces that dict",
        "300 shop.parts.Shout project process_item",
        "900 shop.parts.Refuse add-on process_item",
        "0 LiveDisplay default off: standard error is not a terminal",
        "7 LogStats -s",
    ]
    assert [row for row in rows if row in wanted] == wanted
    assert files_of(project) == ["scrapy.cfg", "shop"]


def test_a_component_that_cannot_be_built_does_not_end_the_list(project):
    result = project.run("components", "--pipelines")
    assert result.returncode == 1
    assert re.search(r"100 shop.parts.Forgotten +project +broken: .* no 'Forgotten'", result.stdout)
    assert "pipeline-was-built" in files_of(project)
