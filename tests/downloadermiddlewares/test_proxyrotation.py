import gzip

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.downloadermiddlewares.proxyrotation import ProxyRotationMiddleware
from minicrawl.exceptions import DownloadConnectionRefusedError
from minicrawl.http import Request, Response
from tests.support.components import build
from tests.support.crawling import crawl, spider
from tests.support.proxies import dead_port, microsocks, tinyproxy
from tests.support.site import Reply, Site

URL = "http://a.example/"
A, B = "http://a:1", "http://b:1"


def rotation(**settings):
    return build(ProxyRotationMiddleware, {"PROXY_LIST": [A, B], **settings})


def routed(middleware, request=None, **meta):
    request = request or Request(URL, meta=meta)
    assert middleware.process_request(request) is None
    return request


def next_proxies(middleware, count=2, **meta):
    return [routed(middleware, **meta).meta["proxy"] for _ in range(count)]


def pages(site, count):
    for n in range(count):
        site[f"/{n}"] = f"page {n}"
    urls = [site.url(f"/{n}") for n in range(count)]
    return spider(start_urls=urls, parse=lambda self, response: {"text": response.text})


def test_proxies_take_turns_and_a_requests_own_is_kept():
    middleware, _ = rotation()
    assert next_proxies(middleware, 3) == [A, B, A]
    assert next_proxies(middleware, 1, proxy="http://own:1") == ["http://own:1"]


def test_a_banned_proxy_rests_twice_as_long_each_time():
    middleware, crawler = rotation(PROXY_REST_MAX_SECONDS=100)
    for seconds in (30, 60, 100):
        request = next(r for _ in range(2) if (r := routed(middleware)).meta["proxy"] == A)
        again = middleware.process_response(request, Response(URL, status=403))
        assert routed(middleware, again).meta["proxy"] == B
        crawler.clock.advance(seconds - 1)
        assert next_proxies(middleware) == [B, B]
        crawler.clock.advance(1)


def test_a_page_forbidden_to_all_rests_none_until_it_keeps_happening(caplog):
    middleware, crawler = rotation()
    forbidden = Response(URL, status=403)
    for _ in range(3):
        again = middleware.process_response(routed(middleware), forbidden)
        assert middleware.process_response(routed(middleware, again), forbidden) is forbidden
    waiting = middleware.process_request(request := Request(URL))
    assert "All 2 proxies" in caplog.text
    assert not waiting.called
    crawler.clock.advance(120)
    assert waiting.called
    assert request.meta["proxy"] in (A, B)


def test_tries_are_limited():
    middleware, _ = rotation(PROXY_MAX_TRIES=1)
    assert middleware.process_exception(routed(middleware), OSError()) is None


def test_a_jar_stays_with_its_proxy_while_that_works():
    middleware, crawler = rotation(PROXY_STICKY_COOKIEJARS=True)
    assert next_proxies(middleware, cookiejar=1) == [A, A]
    assert next_proxies(middleware, cookiejar=2) == [B, B]
    failed = routed(middleware, cookiejar=1)
    routed(middleware, middleware.process_exception(failed, DownloadConnectionRefusedError()))
    crawler.clock.advance(30)
    assert next_proxies(middleware, cookiejar=1) == [B, B]


class Captchas:
    def response_is_ban(self, request, response):
        return b"captcha" in response.body


@pytest.mark.parametrize("policy", [Captchas, Captchas().response_is_ban])
def test_the_user_says_what_a_ban_is(policy):
    middleware, _ = rotation(PROXY_BAN_POLICY=policy)
    body = gzip.compress(b"a captcha " * 50)
    captcha = Response(URL, headers={"Content-Encoding": "gzip"}, body=body)
    assert isinstance(middleware.process_response(routed(middleware), captcha), Request)
    assert middleware.process_response(routed(middleware), Response(URL, status=403)).status == 403


@ensureDeferred
async def test_every_page_comes_through_with_one_proxy_dead_and_one_turning_hostile(site, caplog):
    caplog.set_level("DEBUG")
    with dead_port() as port, Site() as fickle, tinyproxy("good", "secret1") as good:

        def serves_five(visit):
            return (
                f"page {visit.target.split('/')[-1]}" if len(fickle.visits) <= 5 else Reply("", 403)
            )

        fickle.pages = {f"/{n}": serves_five for n in range(40)}
        proxies = [f"u:secret2@127.0.0.1:{port}", fickle.origin, good.url_with("good", "secret1")]
        run = await crawl(pages(site, 40), {"PROXY_LIST": proxies})
    assert sorted(item["text"] for item in run.items) == sorted(f"page {n}" for n in range(40))
    assert run.stats["proxies/rests"] == 2
    assert all("Via" in visit.headers for visit in site.visits)
    assert not any("Proxy-Authorization" in each.headers for each in site.visits + fickle.visits)
    assert "secret" not in caplog.text + str(run.stats)


@ensureDeferred
async def test_socks_proxies_get_their_credentials(site):
    with microsocks("u", "secret") as socks:
        run = await crawl(pages(site, 2), {"PROXY_LIST": [socks.url_with("u", "secret")]})
    assert len(run.items) == 2


@pytest.mark.parametrize("count", [1, 100])
@ensureDeferred
async def test_with_every_proxy_dead_nothing_goes_direct(site, caplog, count):
    with dead_port() as one, dead_port() as two:
        proxies = [f"127.0.0.1:{one}", f"127.0.0.1:{two}"]
        run = await crawl(pages(site, count), {"PROXY_LIST": proxies})
    assert site.visits == []
    assert run.stats["finish_reason"] == "proxies_dead"
    assert caplog.text.count("All 2 proxies are dead") == 1
