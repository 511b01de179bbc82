import json
from urllib.parse import urlsplit

import pytest

from tests.support.site import Reply

LINKS = "".join(f'<a href="/{name}">tea</a>' for name in "abcabc")
SCRIPT = "function main(splash) end"


@pytest.fixture
def splash(site, project):
    """The service, which makes the shop's pages up. Gives the queries that it has had."""
    queries = []

    def execute(visit):
        query = json.loads(visit.body)
        queries.append(query)
        name = urlsplit(query["url"]).path.strip("/")
        answer = {
            "url": query["url"],
            "html": f"<h1>{name}</h1>" if name else LINKS,
            "png": f"picture of {name}",
            "cookies": query.get("cookies", []) if name else [{"name": "basket", "value": "7"}],
        }
        return Reply(json.dumps(answer), headers={"Content-Type": "application/json"})

    site["/execute"] = execute
    project["spiders/teas.py"] = f"""
        import scrapy
        from scrapy_splash import SplashRequest

        class Teas(scrapy.Spider):
            name = "teas"

            def rendered(self, url, callback):
                return SplashRequest(
                    url,
                    callback,
                    endpoint="execute",
                    args={{"lua_source": {SCRIPT!r}}},
                    cache_args=["lua_source"],
                )

            def start_requests(self):
                yield self.rendered("{site.url()}", self.parse)

            def parse(self, response):
                for link in response.css("a::attr(href)").getall():
                    yield self.rendered(response.urljoin(link), self.product)

            def product(self, response):
                yield {{"name": response.css("h1::text").get(), "png": response.data["png"]}}
    """
    project.configure(
        SPLASH_URL=site.origin,
        DOWNLOADER_MIDDLEWARES={
            "scrapy_splash.SplashCookiesMiddleware": 723,
            "scrapy_splash.SplashMiddleware": 725,
            "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": 810,
        },
        SPIDER_MIDDLEWARES={"scrapy_splash.SplashDeduplicateArgsMiddleware": 100},
        REQUEST_FINGERPRINTER_CLASS="scrapy_splash.SplashRequestFingerprinter",
    )
    return queries


def test_pages_are_rendered_once_each(project, splash, site, crawl, mode):
    if mode == "workers":
        with (project.folder / "shop" / "settings.py").open("a") as settings:
            settings.write('del DOWNLOADER_MIDDLEWARES["scrapy_splash.SplashCookiesMiddleware"]')
    items = sorted(crawl("teas"), key=lambda item: item["name"])
    assert items == [{"name": name, "png": f"picture of {name}"} for name in "abc"]
    assert site.targets == ["/execute"] * 4
    assert {query["lua_source"] for query in splash} == {SCRIPT}
    if mode == "plain":
        assert [query["cookies"][0]["name"] for query in splash[1:]] == ["basket"] * 3


def test_its_cookies_are_refused_with_workers(project, splash):
    result = project.run("crawl", "teas", "--workers=2")
    assert (result.returncode, splash) == (2, [])
    assert "SplashCookiesMiddleware keeps its cookies in one process" in result.stderr


def test_its_own_robots_middleware_takes_the_place_of_ours(project, splash, site):
    """It then keeps the service's password from the site's robots.txt."""
    project["spiders/locked.py"] = """
        from shop.spiders.teas import Teas

        class Locked(Teas):
            name = "locked"
            http_user = "user"
            http_pass = "secret"
            http_auth_domain = "127.0.0.1"
    """
    assert len(project.crawl("locked", "-sROBOTSTXT_OBEY=1")) == 3
    assert set(site.targets) == {"/execute"}
