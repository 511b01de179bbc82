"""The shop. Like a real one it has pages, a redirect, a cookie, and a moment of overload."""

from __future__ import annotations

from html import escape
from typing import Any, NamedTuple

from twisted.web.resource import Resource
from twisted.web.server import Site

from minicrawl._async.reactor import get_reactor


class Tea(NamedTuple):
    name: str
    origin: str
    euros: float
    in_stock: bool = True


TEAS = {
    "assam": Tea("Assam", "India", 4.5),
    "bi-luo-chun": Tea("Bìluóchūn", "China", 11),
    "ceylon": Tea("Ceylon", "Sri Lanka", 5),
    "darjeeling": Tea("Darjeeling", "India", 9.5),
    "dong-ding": Tea("Dong Ding", "Taiwan", 12),
    "gyokuro": Tea("Gyokuro", "Japan", 18, in_stock=False),
    "keemun": Tea("Keemun", "China", 7),
    "milima": Tea("Milima", "Kenya", 6),
    "sencha": Tea("Sencha", "Japan", 8),
}
PER_PAGE = 3
DOLLARS_PER_EURO = 1.1


class Shop(Resource):
    isLeaf = True

    def __init__(self) -> None:
        super().__init__()
        self._overloaded = True

    def render_GET(self, request: Any) -> bytes:
        match request.path.decode("latin-1").split("/")[1:]:
            case [""]:
                request.addCookie("visitor", "1", path="/")
                request.redirect("/page/1")
                return b""
            case ["robots.txt"]:
                request.setHeader("Content-Type", "text/plain")
                return b"User-agent: *\nDisallow: /basket\n"
            case ["page", "2"] if self._overloaded:
                self._overloaded = False
                request.setResponseCode(500)
                return _page("Please try again")
            case ["page", "1" | "2" | "3" as number]:
                return _listing(int(number))
            case ["tea", slug] if slug in TEAS:
                return _product(TEAS[slug], request.getHeader("X-Currency"))
        request.setResponseCode(404)
        return _page("No such page")


def serve(port: int = 0) -> str:
    """Listen on loopback, and return the shop's URL. Pages are served once the reactor runs."""
    site = Site(Shop())
    site.noisy = False
    listener = get_reactor().listenTCP(port, site, interface="127.0.0.1")
    return f"http://127.0.0.1:{listener.getHost().port}/"


def _listing(number: int) -> bytes:
    end = number * PER_PAGE
    links = [
        f'<p><a class="tea" href="/tea/{slug}">{escape(TEAS[slug].name)}</a></p>'
        for slug in list(TEAS)[end - PER_PAGE : end]
    ]
    if end < len(TEAS):
        links.append(f'<p><a class="next" href="/page/{number + 1}">Next page</a></p>')
    return _page(f"Teas, page {number}", *links)


def _product(tea: Tea, currency: str | None) -> bytes:
    price = f"${tea.euros * DOLLARS_PER_EURO:.2f}" if currency == "USD" else f"€{tea.euros:.2f}"
    return _page(
        tea.name,
        f'<p class="origin">{escape(tea.origin)}</p>',
        f'<p class="price">{price}</p>',
        f'<p class="stock">{"In stock" if tea.in_stock else "Sold out"}</p>',
    )


def _page(title: str, *lines: str) -> bytes:
    head = f'<!doctype html>\n<meta charset="utf-8">\n<title>{escape(title)}</title>'
    return "\n".join([head, f"<h1>{escape(title)}</h1>", *lines]).encode()
