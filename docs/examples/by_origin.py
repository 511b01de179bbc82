import minicrawl


class ByOriginSpider(minicrawl.Spider):
    name = "by_origin"
    origin = "India"  # -a origin=Japan replaces it

    def start_requests(self):
        for number in range(1, 5):  # The shop has only three pages.
            url = f"http://127.0.0.1:8750/page/{number}"
            yield minicrawl.Request(url, cb_kwargs={"page": number}, errback=self.failed)

    def parse(self, response, page):
        yield from response.follow_all(
            css="a.tea", callback=self.parse_tea, cb_kwargs={"page": page}
        )

    def parse_tea(self, response, page):
        if response.css(".origin::text").get() == self.origin:
            yield {"name": response.css("h1::text").get(), "page": page}

    def failed(self, failure):
        self.logger.warning("No luck with %s", failure.request.url)

    def closed(self, reason):
        self.logger.info("The search for teas from %s is %s", self.origin, reason)
