import http.cookiejar
import pickle

import pytest

from minicrawl.http import Request, Response
from minicrawl.http.cookies import CookieJar

HOME = "http://www.shop.example/a/b"


@pytest.fixture
def jar():
    jar = CookieJar()
    lines = ["own=1", "wide=2; Domain=shop.example; Path=/; Max-Age=60; HttpOnly; SameSite=Lax"]
    jar.extract_cookies(Response(HOME, headers={"Set-Cookie": lines}), Request(HOME))
    return jar


@pytest.mark.parametrize("view", [lambda jar: jar, lambda jar: jar.jar])
def test_cookies_have_the_standard_attributes(jar, view):
    own, wide = view(jar)
    assert (own.domain_specified, own.path_specified, own.discard) == (False, False, True)
    assert (wide.domain_specified, wide.path_specified, wide.discard) == (True, True, False)
    assert [each.has_nonstandard_attr("HttpOnly") for each in (own, wide)] == [False, True]
    assert wide.get_nonstandard_attr("SameSite") == "Lax"
    assert (wide.is_expired(), wide.is_expired(wide.expires), wide.port) == (False, True, None)


def test_they_can_be_put_in_a_standard_jar(jar):
    standard = http.cookiejar.CookieJar()
    for cookie in jar.jar:
        standard.set_cookie(cookie)
    assert {cookie.domain for cookie in standard} == {"www.shop.example", ".shop.example"}


def test_a_change_to_a_cookie_reaches_the_jar(jar):
    jar._cookies[".shop.example"]["/"]["wide"].value = "3"
    jar._cookies["www.shop.example"]["/a"]["own"].name = "mine"
    assert jar.header_for(HOME) == b"mine=1; wide=3"
    with pytest.raises(TypeError, match="clear"):
        del jar._cookies[".shop.example"]


def test_the_listing_can_be_saved_and_put_back(jar):
    other = CookieJar()
    other.jar._cookies = pickle.loads(pickle.dumps(jar._cookies))
    assert other.header_for(HOME) == b"own=1; wide=2"


def test_a_cookie_is_ok_only_for_its_own_site(jar):
    other = CookieJar()
    for cookie in jar.jar:
        other.set_cookie_if_ok(cookie, Request("http://api.shop.example/"))
    assert [cookie.name for cookie in other] == ["wide"]


def test_a_policy_is_refused():
    with pytest.raises(TypeError, match="dont_merge_cookies"):
        CookieJar(policy=http.cookiejar.DefaultCookiePolicy())
