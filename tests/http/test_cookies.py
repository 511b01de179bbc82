import pytest
from hypothesis import given
from hypothesis import strategies as st
from twisted.internet.task import Clock

from minicrawl.http import Request, Response, cookies
from minicrawl.http.cookies import CookieJar
from tests.support.libraries import needs_ipv6_urls

HOME = "http://www.shop.example/a/b"


def jar_with(*lines, url=HOME, clock=None):
    jar = CookieJar(now=clock.seconds) if clock else CookieJar()
    jar.extract_cookies(Response(url, headers={"Set-Cookie": list(lines)}), Request(url))
    return jar


@pytest.mark.parametrize(
    ("source", "attributes", "target", "is_sent"),
    [
        (HOME, "", "http://www.shop.example/a", True),
        (HOME, "", "http://www.shop.example:81/a/c", True),
        (HOME, "", "http://www.shop.example/ab", False),
        (HOME, "", "http://www.shop.example/", False),
        (HOME, "", "http://deep.www.shop.example/a", False),
        (HOME, "Path=nonsense", HOME, True),
        (HOME, "DOMAIN = .Shop.example; path=/", "http://api.shop.example/", True),
        (HOME, "Domain=shop.example", "http://myshop.example/a", False),
        (HOME, "Domain=other.example", "http://other.example/a", False),
        (HOME, "Domain=example", HOME, False),
        (HOME, "Secure", HOME, False),
        (HOME, "Secure", "https://www.shop.example/a", True),
        ("http://a.co.uk/", "Domain=co.uk", "http://a.co.uk/", False),
        ("http://a.co.uk./", "Domain=co.uk.", "http://b.co.uk./", False),
        ("http://a.github.io/", "Domain=github.io", "http://b.github.io/", False),
        ("http://github.io/", "Domain=github.io", "http://github.io/", True),
        ("http://github.io/", "Domain=github.io", "http://b.github.io/", False),
        ("http://localhost/", "Domain=localhost", "http://localhost/", True),
        ("http://127.0.0.1/", "Domain=127.0.0.1", "http://127.0.0.1/", True),
        ("http://127.0.0.1/", "Domain=0.0.1", "http://127.0.0.1/", False),
        pytest.param(
            "http://[::1]/", "Domain=[::1]", "http://[::1]:8/", True, marks=needs_ipv6_urls
        ),
        (HOME, "Expires=Thu, 01-Jan-1970 00:00:00 GMT", HOME, False),
        (HOME, "Expires=Sunday, 06-Nov-94 08:49:37 GMT", HOME, False),
        (HOME, "Expires=Sun Nov  6 08:49:37 1994", HOME, False),
        (HOME, "Expires=Fri, 31 Dec 9999 23:59:59 GMT", HOME, True),
        (HOME, "Expires=soon", HOME, True),
        (HOME, "Expires=Thu, 01-Jan-69 00:00:01 GMT", HOME, True),
        (HOME, "Expires=Thu, 01/Jan/1999 00:00:00", HOME, False),
        (HOME, "Expires=1999 Jan 01 0:0:0", HOME, False),
        (HOME, "Expires=Mon, 01-Jan-0001 00:00:00 GMT", HOME, False),
        (HOME, "Expires=Thu, 31 Feb 1999 00:00:00 GMT", HOME, True),
        (HOME, "Max-Age=+0", HOME, False),
        (HOME, "Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT", HOME, True),
        (HOME, "Max-Age=-" + "9" * 400, HOME, False),
    ],
)
def test_scope(source, attributes, target, is_sent):
    jar = jar_with(f"k=v; {attributes}", url=source)
    assert jar.header_for(target) == (b"k=v" if is_sent else b"")


@pytest.mark.parametrize("pair", [b"city=K\xf6ln", b'q="a b,c"', b"a=b=c", b"empty=", b"nameless"])
def test_bytes_come_back_as_set(pair):
    assert jar_with(pair).header_for(HOME) == pair


def test_longer_paths_come_first_then_older_cookies():
    jar = jar_with("a=1; Path=/", "b=2; Path=/", "c=3; Path=/a", "a=4; Path=/")
    assert jar.header_for(HOME) == b"c=3; a=4; b=2"


def test_cookies_expire_and_can_be_deleted():
    clock = Clock()
    jar = jar_with("brief=1; Max-Age=10", "gone=1", "gone=; Max-Age=0", "kept=1", clock=clock)
    assert jar.header_for(HOME) == b"brief=1; kept=1"
    clock.advance(10)
    assert jar.header_for(HOME) == b"kept=1"


def test_a_jar_is_bounded(monkeypatch):
    jar = jar_with("big=" + "x" * 4096, *(f"c{n}=1" for n in range(200)))
    assert [cookie.name for cookie in jar] == [f"c{n}" for n in range(20, 200)]
    monkeypatch.setattr(cookies, "MAX_COOKIES", 180)
    jar.set_cookie(cookies.Cookie("new", "1", "other.example"))
    assert [cookie.name for cookie in jar] == ["new"]


@given(st.lists(st.sampled_from([b";", b"=", b"Expires=", b"Domain=", b"1 Jan "]) | st.binary()))
def test_no_line_breaks_the_jar_or_the_header(pieces):
    header = jar_with(b"".join(pieces)).header_for(HOME)
    assert not set(header) & set(b"\r\n\0")


@pytest.mark.parametrize(
    ("scheme", "line", "is_kept"),
    [
        ("https", "__Secure-a=1; Secure; Domain=a.example", True),
        ("https", "__Secure-a=1", False),
        ("http", "__Secure-a=1; Secure", False),
        ("https", "__Host-a=1; Secure; Path=/", True),
        ("https", "__Host-a=1; Secure", False),
        ("https", "__Host-a=1; Secure; Path=/x", False),
        ("https", "__HOST-a=1; Secure; Path=/; Domain=a.example", False),
        ("https", "=__Host-a=1; Secure; Path=/", False),
        ("https", "__Host-a; Secure; Path=/", False),
        ("https", "=session=1", False),
    ],
)
def test_name_prefixes(scheme, line, is_kept):
    assert len(jar_with(line, url=f"{scheme}://a.example/")) == is_kept


@pytest.mark.parametrize("our_time", [0, 1709629199, 2e9])
@pytest.mark.parametrize(("until", "lifetime"), [("09:30:00", 1800), ("09:00:00", 0)])
def test_a_cookie_lasts_as_long_as_it_does_by_its_replys_date(our_time, until, lifetime):
    clock = Clock()
    clock.advance(our_time)
    jar = CookieJar(now=clock.seconds)
    day = "Tue, 05 Mar 2024"
    headers = {"Date": f"{day} 09:00:00 GMT", "Set-Cookie": f"a=1; Expires={day} {until} GMT"}
    jar.extract_cookies(Response(HOME, headers=headers), Request(HOME))
    clock.advance(max(lifetime - 2, 0))
    assert jar.header_for(HOME) == (b"a=1" if lifetime else b"")
    clock.advance(4)
    assert jar.header_for(HOME) == b""


def test_longer_paths_go_first_and_then_older_cookies_of_whatever_domain():
    wide = "; Domain=shop.example"
    lines = ["root=1; Path=/", "a=1", f"b=1{wide}", "c=1", "a=2", "c=; Max-Age=0", f"d=1{wide}"]
    jar = jar_with(*lines, "c=2", clock=Clock())
    assert jar.header_for(HOME) == b"a=2; b=1; d=1; c=2; root=1"
