import pytest

from minicrawl._transport.routes import locate
from minicrawl._transport.wire import encode_request
from minicrawl.exceptions import InvalidRequestError


def encode(url, method="GET", headers=(), body=b""):
    return encode_request(method, *locate(url), list(headers), body)[0]


@pytest.mark.parametrize(
    ("url", "target", "host"),
    [
        ("http://A.test", b"/", b"a.test"),
        ("https://a.test:443?q#f", b"/?q", b"a.test"),
        ("https://a.test:80/a?", b"/a?", b"a.test:80"),
        ("http://[::1]:80/[a]|^{b}/../%2f%zz", b"/[a]|^{b}/../%2f%zz", b"[::1]"),
        ("http://faß.test/a b\r\nX: é", b"/a%20b%0D%0AX:%20%C3%A9", b"xn--fa-hia.test"),
    ],
)
def test_the_target_and_the_host(url, target, host):
    assert encode(url) == b"GET %b HTTP/1.1\r\nHost: %b\r\n\r\n" % (target, host)


@pytest.mark.parametrize(
    "host", ["", "a..test", "a b", "a%0d%0ab", "a:99999", "a:x", "[::1", "a" * 64, "a." * 200]
)
def test_hosts_that_cannot_be(host):
    with pytest.raises(InvalidRequestError, match="host"):
        locate(f"http://{host}/")


def test_a_body_is_chunked_if_the_headers_say_so():
    chunked = (b"Transfer-Encoding", b"chunked")
    data = encode("http://a.test/", "POST", [chunked], b"hello")
    assert data.endswith(b"chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n")
    with pytest.raises(InvalidRequestError, match="Transfer-Encoding"):
        encode("http://a.test/", "POST", [chunked, (b"Content-Length", b"5")], b"hello")
