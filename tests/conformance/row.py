"""What a row of the matrix can say."""

from collections.abc import Callable
from dataclasses import dataclass, field

import minicrawl
from tests.conformance import pages


@dataclass(frozen=True)
class Row:
    name: str
    settings: dict
    # What the feed must hold, in any order.
    items: list = field(default_factory=pages.items)
    # What `job --export` must give on Redis, where that is not what the feed holds.
    exported: list | None = None
    # From a trait of modes, such as "redis", to a word that the refusal must have.
    refused: dict = field(default_factory=dict)
    # Attributes and methods to add to PageSpider.
    spider: dict = field(default_factory=dict)
    # More pages for the site, by path.
    pages: dict = field(default_factory=dict)
    # From the site and the cell's folder to a context manager that gives a server before the site.
    front: Callable | None = None
    status: int = 0
    needs_browser: bool = False  # Then its cells are run by tests/browser.
    needs_data: bool = False  # Then they are run by tests/data.
    # From the Cell to more words for the command line.
    options: Callable = lambda cell: ()
    feed: str = "items.jsonl"  # where the items end up
    # Called with the finished Cell, to make further assertions.
    check: Callable | None = None


class PageSpider(minicrawl.Spider):
    def start_requests(self):
        yield minicrawl.Request(self.origin + pages.path_of(0))

    def parse(self, response):
        yield self.item_of(response)
        yield from response.follow_all(css="a")

    def item_of(self, response):
        return {"page": int(response.css("h1::text").get()), "tag": response.css("p::text").get("")}
