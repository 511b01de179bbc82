"""A crawl of a real site, with a LinkExtractor for its links and an ItemLoader for each page."""

import posixpath
import re

import _python_docs
from _common import Base, framework_module, links, page
from itemloaders.processors import Join, MapCompose, TakeFirst

LinkExtractor = framework_module("linkextractors").LinkExtractor
ItemLoader = framework_module("loader").ItemLoader

INDEX = "genindex"  # Its pages only lead to the others again.


class PageLoader(ItemLoader):
    default_input_processor = MapCompose(str.strip)
    url_out = TakeFirst()
    title_out = TakeFirst()
    heading_out = Join()


def reachable_pages():
    """Found with no help from the crawler, so that a link that it misses shows."""
    manual = _python_docs.read("**/*.html")
    texts = {path: text for path, text in manual.items() if INDEX not in path}
    found, waiting = {}, {"index.html"}
    while waiting:
        path = waiting.pop()
        found[path] = texts[path]
        hrefs = set(re.findall(r'<a [^>]*?href="([^"#]+)', texts[path]))
        linked = {posixpath.normpath(posixpath.join(posixpath.dirname(path), to)) for to in hrefs}
        waiting |= (linked & texts.keys()) - found.keys()
    return found


class Workload(Base):
    name = "docs"
    size = 4  # Copies of the whole manual.
    extractor = LinkExtractor(allow=r"^http://127\.0\.0\.1:\d+/copy\d+/.*\.html", deny=INDEX)

    def site(self):
        copies = [f"/copy{number}" for number in range(self.size)]
        yield "/", page("Manuals", links([f"{copy}/index.html" for copy in copies], "manual"))
        for path, text in reachable_pages().items():
            for copy in copies:
                yield f"{copy}/{path}", text

    def expected_items(self):
        return 1 + self.size * len(reachable_pages())

    def parse(self, response):
        loader = PageLoader(item={}, response=response)
        loader.add_value("url", response.url.partition("#")[0])
        loader.add_css("title", "title::text")
        loader.add_css("heading", "h1 ::text")
        loader.add_xpath("sections", "//h2/text()")
        yield loader.load_item()
        yield from response.follow_all(self.extractor.extract_links(response))
