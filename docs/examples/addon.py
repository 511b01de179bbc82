import minicrawl
from minicrawl.exceptions import DropItem
from minicrawl.logformatter import LogFormatter


class DropJapanese:
    def process_item(self, item):
        if item["origin"] == "Japan":
            raise DropItem("from Japan")
        return item


class BriefDrops(LogFormatter):
    def dropped(self, item, exception, response, spider):
        entry = super().dropped(item, exception, response, spider)
        return {**entry, "msg": "Skipped %s: %s", "args": (item["name"], exception)}


class Selective:
    def update_settings(self, settings):
        settings.setdefault_in_component_priority_dict("ITEM_PIPELINES", DropJapanese, 100)
        settings.set("LOG_FORMATTER", BriefDrops, priority="addon")


class TeasSpider(minicrawl.Spider):
    name = "teas"
    start_urls = [f"http://127.0.0.1:8750/tea/{tea}" for tea in ("assam", "sencha")]
    custom_settings = {"ADDONS": {Selective: 0}}

    def parse(self, response):
        yield {
            "name": response.css("h1::text").get(),
            "origin": response.css(".origin::text").get(),
        }
