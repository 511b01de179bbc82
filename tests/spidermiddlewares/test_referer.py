import pytest

from minicrawl.downloadermiddlewares.redirect import RedirectMiddleware
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import HtmlResponse, Request, Response
from minicrawl.spidermiddlewares.referer import RefererMiddleware, ReferrerPolicy
from tests.support.components import build

PAGE, ORIGIN = "https://a.example/p?q=1", "https://a.example/"
TARGETS = ["https://a.example/x", "https://b.example/", "http://a.example/"]


class Fixed(ReferrerPolicy):
    def referrer(self, response_url, request_url):
        return "https://fixed.example/"


def referers(settings=None, meta=None, url=PAGE, **response):
    middleware = build(RefererMiddleware, settings)[0]
    requests = [Request(target, meta=meta) for target in TARGETS]
    output = middleware.process_spider_output(HtmlResponse(url, **response), requests)
    return [(each.headers.get("Referer") or b"").decode() for each in output]


@pytest.mark.parametrize("url", [PAGE, "https://u:p@a.example:443/p?q=1#top"])
@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("scrapy-default", [PAGE, PAGE, ""]),
        ("no-referrer", ["", "", ""]),
        ("no-referrer-when-downgrade", [PAGE, PAGE, ""]),
        ("same-origin", [PAGE, "", ""]),
        ("origin", [ORIGIN, ORIGIN, ORIGIN]),
        ("strict-origin", [ORIGIN, ORIGIN, ""]),
        ("origin-when-cross-origin", [PAGE, ORIGIN, ORIGIN]),
        ("strict-origin-when-cross-origin", [PAGE, ORIGIN, ""]),
        ("unsafe-url", [PAGE, PAGE, PAGE]),
    ],
)
def test_a_policy_from_any_source(policy, expected, url):
    assert referers({"REFERRER_POLICY": policy}, url=url) == expected
    assert referers(meta={"referrer_policy": policy}, url=url) == expected
    assert (
        referers(headers={"Referrer-Policy": f"origin, {policy.upper()}, new"}, url=url) == expected
    )
    assert referers(body=f'<meta name="referrer" content="{policy}">'.encode(), url=url) == expected


def test_only_the_user_can_name_a_class():
    path, fixed = f"{__name__}.Fixed", ["https://fixed.example/"] * 3
    assert referers(headers={"Referrer-Policy": path}) == [PAGE, PAGE, ""]
    assert referers({"REFERRER_POLICY": path}) == fixed
    assert referers({"REFERRER_POLICIES": {"f": path}}, headers={"Referrer-Policy": "f"}) == fixed
    with pytest.raises(ConfigurationError, match="REFERRER_POLICY"):
        referers({"REFERRER_POLICY": "no-such"})


def test_a_local_file_is_never_named():
    assert referers(url="file:///home/ann/page.html") == ["", "", ""]


def test_a_pages_policy_holds_after_a_redirect():
    page = Response(PAGE, headers={"Referrer-Policy": "same-origin"})
    (request,) = build(RefererMiddleware)[0].process_spider_output(page, [Request(ORIGIN)])
    away = Response(ORIGIN, status=302, headers={"Location": "https://b.example/"})
    assert request.headers["Referer"] == PAGE.encode()
    assert "Referer" not in build(RedirectMiddleware)[0].process_response(request, away).headers
