"""Which absent items are gone."""

import json
import re

import pytest

import minicrawl
from minicrawl.exceptions import DropItem
from minicrawl.spiders import SitemapSpider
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
    shop.lists = [["a", "b"], ["c"]]
    await shop.night(variant(parse=listing))
    shop.lists = [["e", "a"], ["b", "c"]]
    shop.odd = {"/list/1": Reply(status=500)}
    assert await shop.night(variant(parse=listing)) == {"e": "new"}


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


def listing(self, response):
    """The lists give the items themselves."""
    for link in response.css("a.product::attr(href)").getall():
        yield {"sku": link[-1]}
    yield from response.follow_all(css="a.next")


def inclusive(self, response):
    return ShopSpider.parse_product(self, response) if response.css("pre") else ()


async def test_an_item_of_a_list_that_is_not_found_may_have_moved(shop):
    shop.lists = [["a", "b"], ["c", "d"], ["e", "f"]]
    shop.odd = {"/list/0": shop.links("a", "b") + shop.links(1, 2)}
    await shop.night(variant(parse=listing))
    shop.odd |= {"/list/1": Reply(status=500), "/list/2": Reply(status=404)}
    assert await shop.night(variant(parse=listing)) == {}


OUT_OF_SIGHT = {
    "an empty body": ({"/list/1": Reply(" ", 202)}, {}),
    "a wall": ({"/list/1": redirect("/wall")}, {}),
    "a wall with links": ({"/list/1": redirect("/home")}, {}),
    "a duplicate": ({"/list/1": redirect("/list/0")}, {}),
    "a loop": ({"/list/1": redirect("/list/1")}, {}),
    "offsite": (
        {"/list/1": redirect("http://127.0.0.2:1/", 301)},
        {"spider": variant(allowed_domains=["127.0.0.1"])},
    ),
    "depth": ({}, {"DEPTH_LIMIT": 1}),
    "robots": ({}, {"ROBOTSTXT_OBEY": True}),
}


@pytest.mark.parametrize("cause", OUT_OF_SIGHT)
async def test_a_list_out_of_sight_hides_only_what_was_last_seen_before(shop, cause):
    shop.site["/robots.txt"] = "User-agent: *\nDisallow: /list/1"
    shop.site["/wall"] = "<p>Are you a robot?"
    shop.site["/home"] = shop.links("a")
    await shop.night()
    shop.odd, settings = OUT_OF_SIGHT[cause]
    assert await shop.night(**settings) == {}
    assert "2 absent items" in shop.warnings
    shop.lists[0].pop()
    assert await shop.night(**settings) == {"b": "gone"}
    shop.odd = {}
    assert await shop.night() == {}


async def test_every_page_that_is_sent_to_sign_in_is_in_doubt(shop):
    shop.site["/login"] = "<form></form>"
    await shop.night()
    shop.odd = {"/p/a": redirect("/login", 301), "/p/b": redirect("/login", 301)}
    assert await shop.night(variant(parse_product=inclusive)) == {}


async def test_redirects_that_are_for_good_or_as_before_hide_nothing(shop):
    shop.lists[0].append("g")
    shop.site["/other"] = shop.links("c", "d")
    shop.odd = {"/list/1": redirect("/other"), "/p/g": redirect("/p/b")}
    await shop.night()
    shop.odd["/p/a"] = redirect("/p/b", 301)
    shop.site["/other"] = shop.links("c")
    assert await shop.night() == {"a": "gone", "d": "gone"}
    assert shop.warnings == ""


async def test_a_list_that_looks_different_and_gives_nothing_is_believed_on_the_second_night(shop):
    await shop.night()
    shop.odd = {"/list/1": "<p>We are back soon."}
    assert await shop.night() == {}
    shop.odd = {}
    assert await shop.night() == {}
    shop.odd = {"/list/1": "<p>There are no products here."}
    assert await shop.night() == {}
    assert shop.site.url("/list/1") in shop.warnings
    assert await shop.night() == {"c": "gone", "d": "gone"}


def finding(self, response):
    yield from ({"sku": sku} for sku in re.findall(r"sku-(\w)", response.text))
    yield from map(response.follow, re.findall(r"/list/\d", response.text))


PAGE = "<html><title>Teas ({})</title><h1>{}</h1>{}"
TEAS = PAGE.format(12, "Teas", "sku-c")
REPLY = '{"total": 12, "items": ["sku-c"]}'


@pytest.mark.parametrize(
    ("before", "after", "is_emptied"),
    [
        (TEAS, PAGE.format(0, "Teas", "None left."), True),
        (TEAS, PAGE.format(0, "Sorry", ""), False),
        (TEAS, "<html><title>Sorry</title><h1>Teas</h1>", False),
        (REPLY, '{"total": 0, "items": []}', True),
        (REPLY, '{"error": "busy", "items": []}', False),
        ('["sku-c"]', "[]", True),
    ],
)
async def test_a_list_that_keeps_its_look_is_believed_at_once(shop, before, after, is_emptied):
    shop.odd = {"/list/0": "sku-a sku-b /list/1", "/list/1": before}
    await shop.night(variant(parse=finding))
    shop.odd = {"/list/0": "sku-a /list/1", "/list/1": after}
    gone = {"b": "gone", "c": "gone"} if is_emptied else {}
    assert await shop.night(variant(parse=finding)) == gone


async def test_another_barren_list_each_night_delays_nothing_twice(shop):
    shop.lists = [["a"], ["b"], ["c"]]
    shop.odd = {"/list/0": shop.links("a", 1, 2), "/list/1": shop.links("b", "d")}
    await shop.night()
    shop.odd["/list/1"] = "<p>No such page."
    assert await shop.night() == {}
    shop.odd["/list/2"] = "<p>No such page."
    assert await shop.night() == {"b": "gone", "d": "gone"}
    assert await shop.night() == {"c": "gone"}


async def test_an_apology_after_a_failure_still_hides_what_that_hid(shop):
    await shop.night()
    shop.odd = {"/list/1": Reply(status=500)}
    await shop.night()
    shop.odd = {"/list/1": "<p>We are back soon."}
    assert await shop.night() == {}
    assert shop.stat("in_doubt") == 2


async def test_an_item_page_that_gives_nothing_is_believed_unless_it_is_blank(shop):
    await shop.night()
    shop.odd = {"/p/a": "<p>Sold out.", "/p/b": ""}
    assert await shop.night(variant(parse_product=inclusive)) == {"a": "gone"}


async def test_a_run_with_no_item_at_all_is_believed_only_for_a_404(shop):
    await shop.night()
    shop.odd = {"/list/0": shop.links("a"), "/p/a": Reply(status=404)}
    assert await shop.night() == {"a": "gone"}
    assert await shop.night() == {}
    assert shop.stat("in_doubt") == 3


async def test_doubt_ends_after_so_many_runs_if_that_is_asked_for(shop):
    await shop.night()
    shop.odd = {"/list/1": Reply(status=403)}
    assert await shop.night(SINCE_GONE_AFTER=2) == {}
    shop.lists[0].pop()
    assert await shop.night(SINCE_GONE_AFTER=2) == {"c": "gone", "d": "gone"}
    assert await shop.night(SINCE_GONE_AFTER=2) == {"b": "gone"}


async def test_a_sitemap_that_breaks_off_hides_the_rest(shop):
    class Mapped(SitemapSpider):
        name = "shop"
        sitemap_urls = (shop.site.url("/sitemap.xml"),)
        parse = ShopSpider.parse_product

    entries = "".join(f"<url><loc>{shop.site.url('/p/' + sku)}</loc></url>" for sku in "abc")
    shop.site["/sitemap.xml"] = f"<urlset>{entries}</urlset>"
    await shop.night(Mapped)
    shop.site["/sitemap.xml"] = f"<urlset>{entries[:-20]}"
    assert await shop.night(Mapped) == {}
    assert shop.stat("in_doubt") == 1


async def test_an_item_of_several_requests_is_the_only_one_that_they_hide(shop, site):
    def parse_product(self, response):
        [item] = ShopSpider.parse_product(self, response)
        yield response.follow(f"/stock?{item['sku']}", self.parse_stock, cb_kwargs={"item": item})

    def parse_stock(self, response, item):
        yield {**item, "stock": response.text}

    stepping = variant(parse_product=parse_product, parse_stock=parse_stock)
    site["/stock"] = "some"
    await shop.night(stepping)
    shop.odd = {"/p/a": Reply(status=500)}
    shop.lists[1].pop()
    assert await shop.night(stepping) == {"d": "gone"}
    shop.odd = {"/p/b": Reply(status=404), "/list/1": Reply(status=500)}
    assert await shop.night(stepping) == {"b": "gone"}


class NeedsItsFile:
    def process_item(self, item):
        if not item["files"]:
            raise DropItem("no file")
        return item


async def test_an_item_that_is_dropped_for_a_file_that_failed_is_in_doubt(shop, site, tmp_path):
    for sku, product in shop.products.items():
        product["file_urls"] = [site.url(f"/{sku}.pdf")]
        site[f"/{sku}.pdf"] = "a manual"
    settings = {
        "ITEM_PIPELINES": {"minicrawl.pipelines.files.FilesPipeline": 1, NeedsItsFile: 2},
        "SINCE_IGNORE": "files",
    }
    await shop.night(FILES_STORE=str(tmp_path / "one"), **settings)
    site["/a.pdf"] = Reply(status=500)
    shop.lists[1].pop()
    assert await shop.night(FILES_STORE=str(tmp_path / "two"), **settings) == {"d": "gone"}
