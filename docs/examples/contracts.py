import minicrawl
from minicrawl.contracts import Contract
from minicrawl.exceptions import ContractFail


class TeasSpider(minicrawl.Spider):
    name = "teas"
    start_urls = ["http://127.0.0.1:8750/"]

    def parse(self, response):
        """Follows the links to the teas.

        @url http://127.0.0.1:8750/page/1
        @returns requests 3
        @returns items 0 0
        """
        yield from response.follow_all(css="a.tea", callback=self.parse_tea)

    async def parse_tea(self, response):
        """
        @url http://127.0.0.1:8750/tea/assam
        @header X-Currency USD
        @returns items 1 1
        @scrapes name price
        @priced $
        """
        yield {"name": response.css("h1::text").get(), "price": response.css(".price::text").get()}


class Priced(Contract):
    name = "priced"

    def post_process(self, output):
        for item in output:
            if not item["price"].startswith(self.args[0]):
                raise ContractFail(f"{item['price']} is in another currency")
