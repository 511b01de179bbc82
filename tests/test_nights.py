"""Seven nights of one command on one site, as cron would run it."""

import json

import pytest

from tests.support import cli
from tests.support.site import Reply, redirect

PRODUCTS = 40
SPIDER = """
    import minicrawl

    class Shop(minicrawl.Spider):
        name = "shop"
        custom_settings = {
            "EXPECT_FILLED": {"price": 0.9},
            "EXPECT_MAX_FAILED": 0.1,
            "EXPECT_MAX_SHRINK": 0.2,
            "OUTAGE_WAIT": 1,
            "BACKOFF_ENABLED": False,
        }

        def open_session(self):
            yield minicrawl.FormRequest(f"{self.origin}/login", self.welcome, formdata={"u": "a"})

        def welcome(self, response):
            pass

        def session_expired(self, response):
            return "password" in response.text

        def start_requests(self):
            yield minicrawl.Request(self.origin)

        def parse(self, response):
            yield from response.follow_all(css="a", callback=self.product)

        def product(self, response):
            yield {"url": response.url, "price": response.css(".price::text").get()}
"""


class Shop:
    def __init__(self, site):
        self.night = "normal"
        self.price = 0
        self.served = 0
        self._sessions = 0
        self._session = None
        links = "".join(f'<a href="/product?{n}">' for n in range(PRODUCTS))
        site["/"] = self._unless_down(lambda visit: links)
        site["/login"] = self._unless_down(self._login)
        site["/product"] = self._unless_down(self._product)

    def _unless_down(self, page):
        def answer(visit):
            return Reply(status=502) if self.night == "down" and self.served > 5 else page(visit)

        return answer

    def _login(self, visit):
        if visit.method == "GET":
            return '<input type="password">'
        self._sessions += 1
        self._session = f"id=session{self._sessions}"
        return Reply("welcome", headers={"Set-Cookie": self._session})

    def _product(self, visit):
        self.served += 1
        if self.night == "signed out midway" and self.served == 10:
            self._session = None
        if visit.headers["Cookie"] != self._session:
            return redirect("/login")
        if self.night == "blocked":
            return Reply(status=403)
        if self.night == "half gone" and int(visit.target[-1]) % 2:
            return Reply(status=404)
        return f'<p class="{"cost" if self.night == "redesigned" else "price"}">{self.price}'


NIGHTS = [
    ("normal", 0, None),
    ("redesigned", 3, "EXPECT_FILLED['price'] = 0.9 is broken: 0 of 40 items"),
    ("half gone", 3, "50.0% fewer than the last good run's 40"),
    ("down", 1, "lost to an outage"),
    ("signed out midway", 0, None),
    ("blocked", 1, "40 of 41 requests failed"),
    ("normal", 0, None),
]


@pytest.mark.parametrize("mode", ["--workers=1", "--workers=2 -sJOBDIR=jobs/%(name)s --anew"])
def test_each_bad_night_is_reported_or_mended_and_no_good_file_is_lost(site, tmp_path, mode):
    shop = Shop(site)
    cli.write(tmp_path / "shop.py", SPIDER)
    words = f"runspider shop.py -aorigin={site.origin} -O items.json -L WARNING --summary s.json"
    feed = tmp_path / "items.json"
    good = None
    for price, (night, status, report) in enumerate(NIGHTS):
        shop.night, shop.price, shop.served = night, price, 0
        result = cli.run(*words.split(), *mode.split(), cwd=tmp_path)
        outcome = json.loads((tmp_path / "s.json").read_text())
        assert result.returncode == outcome["exit_status"] == status, (night, result.stderr)
        if status:
            assert report in result.stderr
            assert feed.read_text() == good
        else:
            assert result.stderr == "", night
            good = feed.read_text()
            items = json.loads(good)
            assert len({item["url"] for item in items}) == len(items) == PRODUCTS
            assert str(price) in {item["price"] for item in items}
