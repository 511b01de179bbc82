import json
from base64 import b64encode
from urllib.parse import urlsplit

import pytest

from tests.support.site import Reply

LINKS = "".join(f'<a href="/{name}">tea</a>' for name in "abcabc")


@pytest.fixture
def api(site, project):
    """The service, which makes the shop's pages up. Gives the queries that it has had."""
    queries = []

    def extract(visit):
        query = json.loads(visit.body)
        queries.append(query)
        name = urlsplit(query["url"]).path.strip("/")
        html = f"<h1>{name}</h1>" if name else LINKS
        answer = {"url": query["url"], "statusCode": 200}
        if query.get("browserHtml"):
            answer["browserHtml"] = html
        else:
            answer["httpResponseBody"] = b64encode(html.encode()).decode()
            answer["httpResponseHeaders"] = [{"name": "Content-Type", "value": "text/html"}]
        if not name:
            cookie = {"name": "basket", "value": "7", "domain": "127.0.0.1", "path": "/"}
            answer["experimental"] = {"responseCookies": [cookie]}
        return Reply(json.dumps(answer), headers={"Content-Type": "application/json"})

    site["/v1/extract"] = extract
    project["spiders/teas.py"] = f"""
        import scrapy

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["{site.url()}"]

            def parse(self, response):
                for link in response.css("a::attr(href)").getall():
                    meta = {{"zyte_api_automap": {{"browserHtml": link == "/b"}}}}
                    yield response.follow(link, self.product, meta=meta)

            def product(self, response):
                yield {{
                    "name": response.css("h1::text").get(),
                    "rendered": "browserHtml" in response.raw_api_response,
                }}
    """
    project.configure(
        ADDONS={"scrapy_zyte_api.Addon": 500},
        ZYTE_API_KEY="key",
        ZYTE_API_URL=site.url("/v1/"),
        ZYTE_API_EXPERIMENTAL_COOKIES_ENABLED=True,
        HTTPCACHE_ENABLED=True,
        AUTOTHROTTLE_ENABLED=True,
        AUTOTHROTTLE_START_DELAY=60,  # A crawl ends in time only if the plug-in can lift it.
    )
    return queries


def by_name(items):
    return sorted(items, key=lambda item: item["name"])


def test_pages_come_through_the_service_and_then_from_the_cache(project, api, site, crawl, mode):
    expected = [{"name": name, "rendered": name == "b"} for name in "abc"]
    assert by_name(crawl("teas")) == expected
    assert site.targets == ["/v1/extract"] * 4
    for query in api[1:]:
        [cookie] = query["experimental"]["requestCookies"]
        assert (cookie["name"], cookie["value"], cookie["path"]) == ("basket", "7", "/")

    words = ["--workers=2"] if mode == "workers" else []
    assert by_name(project.crawl("teas", *words)) == expected
    assert len(api) == 4


def test_a_limit_on_requests_is_refused_with_workers(project, api):
    result = project.run("crawl", "teas", "--workers=2", "-sZYTE_API_MAX_REQUESTS=2")
    assert (result.returncode, api) == (2, [])
    assert "each worker would spend that many" in result.stderr


def test_the_limit_on_requests_closes_the_crawl(project, api):
    project.crawl("teas", "-sZYTE_API_MAX_REQUESTS=2", "-sCONCURRENT_REQUESTS=1")
    assert len(api) == 2
    assert "'finish_reason': 'closespider_max_zapi_requests'" in project.log
    assert "exception_type_count/scrapy.exceptions.IgnoreRequest" in project.log
