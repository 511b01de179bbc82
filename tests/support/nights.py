"""A shop that changes between crawls, and a way to crawl it night after night with ``--since``."""

import json
from hashlib import sha256

import minicrawl
from minicrawl.crawler import Crawler
from tests.support.feeds import read
from tests.support.site import Reply


class ShopSpider(minicrawl.Spider):
    name = "shop"
    custom_settings = {"RETRY_ENABLED": False}

    def start_requests(self):
        yield minicrawl.Request(f"{self.origin}/list/0")

    def parse(self, response):
        yield from response.follow_all(css="a.product", callback=self.parse_product)
        yield from response.follow_all(css="a.next")

    def parse_product(self, response):
        yield json.loads(response.css("pre::text").get())


class Shop:
    """``lists`` has the products of each list page. ``odd`` has other answers, by path."""

    def __init__(self, site, folder):
        self.site = site
        self.folder = folder
        self.lists = [["a", "b"], ["c", "d"]]
        self.products = {sku: {"sku": sku, "price": 1} for sku in "abcdefg"}
        self.odd = {}
        self.crawler = None
        for number in range(4):
            site[f"/list/{number}"] = self._answer
        for sku in self.products:
            site[f"/p/{sku}"] = self._answer

    async def night(self, spider=ShopSpider, **settings):
        """The changes, by key."""
        feed = self.folder / "changes.jsonl"
        usual = {
            "SINCE_DIR": str(self.folder / "history"),
            "SINCE_KEY": "sku",
            "FEEDS": {feed: {"format": "jsonl", "overwrite": True}},
        }
        self.site.visits.clear()
        self.crawler = Crawler(spider, usual | settings)
        await self.crawler.crawl(origin=self.site.origin)
        self.items = read(feed) if feed.exists() else []
        changes = {item.get("sku"): item["_change"] for item in self.items}
        assert len(changes) == len(self.items) or "SINCE_KEY" in settings
        return changes

    @property
    def status(self):
        return self.crawler.failures.exit_status

    @property
    def warnings(self):
        return "\n".join(self.crawler.failures.warnings)

    def stat(self, name):
        return self.crawler.stats.get_value(f"changes/{name}", 0)

    def _answer(self, visit):
        if visit.target in self.odd:
            odd = self.odd[visit.target]
            return odd(visit) if callable(odd) else odd
        _, kind, name = visit.target.split("/")
        body = self._list(int(name)) if kind == "list" else self.page_of(name)
        tag = f'"{sha256(body.encode()).hexdigest()[:8]}"'
        if visit.headers.get("If-None-Match") == tag:
            return Reply(status=304, headers={"ETag": tag})
        return Reply(body, headers={"ETag": tag})

    def page_of(self, sku):
        return f"<pre>{json.dumps(self.products[sku])}</pre>"

    def links(self, *names):
        """To products by their letters, and to lists by their numbers."""
        kinds = {str: '<a class="product" href="/p/{}">', int: '<a class="next" href="/list/{}">'}
        return "".join(kinds[type(name)].format(name) for name in names)

    def _list(self, number):
        has_next = number + 1 < len(self.lists)
        return self.links(*self.lists[number]) + self.links(number + 1) * has_next


def variant(**members):
    return type("Variant", (ShopSpider,), members)
