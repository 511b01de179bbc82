from itertools import pairwise

import pytest

from minicrawl import Request, signals
from minicrawl.exceptions import DownloadFailedError
from tests.support.crawling import spider
from tests.support.simulation import Simulation, page


def obeying(urls, robots, **settings):
    """``robots`` is the file's text, its status, or a function from a request to a response."""

    def web(request):
        if "robots" not in request.url:
            return page(request)
        if callable(robots):
            return robots(request)
        return page(request, status=robots) if isinstance(robots, int) else page(request, robots)

    def start_requests(self):
        return (url if isinstance(url, Request) else Request(url) for url in urls)

    polite = spider(start_requests=start_requests, parse=lambda _, page: {"url": page.url})
    return Simulation(polite, {"ROBOTSTXT_OBEY": True, **settings}, web)


def fetched(run):
    return sorted(item["url"].removeprefix("http://a.test") for item in run.items)


PAGES = [f"http://a.test/{path}" for path in ("open", "private/1", "private/but")]


@pytest.mark.parametrize(
    "rules",
    [
        "User-agent: *\nDisallow: /private\nAllow: /private/but",
        "\ufeffuser-agent: *\r\ndisallow: /*1$ # a comment\r\n",
        "User-agent: *\nDisallow: /\n\nUser-agent: MiniCrawl\nDisallow: /private/1",
        "#" * 500_000 + "\nUser-agent: *\nDisallow: /private/1",
    ],
    ids=["longest match", "as Windows saves it", "our own group", "large"],
)
def test_rules_are_obeyed_and_fetched_once(rules):
    run = obeying(PAGES, rules).run()
    assert fetched(run) == ["/open", "/private/but"]
    assert run.urls.count("http://a.test/robots.txt") == 1
    assert run.stats["robotstxt/forbidden"] == 1


def test_each_origin_has_its_own_file():
    urls = ["http://a.test/1", "http://a.test:80/2", "http://u:p@a.test/3", "http://a.test:81/"]
    run = obeying(urls, 404).run()
    assert [url for url in run.urls if "robots" in url] == [
        "http://a.test/robots.txt",
        "http://a.test:81/robots.txt",
    ]


def loop(request):
    return page(request, status=302, headers={"Location": request.url + "x"})


@pytest.mark.parametrize("robots", [401, 403, 404, 429, loop])
def test_a_missing_file_allows_everything(robots):
    assert len(obeying(PAGES, robots).run().items) == 3


def no_answer(request):
    raise DownloadFailedError("reset")


@pytest.mark.parametrize(("robots", "why"), [(500, "HTTP status 500"), (no_answer, "reset")])
def test_an_unreachable_file_refuses_everything_and_says_why(robots, why, caplog):
    run = obeying(PAGES, robots).run()
    assert run.urls == ["http://a.test/robots.txt"] * 3
    assert any("Cannot read" in line and why in line for line in caplog.messages)
    assert run.crawler.failed


def test_a_long_crawl_asks_again():
    statuses = iter([500, 200])
    run = obeying(PAGES[:1], lambda request: page(request, status=next(statuses)), RETRY_TIMES=0)
    run.run(until=0.05).crawler.engine.pause()
    run.run(until=301).crawler.engine.crawl(Request(PAGES[1]))
    run.crawler.engine.unpause()
    assert fetched(run.run()) == ["/private/1"]


def test_a_redirect_of_the_file_is_followed_even_to_another_host():
    def robots(request):
        if "a.test" in request.url:
            return page(request, status=301, headers={"Location": "http://cdn.test/robots.txt"})
        return page(request, "User-agent: *\nDisallow: /private")

    run = obeying(PAGES, robots)
    run.crawler.spidercls.allowed_domains = ["a.test"]
    assert fetched(run.run()) == ["/open"]


@pytest.mark.parametrize("settings", [{}, {"DOWNLOAD_DELAY": 1}, {"AUTOTHROTTLE_ENABLED": True}])
def test_crawl_delay_is_a_floor_from_the_first_page_on(settings):
    urls = [f"http://a.test/{n}" for n in range(30)]
    run = obeying(urls, "User-agent: *\nCrawl-delay: 1", **settings).run()
    assert len(run.items) == 30
    assert min(later - earlier for earlier, later in pairwise(run.times())) >= 1


def test_waiting_for_one_hosts_file_holds_up_no_other():
    def latency(request):
        return 100 if request.url == "http://a.test/robots.txt" else 0.1

    urls = [*(f"http://a.test/{n}" for n in range(20)), "http://b.test/"]
    settings = {"ROBOTSTXT_OBEY": True, "CONCURRENT_REQUESTS": 4}
    run = Simulation(spider(start_urls=urls, parse=lambda *_: None), settings, latency=latency)
    assert run.run().times("b.test")[0] < 1


def test_the_file_goes_through_the_pages_proxy_and_a_request_can_opt_out():
    proxies = []

    def robots(request):
        proxies.append((request.meta["proxy"], request.headers["Proxy-Authorization"]))
        return page(request, "User-agent: *\nDisallow: /")

    requests = [
        Request(PAGES[0], meta={"proxy": "http://u:p@proxy.test"}),
        Request(PAGES[1], meta={"dont_obey_robotstxt": True}),
    ]
    assert fetched(obeying(requests, robots).run()) == ["/private/1"]
    assert proxies == [("http://proxy.test", b"Basic dTpw")]


@pytest.mark.parametrize(
    ("robots", "allowed"), [("User-agent: *\nDisallow: /x", False), (404, True)]
)
def test_a_signal_gives_the_rules(robots, allowed):
    run, heard = obeying(["http://a.test/page"], robots), []

    def parsed(robotparser, request):
        heard.append((request.url, robotparser.allowed("http://a.test/x", "bot")))

    run.crawler.signals.connect(parsed, signals.robots_parsed)
    run.run()
    assert heard == [("http://a.test/page", allowed)]
