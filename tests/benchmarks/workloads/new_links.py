"""A tree of pages: no link occurs twice, so no cache of URLs or fingerprints can help."""

from _common import Base, links, page, prose

BRANCHES = 40


def target(number):
    return f"/archive/{number % 89}/entry-{number}?view=full&ref={number * 7}" if number else "/"


class Workload(Base):
    name = "new_links"
    size = 20_000

    def site(self):
        for number in range(self.size):
            first = number * BRANCHES + 1
            children = map(target, range(first, min(first + BRANCHES, self.size)))
            text = f"<p>{prose(number, 150)}</p>"
            yield target(number), page(f"Entry {number}", text, links(children, "entry"))

    def parse(self, response):
        yield {"title": response.css("h1::text").get()}
        yield from response.follow_all(css="a")
