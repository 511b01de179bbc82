"""Which absent items are gone."""

import json

import pytest

import minicrawl
from minicrawl.exceptions import DropItem
from tests.support.nights import Shop, ShopSpider, variant
from tests.support.site import Reply, redirect


@pytest.fixture
def shop(site, tmp_path):
    return Shop(site, tmp_path)


@pytest.mark.parametrize("status", [404, 410])
async def test_a_page_that_is_not_found_is_gone_whatever_else_fails(shop, status):
    await shop.night()
    shop.odd = {"/p/a": Reply(status=status), "/list/1": Reply(status=500)}
    assert await shop.night() == {"a": "gone"}
    assert shop.stat("in_doubt") == 2


class Picky:
    def process_item(self, item):
        if item["sku"] == "a":
            raise ValueError("a")
        return item


def handling(self, response):
    if response.status == 200:
        yield from ShopSpider.parse_product(self, response)


FAILURES = {
    "500": ({"/p/a": Reply(status=500)}, {}),
    "403": ({"/p/a": Reply(status=403)}, {}),
    "handled": (
        {"/p/a": Reply(status=503)},
        {"spider": variant(handle_httpstatus_list=[503], parse_product=handling)},
    ),
    "download": ({"/p/a": Reply("x" * 2000)}, {"DOWNLOAD_MAXSIZE": 1000}),
    "callback": ({"/p/a": Reply("redesigned")}, {"TOLERATED_ERRORS": 1}),
    "pipeline": ({}, {"ITEM_PIPELINES": {Picky: 1}, "TOLERATED_ERRORS": 1}),
    "no key": ({"/p/a": Reply('<pre>{"price": 1}</pre>')}, {}),
    "robots": ({}, {"ROBOTSTXT_OBEY": True}),
    "redirect": ({"/p/a": redirect("/p/g"), "/p/g": Reply(status=500)}, {}),
    "sign-in": (
        {"/p/a": redirect("/login")},
        {
            "spider": variant(
                parse_product=lambda self, page: page.css("pre") and handling(self, page)
            )
        },
    ),
}


@pytest.mark.parametrize("failure", FAILURES)
async def test_an_item_page_that_fails_hides_only_its_own_item(shop, failure):
    shop.site["/robots.txt"] = "User-agent: *\nDisallow: /p/a"
    shop.site["/login"] = "<form></form>"
    await shop.night()
    shop.odd, settings = FAILURES[failure]
    shop.lists[1].pop()
    assert await shop.night(**settings) == {"d": "gone"}
    assert shop.status == 0
    assert "Not taken for gone: 1 absent item" in shop.warnings
    assert shop.site.url("/p/a") in shop.warnings
    assert await shop.night(**settings) == {}
    shop.odd = {}
    assert await shop.night() == {}


async def test_a_list_that_fails_hides_what_may_have_moved_there(shop):
    await shop.night()
    shop.lists = [["a"], ["b", "c"]]
    shop.odd = {"/list/1": Reply(status=500)}
    for _ in range(3):
        assert await shop.night() == {}
        assert "3 absent items" in shop.warnings
        assert shop.site.url("/list/1") in shop.warnings
    shop.odd = {}
    assert await shop.night() == {"d": "gone"}
    assert shop.stat("not_modified") == 4, "copies behind the failure were lost"


async def test_the_last_of_several_pages_of_items_is_a_list_too(shop):
    def parse(self, response):
        for link in response.css("a.product::attr(href)").getall():
            yield {"sku": link[-1]}
        yield from response.follow_all(css="a.next")

    shop.lists = [["a", "b"], ["c"]]
    await shop.night(variant(parse=parse))
    shop.lists = [["e", "a"], ["b", "c"]]
    shop.odd = {"/list/1": Reply(status=500)}
    assert await shop.night(variant(parse=parse)) == {"e": "new"}


async def test_a_broken_link_hides_only_what_went_when_it_came(shop):
    await shop.night()
    shop.odd = {"/p/g": Reply(status=500)}
    shop.lists = [["g", "b"], ["c", "d"]]
    assert await shop.night() == {}
    shop.lists[1].pop()
    assert await shop.night() == {"d": "gone"}
    shop.odd = {"/p/g": Reply(shop.page_of("a"))}
    assert await shop.night() == {}


async def test_an_item_behind_a_redirect_goes_by_the_address_that_is_linked(shop):
    shop.odd = {"/p/a": redirect("/p/e", 301), "/p/b": redirect("/p/f", 301)}
    await shop.night()
    shop.odd = {"/p/a": Reply(status=500), "/p/b": Reply(status=404), "/list/1": Reply(status=500)}
    assert await shop.night() == {"f": "gone"}


async def test_a_failure_that_the_spider_makes_up_for_hides_nothing(shop):
    def parse(self, response):
        if response.status == 503:
            del shop.odd["/list/1"]
            return [response.request.replace(dont_filter=True)]
        return ShopSpider.parse(self, response)

    await shop.night()
    shop.odd = {"/list/1": Reply(status=503)}
    shop.lists[1].pop()
    assert await shop.night(variant(parse=parse, handle_httpstatus_list=[503])) == {"d": "gone"}


async def test_forms_to_one_address_do_not_make_up_for_each_other(shop):
    def start_requests(self):
        yield minicrawl.Request(f"{self.origin}/p/a", method="POST", body="a", errback=self.go_on)

    def go_on(self, _):
        yield minicrawl.Request(f"{self.origin}/p/a", method="POST", body="b")

    def parse(self, response):
        yield json.loads(response.text)
        if response.request.body == b"a":
            yield from self.go_on(None)

    posting = variant(start_requests=start_requests, go_on=go_on, parse=parse)
    statuses = {}
    shop.odd["/p/a"] = lambda visit: Reply(
        b'{"sku": "%b"}' % visit.body, statuses.get(visit.body, 200)
    )
    await shop.night(posting)
    statuses[b"a"] = 500
    assert await shop.night(posting) == {}
    assert shop.stat("in_doubt") == 1


async def test_a_start_that_raises_hides_everything(shop):
    def start_requests(self):
        yield minicrawl.Request(f"{self.origin}/list/1")
        raise OSError("the list of addresses broke off")

    await shop.night()
    assert await shop.night(variant(start_requests=start_requests), TOLERATED_ERRORS=1) == {}
    assert (shop.status, shop.stat("in_doubt")) == (0, 2)


async def test_many_pages_redirected_to_one_address_hide_everything(shop, site):
    def start_requests(self):
        return (minicrawl.Request(f"{self.origin}/many/{n}") for n in range(30))

    def parse(self, response):
        return [{"sku": response.text}] if response.text else []

    many = variant(start_requests=start_requests, parse=parse)
    site.pages.update({f"/many/{n}": str(n) for n in range(30)})
    await shop.night(many)
    site.pages.update({f"/many/{n}": redirect("/wall") for n in range(21)}, **{"/wall": ""})
    assert await shop.night(many) == {}
    assert (shop.status, shop.stat("in_doubt")) == (0, 21)


class InStock:
    def process_item(self, item):
        if item["sku"] == "a":
            raise DropItem("sold out")
        return item


async def test_what_is_left_out_on_purpose_hides_nothing(shop):
    shop.site["/robots.txt"] = "User-agent: *\nDisallow: /p/g"
    await shop.night()
    shop.lists[0].append("g")
    assert await shop.night(ITEM_PIPELINES={InStock: 1}, ROBOTSTXT_OBEY=True) == {"a": "gone"}
