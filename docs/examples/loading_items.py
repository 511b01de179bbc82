from itemloaders.processors import MapCompose, TakeFirst

import minicrawl
from minicrawl.loader import ItemLoader


class Tea(minicrawl.Item):
    name = minicrawl.Field()
    euros = minicrawl.Field(serializer="{:.2f}".format)


class TeaLoader(ItemLoader):
    default_item_class = Tea
    default_output_processor = TakeFirst()
    euros_in = MapCompose(float)


class LoadingSpider(minicrawl.Spider):
    name = "loading"
    start_urls = ["http://127.0.0.1:8750/tea/sencha"]

    def parse(self, response):
        loader = TeaLoader(response=response)
        loader.add_css("name", "h1::text")
        loader.add_css("euros", ".price::text", re=r"[\d.]+")
        yield loader.load_item()
