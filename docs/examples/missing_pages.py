import minicrawl


class MissingSpider(minicrawl.Spider):
    name = "missing"
    start_urls = ["http://127.0.0.1:8750/"]
    allowed_domains = ["127.0.0.1"]
    custom_settings = {"ROBOTSTXT_OBEY": True}

    def parse(self, response):
        yield response.follow("/basket")
        yield response.follow(response.url.replace("127.0.0.1", "localhost"))
        yield response.follow("/tea/assam", self.parse_name)
        yield response.follow("/tea/assam", self.parse_price)

    def parse_name(self, response):
        yield {"name": response.css("h1::text").get()}

    def parse_price(self, response):
        yield {"price": response.css(".price::text").get()}
