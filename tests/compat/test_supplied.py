"""The names that the alias adds to modules outside utils."""

import re
import subprocess
import sys
from http.cookiejar import CookieJar
from types import SimpleNamespace

import pytest
from scrapy import Request
from scrapy.downloadermiddlewares import stats
from scrapy.extensions import feedexport
from scrapy.http import HtmlResponse, Response, cookies
from scrapy.linkextractors.lxmlhtml import LxmlParserLinkExtractor
from scrapy.robotstxt import PythonRobotParser, decode_robotstxt
from scrapy.spidermiddlewares import referer
from scrapy.spiders.sitemap import iterloc, regex


@pytest.mark.parametrize("order", [1, -1])
def test_a_module_has_them_though_minicrawl_loaded_it_first(order):
    steps = ["import minicrawl.http.cookies", "from minicrawl import compat; compat.install()"]
    script = [*steps[::order], "from scrapy.http import cookies", "print(cookies.WrappedRequest)"]
    result = subprocess.run([sys.executable, "-c", "\n".join(script)], capture_output=True)
    assert b"WrappedRequest" in result.stdout, result.stderr


def test_the_standard_cookie_jar_reads_wrapped_messages():
    jar, url = CookieJar(), "https://shop.test/"
    response = Response(url, headers={"Set-Cookie": ["a=1", "b=2; Domain=other.test"]})
    jar.extract_cookies(cookies.WrappedResponse(response), cookies.WrappedRequest(Request(url)))
    wrapped = cookies.WrappedRequest(Request(url))
    jar.add_cookie_header(wrapped)
    assert wrapped.header_items() == [("Cookie", ["a=1"])]
    assert (wrapped.host, wrapped.type, wrapped.unverifiable) == ("shop.test", "https", False)


@pytest.mark.parametrize(
    ("host", "domains"), [("a.b.test", "a.b.test b.test .a.b.test .b.test"), ("box", "box .box")]
)
def test_the_domains_of_a_host(host, domains):
    assert cookies.potential_domain_matches(host) == domains.split()


def test_the_extractor_without_rules_takes_every_link():
    body = (
        b'<a href=" x y " rel=nofollow>t<b>u</b></a><a href="x y"></a><a href=m.pdf#f><img src=i>'
    )
    page = HtmlResponse("http://a.test/", body=body, encoding="utf-8")
    links = LxmlParserLinkExtractor(unique=True).extract_links(page)
    assert [(each.url[14:], each.text, each.nofollow) for each in links] == [
        ("x%20y", "tu", True),
        ("m.pdf#f", "", False),
    ]
    images = LxmlParserLinkExtractor(lambda tag: True, "src", process=lambda url: f"{url}.png")
    assert [each.url for each in images.extract_links(page)] == ["http://a.test/i.png"]


def test_the_standard_librarys_robots_parser():
    body = b"User-agent: *\nDisallow: /a\nAllow: /a/b\n"
    parser = PythonRobotParser.from_crawler(SimpleNamespace(spider=None), body)
    assert [parser.allowed(f"http://a.test/{path}", b"bot") for path in "ac"] == [False, True]
    assert decode_robotstxt(b"a\xffb", None) == "ab"


def test_sizes_of_headers_and_status_lines():
    assert stats.get_header_size({"ab": ["c"], "de": ["f", "gh"]}) == 18
    assert [stats.get_status_size(each) for each in (200, 999)] == [17, 15]


def test_a_feeds_parameters_leave_other_percent_signs():
    uri = feedexport.apply_uri_params("a%20b/%(name)s%(batch)03d", {"name": "x", "batch": 3})
    assert uri == "a%20b/x003"


def test_the_names_of_referrer_policies_are_known():
    policies = referer.RefererMiddleware().policies
    assert policies[referer.POLICY_SCRAPY_DEFAULT] is referer.DefaultReferrerPolicy
    assert policies[referer.POLICY_SAME_ORIGIN] is referer.SameOriginPolicy


def test_sitemap_helpers():
    assert list(iterloc(it=[{"loc": "a", "alternate": ["b"]}], alt=True)) == ["a", "b"]
    assert regex("a") == regex(re.compile("a")) == re.compile("a")


def test_a_loaders_context_goes_to_a_function_that_names_it():
    from scrapy.loader.common import wrap_loader_context

    assert wrap_loader_context(lambda loader_context: loader_context, {"a": 1})() == {"a": 1}
    assert wrap_loader_context(abs, {})(-1) == 1


def test_an_init_spider_starts_after_its_first_request():
    from scrapy.spiders.init import InitSpider

    class Members(InitSpider):
        start_urls = ["http://a.test/teas"]

        def init_request(self):
            return Request("http://a.test/login", self.initialized)

    [login] = Members("members").start_requests()
    assert [each.url for each in login.callback(Response(login.url))] == Members.start_urls
