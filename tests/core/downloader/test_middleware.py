"""The contract of downloader middlewares, in each way that a hook can be written."""

import asyncio

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import maybeDeferred

from minicrawl import Request
from minicrawl.exceptions import ConfigurationError, IgnoreRequest, NotConfigured
from minicrawl.http import HtmlResponse
from tests.support.crawling import crawl, spider
from tests.support.simulation import Simulation
from tests.support.site import Site


def classic(step):
    return lambda self, *arguments, spider: step(*arguments)


def deferred(step):
    return lambda self, *arguments: maybeDeferred(step, *arguments[:-1])


def modern(step):
    async def hook(self, *arguments, spider=None):
        await asyncio.sleep(0)
        return step(*arguments)

    return hook


def forge(request):
    return HtmlResponse(request.url, body=b"forged")


def elsewhere(request):
    return request.replace(url=request.url + "2")


def explode(request):
    raise LookupError


UP, DOWN = "1request 2request 3request", "3response 2response 1response"
BACK = "3exception 2exception 1exception"


@pytest.mark.parametrize("style", [classic, deferred, modern])
@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({}, f"{UP} {DOWN} real"),
        ({"2request": forge}, f"1request 2request {DOWN} forged"),
        ({"2request": elsewhere}, f"1request 2request {UP} {DOWN} second"),
        ({"2request": explode}, f"1request 2request {BACK} LookupError"),
        ({"2request": lambda request: 7}, f"1request 2request {BACK} InvalidOutput"),
        ({"2response": forge}, f"{UP} {DOWN} forged"),
        ({"2response": elsewhere}, f"{UP} 3response 2response {UP} {DOWN} second"),
        ({"2response": explode}, f"{UP} 3response 2response LookupError"),
        ({"2response": lambda request: None}, f"{UP} 3response 2response InvalidOutput"),
        ({"1request": explode, "3exception": explode}, "1request 3exception LookupError"),
        ({"1request": explode, "3exception": lambda _: 7}, "1request 3exception InvalidOutput"),
        ({"1request": explode, "3exception": forge}, f"1request 3exception {DOWN} forged"),
        ({"1request": explode, "3exception": elsewhere}, f"1request 3exception {UP} {DOWN} second"),
        (
            {"3response": explode, "3exception": forge, "offer": True},
            f"{UP} 3response 3exception forged",
        ),
    ],
)
@ensureDeferred
async def test_what_follows_each_result(site, style, plan, expected):
    site["/a"], site["/a2"] = "real", "second"
    plan, events = dict(plan), []

    def middleware(number):
        def hook(kind):
            def step(request, *more):
                events.append(name := f"{number}{kind}")
                if name in plan:
                    return plan.pop(name)(request)
                return more[0] if kind == "response" else None

            return style(step)

        kinds = ("request", "response", "exception")
        return type("Probe", (), {f"process_{kind}": hook(kind) for kind in kinds})

    def start_requests(self):
        yield Request(site.url("/a"), errback=lambda why: events.append(why.type.__name__))

    settings = {
        "DOWNLOADER_MIDDLEWARES": {middleware(n): 540 + n for n in (2, 3, 1)},
        "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": plan.get("offer", False),
    }
    probe = spider(start_requests=start_requests, parse=lambda _, page: events.append(page.text))
    await crawl(probe, settings)
    assert " ".join(events) == expected


@ensureDeferred
async def test_a_middleware_changes_the_url_the_agent_the_cookies_and_the_proxy(site):
    class Disguise:
        def process_request(self, request):
            if request.url.endswith("/old"):
                return request.replace(url=site.url("/new"))
            request.headers["User-Agent"] = "mine"
            request.cookies["id"] = "7"
            request.meta["proxy"] = proxy.origin
            return None

    with Site() as proxy:
        await crawl(
            spider(start_urls=[site.url("/old")]), {"DOWNLOADER_MIDDLEWARES": {Disguise: 543}}
        )
    [visit] = proxy.visits
    assert (visit.target, site.visits) == (site.url("/new"), [])
    assert (visit.headers["User-Agent"], visit.headers["Cookie"]) == ("mine", "id=7")


@ensureDeferred
async def test_a_request_handed_back_with_a_new_proxy_is_not_its_own_duplicate(site):
    site["/"] = "page"
    with Site() as gone:
        pass

    class Failover:
        def process_exception(self, request, exception):
            request.meta["proxy"] = site.origin
            return request

    probe = spider(
        start_requests=lambda self: [Request(site.url(), meta={"proxy": gone.origin})],
        parse=lambda self, response: {"text": response.text},
    )
    run = await crawl(probe, {"DOWNLOADER_MIDDLEWARES": {Failover: 551}})
    assert (run.items, site.targets) == ([{"text": "page"}], [site.url()])


def run_with(middleware, **settings):
    def start_requests(self):
        yield Request("http://a.test/")

    one_page = spider(start_requests=start_requests, parse=lambda self, response: {"ok": True})
    return Simulation(one_page, {"DOWNLOADER_MIDDLEWARES": {middleware: 543}, **settings}).run()


def errors(caplog):
    return [each.getMessage() for each in caplog.records if each.name == "minicrawl.failures"]


def test_an_ignored_request_is_silent(caplog):
    class Ignoring:
        def process_request(self, request):
            raise IgnoreRequest

    assert run_with(Ignoring).sent == []
    assert errors(caplog) == []


def test_a_failure_that_nobody_handles_is_logged_once_and_counted(caplog):
    class Broken:
        def process_request(self, request):
            raise LookupError("no token")

    assert run_with(Broken).stats["failures/code"] == 1
    assert errors(caplog) == ["LookupError in a downloader middleware at http://a.test/: no token"]


@pytest.mark.parametrize(
    "hook",
    [
        lambda self, request, response: response,
        lambda self, response, request, spider: response,
        lambda self, spider, request, response: response,
        lambda self, req, resp, sp: resp,
        lambda self, request, response, *, spider: response,
    ],
)
def test_a_hook_may_name_and_order_its_parameters_freely(hook):
    assert run_with(type("Free", (), {"process_response": hook})).items == [{"ok": True}]


def test_a_wrong_result_names_the_class_the_hook_and_what_is_allowed(caplog):
    class Forgetful:
        def process_response(self, request, response):
            pass

    assert run_with(Forgetful).stats["failures/code"] == 1
    [message] = errors(caplog)
    assert "Forgetful.process_response returned None. It must return a Response or a" in message


def test_a_request_handed_back_is_sent_again_up_to_a_limit(caplog):
    class Stubborn:
        def process_response(self, request, response):
            return request

    assert len(run_with(Stubborn, RESCHEDULE_MAX_TIMES=3).sent) == 4
    assert "Stubborn.process_response handed the same request back" in errors(caplog)[0]


def test_not_configured_leaves_a_middleware_out():
    class Off:
        @classmethod
        def from_crawler(cls, crawler):
            raise NotConfigured

    assert run_with(Off).items == [{"ok": True}]


def test_none_disables_a_built_in_by_its_class_or_its_path():
    from minicrawl.downloadermiddlewares.stats import DownloaderStats

    for key in (DownloaderStats, "minicrawl.downloadermiddlewares.stats.DownloaderStats"):
        run = run_with(None, DOWNLOADER_MIDDLEWARES={key: None})
        assert run.items
        assert "downloader/request_count" not in run.stats


def test_a_hook_with_wrong_parameters_is_refused_before_the_crawl():
    class Short:
        def process_response(self, response):
            return response

    with pytest.raises(ConfigurationError, match=r"process_response\(self, request, response\)"):
        run_with(Short)
