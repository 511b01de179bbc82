import minicrawl


class DollarsAndStandIns:
    def __init__(self, stand_in):
        self.stand_in = stand_in

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings["STAND_IN_URL"])

    def process_request(self, request):
        request.headers["X-Currency"] = "USD"

    def process_response(self, request, response):
        if response.status == 404 and request.url != self.stand_in:
            return request.replace(url=self.stand_in)
        return response


class PriceSpider(minicrawl.Spider):
    name = "price"
    start_urls = ["http://127.0.0.1:8750/tea/earl-grey"]
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {DollarsAndStandIns: 543},
        "STAND_IN_URL": "http://127.0.0.1:8750/tea/ceylon",
    }

    def parse(self, response):
        yield {"name": response.css("h1::text").get(), "price": response.css(".price::text").get()}
