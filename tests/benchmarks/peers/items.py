"""The items of the workloads, for the peers whose selectors take parsel's queries."""


def product(page):
    return {
        "name": page.css("h1::text").get(),
        "price": float(page.css(".price::text").get()),
        "about": page.xpath("//p[@class='about']/text()").get(),
    }


def chapter(page, url):
    return {
        "url": url,
        "title": page.css("title::text").get(),
        "language": page.css("html::attr(lang)").get(),
        "module": page.css("h1 code span::text").get(),
        "previous": page.css("link[rel=prev]::attr(title)").get(),
        "next": page.xpath("//link[@rel='next']/@title").get(),
        "source": page.xpath("//ul[@class='this-page-menu']//a[@rel]/@href").get(),
        "breadcrumbs": page.css("li.nav-item > a::text").getall(),
        "sections": page.css("div.body h2::text").getall(),
        "functions": page.css("dl.function > dt::attr(id)").getall(),
        "classes": page.css("dl.class > dt::attr(id)").getall(),
        "versions": page.css("span.versionmodified::text").re(r"version (\d+\.\d+)"),
        "updated": page.css("div.footer::text").re_first(r"Last updated on (.+)\."),
    }
