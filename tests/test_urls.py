import random

import ada_url
import pytest
from w3lib.url import canonicalize_url, safe_url_string

from minicrawl import Spider
from minicrawl.urls import LinkResolver, canonical_url, host_of, join_url, safe_url, split_url
from minicrawl.utils.url import (
    add_http_if_no_scheme,
    guess_scheme,
    strip_url,
    url_has_any_extension,
    url_is_from_any_domain,
    url_is_from_spider,
)

SAMPLES = 10_000
HOSTS = ["a.test", "a_b.test", "ab--1.test", "127.0.0.1", "1.2.3", "010.0.0.1", "a.0x1", "A.test"]
HOSTS += ["xn--e28h.test", "xn--a.test", "a.test.", "-.x", "[::1]", "u:p@a.test", "a.test:80"]
HOSTS += ["a.test:080", "a.test:8080", "a.test:70000", "a" * 70 + ".test"]
PIECES = [*"abZ09////..??==&&##", *"~,+:@!$*();'%|\\ \t\n_-é", "..", "%2e", "%2F", "%41", "//"]
PIECES += ["http:", "http://", "https://b.test", "file:"]


def tail(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(7)))


def url(rng):
    host = rng.choice(HOSTS if rng.random() < 0.4 else HOSTS[:1])
    return f"{rng.choice(['http', 'https'])}://{host}{rng.choice(['/', '/d/', '/p?a='])}{tail(rng)}"


def outcome(function, *args):
    try:
        return function(*args)
    except ValueError:
        return ValueError


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (safe_url, safe_url_string),
        (canonical_url, canonicalize_url),
        (host_of, lambda each: split_url(each).hostname or ""),
    ],
)
def test_short_cuts_agree_with_the_libraries(ours, reference):
    rng = random.Random(1)
    for _ in range(SAMPLES):
        each = url(rng)
        assert outcome(ours, each) == outcome(reference, each), each


def test_cached_resolving_agrees_with_the_url_standard():
    def reference(base, link):
        return safe_url_string(ada_url.join_url(base, link))

    rng = random.Random(2)
    for _ in range(SAMPLES):
        base, link = url(rng), tail(rng)
        if ada_url.check_url(base):
            resolve = LinkResolver(base, is_local=True).resolve
            assert outcome(resolve, link) == outcome(reference, base, link), (base, link)


@pytest.mark.parametrize(
    ("link", "encoding", "expected"),
    [
        ("a//b", "utf-8", "http://a.test/d/a//b"),
        ("\\x\\y", "utf-8", "http://a.test/x/y"),
        (" \n../a\tb ", "utf-8", "http://a.test/ab"),
        ("//😀.test", "utf-8", "http://xn--e28h.test/"),
        ("é?é#é", "cp1252", "http://a.test/d/%C3%A9?%E9#%C3%A9"),
        ("?я", "cp1252", "http://a.test/d/p?%26%231103%3B"),
        ("?é", "utf-16", "http://a.test/d/p?%C3%A9"),
        ("?日本", "iso2022_jp", "http://a.test/d/p?%1B$BF|K\\%1B(B"),
    ],
)
def test_joining(link, encoding, expected):
    assert join_url("http://a.test/d/p", link, encoding) == expected


def test_domains():
    assert url_is_from_any_domain("http://www.A.test:81/", ["a.TEST"])
    assert url_is_from_any_domain("http://a.test:81/", ["a.test:81"])
    assert not url_is_from_any_domain("http://a.test:82/", ["a.test:81"])
    assert not url_is_from_any_domain("http://bada.test/", ["a.test"])
    assert not url_is_from_any_domain("http://a.test@b.test/", ["a.test"])
    assert url_is_from_spider("http://b.test/", Spider("a.test", allowed_domains=["b.test"]))


def test_helpers():
    assert strip_url("http://u:p@a.test:80/x?y#z") == "http://a.test/x?y"
    assert strip_url("https://a.test:80/x?y", origin_only=True) == "https://a.test:80/"
    assert add_http_if_no_scheme("a.test:80") == add_http_if_no_scheme("//a.test:80")
    assert guess_scheme("a.test/x") == "http://a.test/x"
    assert guess_scheme("/a/b.html") == "file:///a/b.html"
    assert url_has_any_extension("http://a.test/b.TAR.gz;s=1?x", [".tar.gz"])
    assert not url_has_any_extension("http://a.zip/?x.zip", [".zip"])
