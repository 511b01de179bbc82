"""A dozen fields from each of some large real pages."""

import _python_docs


class Workload(_python_docs.Library):
    name = "fields"
    size = 3_804  # Each page of the library reference twelve times.

    def parse_chapter(self, response):
        yield {
            "url": response.url,
            "title": response.css("title::text").get(),
            "language": response.css("html::attr(lang)").get(),
            "module": response.css("h1 code span::text").get(),
            "previous": response.css("link[rel=prev]::attr(title)").get(),
            "next": response.xpath("//link[@rel='next']/@title").get(),
            "source": response.xpath("//ul[@class='this-page-menu']//a[@rel]/@href").get(),
            "breadcrumbs": response.css("li.nav-item > a::text").getall(),
            "sections": response.css("div.body h2::text").getall(),
            "functions": response.css("dl.function > dt::attr(id)").getall(),
            "classes": response.css("dl.class > dt::attr(id)").getall(),
            "versions": response.css("span.versionmodified::text").re(r"version (\d+\.\d+)"),
            "updated": response.css("div.footer::text").re_first(r"Last updated on (.+)\."),
        }
