import sqlite3
from dataclasses import dataclass

import minicrawl
from minicrawl.exceptions import DropItem


@dataclass
class Tea:
    name: str
    stock: str


class InStockOnly:
    def process_item(self, item):
        if item.stock == "Sold out":
            raise DropItem(f"{item.name} is sold out")
        return item


class Store:
    def open_spider(self):
        self.database = sqlite3.connect("teas.sqlite")
        self.database.execute("CREATE TABLE IF NOT EXISTS teas (name TEXT PRIMARY KEY)")

    def process_item(self, item):
        self.database.execute("INSERT OR IGNORE INTO teas VALUES (?)", [item.name])
        return item

    def close_spider(self):
        self.database.commit()
        self.database.close()


class StockSpider(minicrawl.Spider):
    name = "stock"
    start_urls = ["http://127.0.0.1:8750/page/2"]
    custom_settings = {"ITEM_PIPELINES": {InStockOnly: 100, Store: 200}}

    def parse(self, response):
        yield from response.follow_all(css="a.tea", callback=self.parse_tea)

    def parse_tea(self, response):
        yield Tea(response.css("h1::text").get(), response.css(".stock::text").get())
