import minicrawl


class TeasSpider(minicrawl.Spider):
    name = "teas"
    allowed_domains = ["127.0.0.1"]
    start_urls = ["http://127.0.0.1:8750/"]

    def parse(self, response):
        yield from response.follow_all(css="a.tea", callback=self.parse_tea)
        yield from response.follow_all(css="a.next")

    def parse_tea(self, response):
        yield {
            "name": response.css("h1::text").get(),
            "price": response.css(".price::text").get(),
            "in_stock": response.css(".stock::text").get() == "In stock",
        }
