"""Sessions in one process."""

import pytest

from minicrawl import FormRequest, Request, Spider
from minicrawl.exceptions import ConfigurationError
from tests.support.crawling import crawl, spider
from tests.support.members import REFUSALS, Members
from tests.support.simulation import Simulation, page
from tests.support.site import Reply, redirect

QUICK = {"SESSION_RETRY_DELAY": 0.1, "CONCURRENT_REQUESTS_PER_DOMAIN": 8, "DOWNLOAD_DELAY": 0}


class Orders(Spider):
    name = "orders"

    def open_session(self):
        yield Request(f"{self.site}/login", self.fill_in)

    def fill_in(self, response):
        if response.css("form"):
            yield FormRequest.from_response(response)

    def session_expired(self, response):
        return response.status == 401 or response.css("form#login")

    def start_requests(self):
        yield Request(f"{self.site}/orders")

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.order, meta=response.meta)

    def order(self, response):
        yield {"order": response.css("h1::text").get()}


async def orders(site, settings=None, spidercls=Orders):
    run = await crawl(spidercls, QUICK | (settings or {}), site=site.origin)
    run.items.sort(key=lambda item: int(item["order"]))
    return run


@pytest.mark.parametrize("refusal", REFUSALS)
async def test_each_expiry_costs_one_sign_in_and_no_page(site, refusal):
    shop = Members(site, refusal, orders=60, expires_after=range(10, 60, 10))
    run = await orders(site, {"ROBOTSTXT_OBEY": True})
    assert run.items == shop.items
    assert shop.sign_ins == 6
    assert site.targets[:4] == ["/robots.txt", "/login", "/login", "/account"]
    assert not run.crawler.failures.counts


async def test_a_redirect_that_is_recognised_is_not_followed(site):
    class Watchful(Orders):
        async def session_expired(self, response):
            return response.headers.get("Location") == b"/login"

    shop = Members(site, expires_after=[5])
    assert (await orders(site, spidercls=Watchful)).items == shop.items
    assert site.targets.count("/login") == 4


async def test_other_redirects_are_filtered_as_ever_and_survive_an_expiry(site):
    shop = Members(site, "status", orders=3, expires_after=[1, 2])
    site["/orders"] = "".join(f'<a href="/old/{name}">' for name in ("0", "1", "2", "2b"))
    for name in ("0", "1", "2", "2b"):
        site[f"/old/{name}"] = redirect(f"/order/{name[0]}", 301)
    run = await orders(site)
    assert run.items == shop.items
    assert not run.crawler.failures.counts


async def test_a_form_that_was_redirected_to_the_sign_in_page_is_posted_again(site):
    class Posting(Orders):
        def start_requests(self):
            yield Request(f"{self.site}/order/0", self.post)

        def post(self, response):
            yield FormRequest(f"{self.site}/order/1", self.order, formdata={"a": "b"})

    Members(site, expires_after=[1])
    assert (await orders(site, spidercls=Posting)).items == [{"order": "1"}]
    assert [visit.body for visit in site.visits if visit.target == "/order/1"] == [b"a=b"] * 2


@pytest.mark.parametrize("refusal", ["form", "redirect"])
async def test_the_cache_keeps_neither_the_sign_in_nor_an_expiry(site, tmp_path, refusal):
    shop = Members(site, refusal, expires_after=[5])
    settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    assert (await orders(site, settings)).items == shop.items
    site.visits.clear()
    assert (await orders(site, settings)).items == shop.items
    assert site.targets == ["/login", "/login", "/account"]


async def test_a_pipelines_download_waits_for_the_new_session(site, tmp_path):
    class WithFiles(Orders):
        def order(self, response):
            yield {"order": "0", "file_urls": [f"{self.site}/invoice.pdf"]}

    shop = Members(site, "status", orders=1, expires_after=[1])
    site["/invoice.pdf"] = shop.private(Reply(b"%PDF\0", 200, {"Content-Type": "application/pdf"}))
    pipelines = {"minicrawl.pipelines.files.FilesPipeline": 1}
    run = await orders(site, {"ITEM_PIPELINES": pipelines, "FILES_STORE": str(tmp_path)}, WithFiles)
    assert (tmp_path / run.items[0]["files"][0]["path"]).read_bytes() == b"%PDF\0"


async def test_an_async_sign_in_may_download_by_itself_and_the_start_waits_for_it(site):
    class Awaiting(Orders):
        async def open_session(self):
            form = await self.crawler.engine.download_async(Request(f"{self.site}/login"))
            yield FormRequest.from_response(form, headers={"Referer": form.url})
            self.first = "/orders"

        def start_requests(self):
            return [Request(self.site + self.first)]

    shop = Members(site, expires_after=[5])
    assert (await orders(site, spidercls=Awaiting)).items == shop.items


async def test_a_page_that_always_looks_expired_fails_alone(site):
    shop = Members(site, "status")
    site["/order/3"] = Reply("no", 401)
    run = await orders(site)
    assert run.items == [item for item in shop.items if item["order"] != "3"]
    assert run.stats["session/sign_ins"] <= 3
    assert [cause.text for cause in run.crawler.failures.causes.values()] == ["AlwaysExpired"]
    assert not run.crawler.failed


async def test_a_page_that_signs_out_fails_alone(site):
    shop = Members(site, orders=60)
    site["/order/40"] = shop.refusal
    run = await orders(site)
    assert run.items == [item for item in shop.items if item["order"] != "40"]
    assert shop.sign_ins <= 6
    assert not run.crawler.failed


async def test_sign_ins_that_mend_nothing_end_the_crawl(site, caplog):
    shop = Members(site)
    shop.accepts = lambda: False
    run = await orders(site)
    assert run.crawler.failed
    assert shop.sign_ins <= 4
    assert "still look expired" in caplog.text


def test_a_refused_sign_in_is_repeated_after_pauses_and_nothing_else_goes_out():
    members = {
        "open_session": lambda self: Request("http://a.test/login"),
        "start_urls": ["http://a.test/page"],
    }
    run = Simulation(spider(**members), web=lambda request: page(request, status=503)).run()
    assert run.times("login") == pytest.approx([0, 2.1, 6.2])
    assert run.times("page") == []
    assert run.crawler.failed
    assert run.stats["finish_reason"] == "sign_in_failed"


def test_an_item_from_a_sign_in_is_named_as_the_mistake(caplog):
    run = Simulation(spider(open_session=lambda self: {"a": 1})).run()
    assert run.crawler.failed
    assert "gave a dict" in caplog.text


def test_a_setting_out_of_range_is_refused():
    with pytest.raises(ConfigurationError, match="SESSION_MAX_ATTEMPTS"):
        Simulation(spider(open_session=lambda self: None), {"SESSION_MAX_ATTEMPTS": 0}).run()


@pytest.mark.parametrize(
    "members",
    [
        {"open_session": lambda self, response: 1 / 0},
        {"open_session": lambda self, user=None: 1 / 0},
        {"open_session": lambda self: object(), "closed": lambda self, _: self.open_session()},
        {"open_session": "yes", "session_expired": lambda self, response: True},
        {"open_session": lambda self: None, "session_expired": lambda self: True},
    ],
)
def test_methods_that_only_share_the_names_are_left_alone(members):
    cls = spider(start_urls=["http://a.test/"], parse=lambda self, response: {"a": 1}, **members)
    run = Simulation(cls).run()
    assert run.items == [{"a": 1}]
    assert not run.crawler.failed
