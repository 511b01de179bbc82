import minicrawl


class FirstPageOnly:
    def process_spider_output(self, response, result):
        for output in result:
            if not (isinstance(output, minicrawl.Request) and "/page/" in output.url):
                yield output

    def process_spider_exception(self, response, exception):
        return {"error": repr(exception)}


class ContinentSpider(minicrawl.Spider):
    name = "continent"
    start_urls = ["http://127.0.0.1:8750/"]
    custom_settings = {"SPIDER_MIDDLEWARES": {FirstPageOnly: 543}}
    continents = {"China": "Asia", "India": "Asia"}  # Sri Lanka is missing.

    def parse(self, response):
        yield from response.follow_all(css="a.tea", callback=self.parse_tea)
        yield from response.follow_all(css="a.next")

    def parse_tea(self, response):
        origin = response.css(".origin::text").get()
        yield {"name": response.css("h1::text").get(), "continent": self.continents[origin]}
