"""The crawl of the shop: a spider, a middleware of each kind, and a pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from minicrawl.exceptions import DropItem
from minicrawl.http import Request, Response
from minicrawl.spiders import Spider


class AskForDollars:
    def process_request(self, request: Request) -> None:
        request.headers["X-Currency"] = "USD"


class NoteSource:
    def process_spider_output(self, response: Response, result: Iterable[Any]) -> Iterator[Any]:
        for output in result:
            yield {**output, "url": response.url} if isinstance(output, dict) else output


class PriceWhatIsInStock:
    def process_item(self, item: dict[str, Any]) -> dict[str, Any]:
        if item.pop("stock") == "Sold out":
            raise DropItem(f"{item['name']} is sold out", log_level="INFO")
        item["price"] = float(item["price"].removeprefix("$"))
        return item


class TeaSpider(Spider):
    name = "teas"
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {AskForDollars: 543},
        "SPIDER_MIDDLEWARES": {NoteSource: 543},
        "ITEM_PIPELINES": {PriceWhatIsInStock: 300},
        # A proxy named in the environment could not reach this machine's loopback.
        "HTTPPROXY_ENABLED": False,
    }

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Request]:
        for link in response.css("a.tea::attr(href)").getall():
            yield response.follow(link, self.parse_tea)
        for link in response.css("a.next::attr(href)").getall():
            yield response.follow(link)

    def parse_tea(self, response: Response) -> dict[str, Any]:
        fields = {"name": "h1", "origin": ".origin", "price": ".price", "stock": ".stock"}
        return {field: response.css(f"{css}::text").get() for field, css in fields.items()}
