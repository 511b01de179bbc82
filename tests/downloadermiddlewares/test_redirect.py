from http.cookies import SimpleCookie

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.downloadermiddlewares.redirect import MetaRefreshMiddleware, RedirectMiddleware
from minicrawl.http import HtmlResponse, Request, Response
from tests.support.components import build, drops
from tests.support.crawling import crawl, spider
from tests.support.site import Reply, Site, redirect

URL = "https://a.example/dir/page"


def follow(location, status=302, url=URL, cls=RedirectMiddleware, **request):
    response = Response(url, status=status, headers={"Location": location})
    return build(cls)[0].process_response(Request(url, **request), response)


def fetching(*requests, **members):
    def parse(self, response):
        yield {"url": response.url, "text": response.text}

    return spider(start_requests=lambda self: requests, parse=parse, **members)


@pytest.mark.parametrize(
    ("method", "status", "becomes"),
    [
        ("POST", 301, "GET"),
        ("POST", 302, "GET"),
        ("PUT", 302, "PUT"),
        ("PUT", 303, "GET"),
        ("HEAD", 303, "HEAD"),
        ("POST", 307, "POST"),
        ("POST", 308, "POST"),
    ],
)
def test_a_request_that_becomes_a_get_loses_its_body(method, status, becomes):
    new = follow("/next", status, method=method, body="a=1", headers={"Content-Type": "x/y"})
    expected = (b"", None) if becomes == "GET" else (b"a=1", b"x/y")
    assert (new.method, new.body, new.headers.get("Content-Type")) == (becomes, *expected)
    assert (new.meta["redirect_urls"], new.meta["redirect_reasons"]) == ([URL], [status])
    assert new.priority == 2


@pytest.mark.parametrize(
    ("location", "url"),
    [
        (b"caf\xe9", "https://a.example/dir/caf%E9#top"),
        ("/café x", "https://a.example/caf%C3%A9%20x#top"),
        ("\\x\\y#own", "https://a.example/x/y#own"),
        ("//bücher.example", "https://xn--bcher-kva.example/#top"),
    ],
)
def test_locations_resolve_as_in_a_browser(location, url):
    assert follow(location, url=URL + "#top").url == url


@pytest.mark.parametrize("location", ["file:///dev/null", "data:,x", "http://[x", "", "app://x"])
def test_a_redirect_off_the_web_is_not_followed(location):
    assert follow(location).status == 302


@pytest.mark.parametrize(
    "meta", [{"dont_redirect": 1}, {"handle_httpstatus_all": 1}, {"handle_httpstatus_list": [302]}]
)
def test_a_request_can_ask_for_the_redirect_itself(meta):
    assert follow("/next", meta=meta).status == 302


def test_the_referrer_policy_is_applied_to_each_hop():
    headers = {"Referer": "https://a.example/private"}
    assert follow("//b.example/", headers=headers).headers["Referer"].endswith(b"/private")
    assert "Referer" not in follow("http://b.example/", headers=headers).headers


def test_redirect_can_be_overridden_in_either_dialect():
    class Classic(RedirectMiddleware):
        def _redirect(self, redirected, request, spider, reason):
            return super()._redirect(redirected, request, spider, f"{spider.name} {reason}")

    class Modern(RedirectMiddleware):
        def _redirect(self, redirected, request, reason):
            return super()._redirect(redirected, request, -reason)

    assert follow("/x", cls=Classic).meta["redirect_reasons"] == ["test 302"]
    assert follow("/x", cls=Modern).meta["redirect_reasons"] == [-302]


@pytest.mark.parametrize(
    ("content", "followed"),
    [
        ("0; url=next", True),
        ("200; url=next", False),
        ("5; url=page", False),
        ("0;file:///x", False),
    ],
)
def test_meta_refresh(content, followed):
    page = HtmlResponse(URL, body=f'<meta http-equiv="refresh" content="{content}">'.encode())
    result = build(MetaRefreshMiddleware)[0].process_response(Request(URL), page)
    assert result.url == ("https://a.example/dir/next" if followed else URL)
    assert (result is page) != followed


@ensureDeferred
async def test_a_chain_that_comes_back_is_followed_and_an_endless_one_ends(site):
    site["/page"] = lambda visit: "in" if visit.headers["Cookie"] else redirect("/consent")
    site["/consent"] = Reply(status=302, headers={"Location": "/page", "Set-Cookie": "ok=1"})
    site["/ping"], site["/pong"] = redirect("/pong"), redirect("/ping")
    requests = Request(site.url("/page")), Request(site.url("/ping"))
    run = await crawl(fetching(*requests), {"REDIRECT_MAX_TIMES": 5})
    assert [item["text"] for item in run.items] == ["in"]
    assert site.targets.count("/ping") + site.targets.count("/pong") == 6
    assert drops(run.crawler) == {"more redirects than REDIRECT_MAX_TIMES (5)": 1}


@ensureDeferred
async def test_two_redirects_to_one_page_fetch_it_once(site):
    site["/a"] = site["/b"] = redirect("/page")
    site["/page"] = "page"
    run = await crawl(fetching(Request(site.url("/a")), Request(site.url("/b"))))
    assert len(run.items) == 1


@pytest.mark.parametrize(
    ("request_parts", "settings"),
    [
        ({"headers": {"authorization": "Bearer x", "cookie": "a=1"}}, {}),
        ({"meta": {"http_user": "ann", "http_pass": "x"}}, {}),
        ({}, {"DEFAULT_REQUEST_HEADERS": {"Authorization": "Bearer x", "Cookie": "a=1"}}),
        ({}, {"HTTPAUTH_USER": "ann", "HTTPAUTH_DOMAIN": "127.0.0.1"}),
        ({}, {"HTTPAUTH_USER": "ann", "HTTPAUTH_DOMAIN": "*"}),
    ],
)
@ensureDeferred
async def test_nothing_secret_follows_to_another_origin(site, request_parts, settings):
    with Site() as other:
        site["/"], site["/near"], other["/"] = redirect("/near"), redirect(other.url()), "far"
        await crawl(fetching(Request(site.url(), **request_parts)), settings)
    assert ["Authorization" in visit.headers for visit in site.visits] == [True, True]
    (far,) = other.visits
    assert (far.headers["Authorization"], far.headers["Cookie"]) == (None, None)


@ensureDeferred
async def test_allowed_domains_holds_for_the_redirect_of_a_start_url(site, caplog):
    site["/"] = redirect(f"http://localhost:{site.port}/away")
    run = await crawl(spider(start_urls=[site.url()], allowed_domains=["127.0.0.1"]))
    assert site.targets == ["/"]
    assert drops(run.crawler) == {"offsite": 1}
    assert "redirects to 'localhost'" in caplog.text


@pytest.mark.parametrize(
    ("refresh", "kind", "path"),
    [
        ("0; url=next", "text/html", "/next"),
        ("1,'/next'", "text/plain", "/next"),
        ("0; url=next", "image/png", "/"),
        ("500; url=next", "text/html", "/"),
        ("5", "text/html", "/"),
        ("soon; url=next", "text/html", "/"),
        ("0; url=file:///dev/null", "text/html", "/"),
    ],
)
@ensureDeferred
async def test_the_refresh_header(site, refresh, kind, path):
    body = "<base href=/elsewhere/>" if kind.startswith("text") else b"\x89PNG\x1a"
    site["/"] = Reply(body, headers={"Refresh": refresh, "Content-Type": kind})
    site["/next"] = "next"
    run = await crawl(spider(start_urls=[site.url()], parse=lambda self, got: {"url": got.url}))
    assert run.items == [{"url": site.url(path)}]


@pytest.mark.parametrize("at_once", [1, 8])
@pytest.mark.parametrize("jars", [1, 12])
@pytest.mark.parametrize("entrance", ["/consent", "/before"])
@ensureDeferred
async def test_every_page_behind_one_consent_url_is_fetched_once(site, entrance, jars, at_once):
    def page(visit):
        if "ok=1" in visit.headers.get("Cookie", ""):
            return visit.target
        return Reply("", 302, {"Location": entrance, "Set-Cookie": f"back={visit.target}"})

    def consent(visit):
        back = SimpleCookie(visit.headers["Cookie"])["back"].value
        return Reply("", 302, {"Location": back, "Set-Cookie": "ok=1"})

    paths = [f"/{n}" for n in range(12)]
    site.pages = dict.fromkeys(paths, page) | {"/before": redirect("/consent"), "/consent": consent}
    requests = [Request(site.url(f"/{n}"), meta={"cookiejar": n % jars}) for n in range(12)]
    run = await crawl(fetching(*requests), {"CONCURRENT_REQUESTS": at_once})
    assert sorted(item["text"] for item in run.items) == sorted(paths)


@ensureDeferred
async def test_credentials_in_a_url_go_to_its_origin_alone(site, caplog):
    caplog.set_level("DEBUG")
    with Site() as other:
        site["/"], site["/near"], other["/"] = redirect("/near"), redirect(other.url()), "far"
        await crawl(fetching(Request(site.url().replace("//", "//ann:s%40me@"))))
    assert [visit.headers["Authorization"] for visit in site.visits] == ["Basic YW5uOnNAbWU="] * 2
    assert other.visits[0].headers["Authorization"] is None


@pytest.mark.parametrize("way", ["Location", "Refresh", "meta"])
@pytest.mark.parametrize("kept", [None, "JOBDIR", "HTTPCACHE_DIR"])
@ensureDeferred
async def test_an_address_goes_out_as_a_browser_spells_it(site, tmp_path, way, kept):
    spelt, escaped = "/list?a[]={1|2}", "/list?a%5B%5D=%7B1%7C2%7D"
    moves = {
        "Location": redirect(spelt, 301),
        "Refresh": Reply("wait", headers={"Refresh": f"0; url={spelt}"}),
        "meta": f'<meta http-equiv=refresh content="0; url={spelt}">',
    }
    answers = [Reply(status=500), "found"]
    site["/list"] = lambda visit: answers.pop(0) if visit.target == spelt else moves[way]
    settings = {kept: str(tmp_path), "HTTPCACHE_ENABLED": kept != "JOBDIR"} if kept else {}

    def parse(self, response):
        yield {"url": response.url, "text": response.text}
        yield Request(site.url("/next"), meta=response.meta)

    run = await crawl(spider(start_urls=[site.url(spelt)], parse=parse), settings)
    assert run.items == [{"url": site.url(escaped), "text": "found"}]
    assert site.targets == [escaped, spelt, spelt, "/next"]
