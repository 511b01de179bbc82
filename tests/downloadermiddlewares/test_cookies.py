import http.cookiejar
import pickle

import pytest

from minicrawl.downloadermiddlewares.cookies import CookiesMiddleware
from minicrawl.http import Request, Response
from tests.support.components import build

URL = "https://shop.example/"


@pytest.fixture
def cookies():
    return build(CookiesMiddleware)[0]


def receive(cookies, line, **meta):
    cookies.process_response(Request(URL, meta=meta), Response(URL, headers={"Set-Cookie": line}))


def sent(cookies, request):
    cookies.process_request(request)
    return request.headers.get("Cookie")


def test_jars_are_separate(cookies):
    receive(cookies, "who=ann", cookiejar=1)
    receive(cookies, "who=none")
    assert sent(cookies, Request(URL, meta={"cookiejar": 1})) == b"who=ann"
    assert sent(cookies, Request(URL, meta={"cookiejar": 2})) is None
    assert sent(cookies, Request(URL)) == b"who=none"
    assert sent(cookies, Request(URL, meta={"dont_merge_cookies": True})) is None


def test_a_request_sent_again_gets_the_newest_cookies(cookies):
    receive(cookies, "n=1")
    assert sent(cookies, request := Request(URL)) == b"n=1"
    receive(cookies, "n=2")
    assert sent(cookies, request.copy()) == b"n=2"


def test_a_header_set_by_hand_goes_out_as_written(cookies):
    receive(cookies, "n=1")
    assert sent(cookies, Request(URL, headers={"Cookie": "b=2;a=1"})) == b"b=2;a=1"
    both = Request(URL, headers={"Cookie": "a=1"}, cookies={"z": 9})
    assert sent(cookies, both) == sent(cookies, both) == b"a=1; z=9"


def test_given_cookies_join_the_jar_within_their_scope(cookies, caplog):
    given = [
        {"name": "a", "value": 1},
        {"name": "b", "value": b"\xff", "path": "/deep"},
        {"name": "foreign", "value": "1", "domain": "other.example"},
        {"name": "broken", "value": "1\r\nX: y"},
    ]
    assert sent(cookies, Request(URL, cookies=given)) == b"a=1"
    assert sent(cookies, Request("https://www.shop.example/deep")) == b"b=\xff; a=1"
    assert sent(cookies, Request("http://shop.example/")) is None
    assert "'foreign'" in caplog.text
    assert "'broken'" in caplog.text


def test_the_last_change_to_each_cookie_rebuilds_the_jars(cookies):
    saved, echoes = {}, []
    cookies.share_state(cookies.crawler)
    cookies.crawler.shared.replicas.append(lambda topic, key, change: saved.update({key: change}))
    for line in ("a=1", b"a=\xf6", "b=1", "b=; Max-Age=0"):
        receive(cookies, line)
    receive(cookies, "a=other", cookiejar=("user", 1))
    twin = build(CookiesMiddleware)[0]
    receive(twin, "b=1")
    twin.share_state(twin.crawler)
    twin.crawler.shared.replicas.append(lambda *fact: echoes.append(fact))
    for change in saved.values():
        twin.hear(change)
    assert (len(saved), echoes) == (3, [])
    assert sent(twin, Request(URL)) == b"a=\xf6"
    assert sent(twin, Request(URL, meta={"cookiejar": ("user", 1)})) == b"a=other"


def test_debug_logs_both_ways(caplog):
    caplog.set_level("DEBUG")
    cookies = build(CookiesMiddleware, {"COOKIES_DEBUG": True})[0]
    receive(cookies, "n=1")
    sent(cookies, Request(URL))
    assert caplog.text.count("n=1") == 2


def test_a_given_cookie_may_be_longer_than_one_that_a_site_sets(cookies):
    assert sent(cookies, Request(URL, cookies={"token": "x" * 5000})) == b"token=" + b"x" * 5000


def test_pickled_jars_serve_another_crawl(cookies):
    receive(cookies, "who=ann")
    later = build(CookiesMiddleware)[0]
    later.jars = pickle.loads(pickle.dumps(cookies.jars))
    receive(later, "who=bob", cookiejar=2)
    assert sent(later, Request(URL)) == b"who=ann"
    assert [cookie.value for cookie in later.jars[2].jar] == ["bob"]


def test_a_jar_takes_the_cookies_of_the_standard_library(cookies, tmp_path):
    rows = [".shop.example TRUE / FALSE  wide 1", "shop.example FALSE / FALSE  narrow 2"]
    text = "\n".join(["# Netscape HTTP Cookie File", *(row.replace(" ", "\t") for row in rows)])
    (tmp_path / "cookies.txt").write_text(text)
    (saved := http.cookiejar.MozillaCookieJar()).load(tmp_path / "cookies.txt", ignore_discard=True)
    for cookie in saved:
        cookies.jars[None].set_cookie(cookie)
    assert sent(cookies, Request(URL)) == b"wide=1; narrow=2"
    assert sent(cookies, Request("https://www.shop.example/")) == b"wide=1"


def test_the_order_of_cookies_holds_in_whatever_order_they_are_heard():
    cookies, twin, resumed = (build(CookiesMiddleware)[0] for _ in range(3))
    for line in ("a=1", "b=1", "c=1", "a=2"):
        receive(cookies, line)
    for change in reversed(cookies.changes()):
        twin.hear(change)
    for change in cookies.changes():
        resumed.hear(change[:9])  # as earlier releases stored it
    assert sent(twin, Request(URL)) == sent(resumed, Request(URL)) == b"a=2; b=1; c=1"
