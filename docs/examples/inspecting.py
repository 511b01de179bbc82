import minicrawl
from minicrawl.shell import inspect_response


class PricesSpider(minicrawl.Spider):
    name = "prices"
    start_urls = ["http://127.0.0.1:8750/tea/assam", "http://127.0.0.1:8750/page/1"]

    def parse(self, response):
        if price := response.css(".price::text").get():
            yield {"price": price}
        else:
            inspect_response(response, self)
