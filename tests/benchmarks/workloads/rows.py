"""A loop over the definitions in large real pages, with queries inside each, and an item each."""

import _python_docs


class Workload(_python_docs.Library):
    name = "rows"
    size = 1_268  # Each page of the library reference four times.

    def expected_items(self):
        return sum(self.stretched(text).count('<dl class="py ') for text in self.chapters())

    def parse_chapter(self, response):
        chapter = response.css("title::text").get()
        for definition in response.css("dl.py"):
            signature = definition.xpath("./dt[1]")
            yield {
                "chapter": chapter,
                "kind": definition.attrib["class"].removeprefix("py "),
                "name": signature.css(".sig-name span::text").get(),
                "link": signature.css("a.headerlink::attr(href)").get(),
                "parameters": signature.css(".sig-param .n span::text").getall(),
                "summary": "".join(definition.xpath("./dd/p[1]//text()").getall()),
            }
