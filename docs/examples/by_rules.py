from minicrawl.linkextractors import LinkExtractor
from minicrawl.spiders import CrawlSpider, Rule


class RulesSpider(CrawlSpider):
    name = "by_rules"
    start_urls = ["http://127.0.0.1:8750/"]
    rules = [
        Rule(LinkExtractor(allow="/tea/"), callback="parse_tea"),
        Rule(LinkExtractor(restrict_css="a.next")),
    ]

    def parse_tea(self, response):
        yield {"name": response.css("h1::text").get()}
