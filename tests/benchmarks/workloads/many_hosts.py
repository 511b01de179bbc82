"""A broad crawl: 2,000 hosts of five pages each, 100 ms away."""

from _common import Base, links, page, prose

PAGES = ["/", "/about", "/news", "/prices", "/contact"]


class Workload(Base):
    name = "many_hosts"
    size = 2_000
    latency = 0.1
    custom_settings = {
        **Base.custom_settings,
        "CONCURRENT_REQUESTS": 500,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 2,
    }

    def hosts(self):
        return [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(self.size)]

    def site(self):
        for target in PAGES:
            yield target, page(target, f"<p>{prose(target, 300)}</p>", links(PAGES[1:], "menu"))

    def expected_items(self):
        return self.size * len(PAGES)

    def parse(self, response):
        yield {"url": response.url, "title": response.css("h1::text").get()}
        yield from response.follow_all(css="a.menu")
