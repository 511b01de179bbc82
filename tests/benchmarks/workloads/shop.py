"""A shop: listings and 12 KB product pages, whose related links were mostly seen before."""

from random import Random

from _common import Base, links, page, prose

PER_PAGE = 24
MENU = f"<nav><ul>{links([f'/section/{number}' for number in range(60)], 'menu')}</ul></nav>"


class Workload(Base):
    name = "shop"
    size = 6_000

    def site(self):
        starts = range(0, self.size, PER_PAGE)
        yield "/", page("Shop", MENU, links([f"/list?from={start}" for start in starts], "list"))
        for start in starts:
            ids = range(start, min(start + PER_PAGE, self.size))
            listed = links([f"/product/{id}" for id in ids], "product")
            yield f"/list?from={start}", page("Products", MENU, f"<ul>{listed}</ul>")
            for id in ids:
                yield f"/product/{id}", self.product(id)

    def product(self, id):
        related = [f"/product/{other}" for other in Random(id).choices(range(self.size), k=8)]
        return page(
            f"Product {id}",
            MENU,
            f'<p class="price">{id % 90 + 9}.50</p><p class="about">{prose(id, 80)}</p>',
            *(f'<div class="review"><b>{n % 5}</b><p>{prose(n, 60)}</p></div>' for n in range(20)),
            f"<ul>{links(related, 'product')}</ul>",
        )

    def parse(self, response):
        yield from response.follow_all(css="a.list")
        yield from response.follow_all(css="a.product", callback=self.parse_product)

    def parse_product(self, response):
        yield {
            "name": response.css("h1::text").get(),
            "price": float(response.css(".price::text").get()),
            "about": response.xpath("//p[@class='about']/text()").get(),
        }
        yield from response.follow_all(css="a.product", callback=self.parse_product)
