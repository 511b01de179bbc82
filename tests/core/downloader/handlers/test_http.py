"""What every HTTP handler does: the default one, treq's, and the one for HTTP/2."""

import gzip
import random
from ipaddress import ip_address

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.task import Clock
from twisted.web.iweb import UNKNOWN_LENGTH

from minicrawl import Request, exceptions, signals
from minicrawl._async.reactor import get_reactor
from minicrawl.http import HtmlResponse
from tests.support.http2 import H2
from tests.support.libraries import needs_ipv6_urls
from tests.support.proxies import dead_port
from tests.support.wire import CLOSE, DEFAULT, HELLO, OK, TREQ, Downloads, RawServer

CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def endless_chunks(connection):
    while True:
        connection.sendall(b"1000\r\n" + b"x" * 4096 + b"\r\n")


@ensureDeferred
async def test_a_page(handler, site):
    site["/"] = "<p>hello</p>"
    request = Request(site.url())
    async with Downloads(handler) as downloads:
        response = await downloads.handlers.download_request(request)
    assert type(response) is HtmlResponse
    assert (response.url, response.status, response.body) == (site.url(), 200, b"<p>hello</p>")
    assert response.headers["Content-Length"] == b"12"
    assert (response.protocol, response.ip_address) == ("HTTP/1.1", ip_address("127.0.0.1"))
    assert (response.flags, response.certificate) == ([], None)
    assert request.meta["download_latency"] > 0


@ensureDeferred
async def test_nothing_is_inflated_followed_or_remembered(handler, serve):
    packed = gzip.compress(b"hello")
    head = b"HTTP/1.1 302 Found\r\nLocation: /b\r\nSet-Cookie: a=1\r\nContent-Encoding: gzip\r\n"
    with serve(head + b"Content-Length: %d\r\n\r\n" % len(packed) + packed) as server:
        async with Downloads(handler) as downloads:
            await downloads.get(server.url())
            response = await downloads.get(server.url("/a[1]|^{}?q=%2f#part"))
    assert (response.status, response.body) == (302, packed)
    assert response.headers["Content-Encoding"] == b"gzip"
    target = response.url.removeprefix(server.url("")).removesuffix("#part")
    assert server.requests[1].decode() == (
        f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n\r\n"
    )
    assert len(server.peers) == 1


@pytest.mark.parametrize("body", [b"", b"a=1", b"x" * 8_000_000], ids=len)
@ensureDeferred
async def test_post(handler, serve, body):
    with serve() as server:
        async with Downloads(handler) as downloads:
            for _ in range(2):
                wrong = {"Content-Length": "1"}
                await downloads.get(server.url(), method="POST", body=body, headers=wrong)
    for request in server.requests:
        assert request.count(b"Content-Length") == 1
        assert f"Content-Length: {len(body)}\r\n".encode() in request
        assert request.endswith(b"\r\n\r\n" + body)


@ensureDeferred
async def test_head(handler, serve):
    with serve(HELLO.removesuffix(b"hello")) as server:
        async with Downloads(handler) as downloads:
            response = await downloads.get(server.url(), method="HEAD")
    assert (response.body, response.headers["Content-Length"]) == (b"", b"5")


@pytest.mark.parametrize(
    "arguments",
    [
        {"headers": {"X": "a\r\nInjected: 1"}},
        {"headers": {"X": "a\nb"}},
        {"headers": {"X": "a\0"}},
        {"headers": {"X\r\nInjected": "1"}},
        {"headers": {":authority": "a"}},
        {"method": "GET / HTTP/1.1\r\nInjected:"},
    ],
)
@ensureDeferred
async def test_no_new_line_reaches_the_wire(handler, serve, arguments):
    with serve() as server:
        async with Downloads(handler) as downloads:
            with pytest.raises(ValueError, match=r"line break|not a valid|not an HTTP method"):
                await downloads.get(server.url(), **arguments)
    assert not server.peers


@pytest.mark.parametrize(
    ("host", "on_the_wire"),
    [
        ("a_b.test", "a_b.test"),
        ("ab--1.test", "ab--1.test"),
        ("-a.test.", "-a.test."),
        ("Bücher.test", "xn--bcher-kva.test"),
        ("😀.test", "xn--e28h.test"),
        ("user:secret@a.test", "a.test"),
    ],
)
@ensureDeferred
async def test_odd_hosts(handler, serve, names, host, on_the_wire):
    with serve() as server:
        async with Downloads(handler, DOWNLOAD_VERIFY_CERTIFICATES=False) as downloads:
            await downloads.get(server.url(host=host))
    assert names.asked == [on_the_wire]
    assert f"\r\nHost: {on_the_wire}:{server.port}\r\n".encode() in server.requests[0]


@needs_ipv6_urls
@ensureDeferred
async def test_ipv6(handler, serve):
    try:
        server = serve(address="::1")
    except OSError:
        pytest.skip("no IPv6 on loopback")
    with server:
        async with Downloads(handler) as downloads:
            response = await downloads.get(server.url(host="[::1]"))
    assert response.ip_address == ip_address("::1")
    assert b"Host: [::1]:" in server.requests[0]


@ensureDeferred
async def test_failures_to_connect(handler, serve, names):
    names.answers["nowhere.test"] = []
    with dead_port() as port, serve(CLOSE) as server:
        async with Downloads(handler) as downloads:
            with pytest.raises(exceptions.CannotResolveHostError, match=r"nowhere\.test"):
                await downloads.get(server.url(host="nowhere.test"))
            with pytest.raises(exceptions.DownloadConnectionRefusedError, match=str(port)):
                await downloads.get(server.url().replace(str(server.port), str(port)))
            with pytest.raises(exceptions.DownloadFailedError, match="No reply"):
                await downloads.get(server.url())
    assert len(server.requests) == 1


@ensureDeferred
async def test_the_next_address_is_tried(handler, serve, names):
    names.answers["two.test"] = ["127.0.0.2", "127.0.0.1"]
    with serve() as server:
        async with Downloads(handler) as downloads:
            response = await downloads.get(server.url(host="two.test"))
    assert response.ip_address == ip_address("127.0.0.1")


@ensureDeferred
async def test_bind_address(handler, serve):
    with serve() as server:
        async with Downloads(handler, DOWNLOAD_BIND_ADDRESS="127.0.0.2") as downloads:
            await downloads.get(server.url())
            await downloads.get(server.url(), meta={"bindaddress": ("127.0.0.3", 0)})
    assert server.peers == ["127.0.0.2", "127.0.0.3"]


@ensureDeferred
async def test_only_idempotent_requests_are_resent_on_a_stale_connection(handler, serve):
    with serve(HELLO, CLOSE, HELLO, CLOSE) as server:
        async with Downloads(handler) as downloads:
            await downloads.get(server.url())
            assert (await downloads.get(server.url())).body == b"hello"
            with pytest.raises(exceptions.DownloadFailedError):
                await downloads.get(server.url(), method="POST")
    assert [request[:4] for request in server.requests] == [b"GET "] * 3 + [b"POST"]


@pytest.mark.parametrize("reply", [HELLO[:-2], CHUNKED + b"3\r\nhel\r\n"])
@ensureDeferred
async def test_a_cut_body(handler, serve, reply):
    with serve([reply, CLOSE]) as server:
        async with Downloads(handler) as downloads:
            with pytest.raises(exceptions.ResponseDataLossError, match="FAIL_ON_DATALOSS"):
                await downloads.get(server.url())
            by_meta = await downloads.get(server.url(), meta={"download_fail_on_dataloss": False})
        async with Downloads(handler, DOWNLOAD_FAIL_ON_DATALOSS=False) as downloads:
            by_setting = await downloads.get(server.url())
    for response in by_meta, by_setting:
        assert (response.body, response.flags) == (b"hel", ["dataloss"])


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 9\r\n\r\nhel", b"Transfer-Encoding: chunked\r\n\r\n"]
)
@ensureDeferred
async def test_a_redirect_needs_no_whole_body(handler, serve, rest):
    with serve([b"HTTP/1.1 302 Found\r\nLocation: /next\r\n" + rest, CLOSE]) as server:
        async with Downloads(handler) as downloads:
            response = await downloads.get(server.url())
    assert (response.headers["Location"], response.flags) == (b"/next", ["dataloss"])


@pytest.mark.parametrize("reply", [OK + b"Content-Length: 9999\r\n\r\n", [CHUNKED, endless_chunks]])
@ensureDeferred
async def test_the_size_limit_ends_the_connection(handler, serve, reply):
    with serve(reply) as server:
        async with Downloads(handler, DOWNLOAD_MAXSIZE=5000) as downloads:
            with pytest.raises(exceptions.DownloadCancelledError, match=r"5000.*DOWNLOAD_MAXSIZE"):
                await downloads.get(server.url())
            await server.hung_up


@ensureDeferred
async def test_sizes_in_meta(handler, serve, caplog):
    with serve() as server:
        async with Downloads(handler, DOWNLOAD_MAXSIZE=1) as downloads:
            await downloads.get(server.url(), meta={"download_maxsize": 0})
            await downloads.get(server.url(), meta={"download_maxsize": 5, "download_warnsize": 4})
    assert caplog.text.count("DOWNLOAD_WARNSIZE") == 1


@ensureDeferred
async def test_the_timeout_covers_a_reply_that_keeps_coming(handler, serve):
    clock = Clock()
    with serve([CHUNKED, endless_chunks]) as server:
        async with Downloads(handler, clock, DOWNLOAD_TIMEOUT=5) as downloads:

            def pass_time():
                get_reactor().callLater(0, clock.advance, 1)

            downloads.crawler.signals.connect(pass_time, signals.bytes_received)
            with pytest.raises(exceptions.DownloadTimeoutError, match="5 seconds"):
                await downloads.get(server.url())
            await server.hung_up


@ensureDeferred
async def test_each_request_has_its_own_timeout(handler, serve, names):
    clock = Clock()
    names.answers["silent.test"] = None
    with serve([]) as server:
        async with Downloads(handler, clock) as downloads:
            slow = downloads.get(server.url(), meta={"download_timeout": 9})
            quick = downloads.get(server.url(host="silent.test"), meta={"download_timeout": 2})
            await server.asked
            clock.advance(2)
            assert (quick.called, slow.called) == (True, False)
            clock.advance(7)
            for download in quick, slow:
                with pytest.raises(exceptions.DownloadTimeoutError):
                    await download
            await server.hung_up
    assert not clock.getDelayedCalls()


@ensureDeferred
async def test_cancelling_and_closing_end_downloads(handler, serve):
    with serve([]) as server:
        async with Downloads(handler) as downloads:
            connecting, waiting = downloads.get(server.url()), downloads.get(server.url())
            connecting.cancel()
            await server.asked
        for download in connecting, waiting:
            with pytest.raises(exceptions.DownloadCancelledError):
                await download


@ensureDeferred
async def test_signals(handler, serve):
    lengths, pieces = [], []

    def on_headers(headers, body_length, request, spider):
        lengths.append((headers.get("X"), body_length, request.url, spider.name))

    with serve(HELLO, [OK + b"X: a\r\n\r\n", b"wor", b"ld", CLOSE]) as server:
        async with Downloads(handler) as downloads:
            downloads.crawler.signals.connect(on_headers, signals.headers_received)
            downloads.crawler.signals.connect(
                lambda data: pieces.append(data), signals.bytes_received
            )
            await downloads.get(server.url())
            unmeasured = await downloads.get(server.url())
    assert unmeasured.flags == ([] if handler == H2 else ["partial"])  # HTTP/2 marks every end.
    url = server.url()
    assert lengths == [(None, 5, url, "test"), (b"a", UNKNOWN_LENGTH, url, "test")]
    assert b"".join(pieces) == b"helloworld"


@pytest.mark.parametrize("fail", [True, False])
@pytest.mark.parametrize(
    ("signal", "body"), [(signals.headers_received, b""), (signals.bytes_received, b"hel")]
)
@ensureDeferred
async def test_stop_download(handler, serve, signal, body, fail):
    def stop():
        raise exceptions.StopDownload(fail=fail)

    with serve(HELLO[:-2]) as server:
        async with Downloads(handler) as downloads:
            downloads.crawler.signals.connect(stop, signal)
            if fail:
                with pytest.raises(exceptions.StopDownload) as raised:
                    await downloads.get(server.url())
                response = raised.value.response
            else:
                response = await downloads.get(server.url())
            await server.hung_up
    assert (response.status, response.body, response.flags) == (200, body, ["download_stopped"])


def well_formed_reply(rng):
    status = rng.choice([200, 201, 204, 301, 304, 404, 500])
    lines = [b"HTTP/1.1 %d Reason" % status]
    for _ in range(rng.randrange(6)):
        value = bytes(rng.choices([*range(32, 127), *range(161, 256)], k=rng.randrange(30)))
        lines.append(rng.choice([b"X-A", b"x-a", b"ETag", b"Set-Cookie"]) + b": " + value)
    pieces = [rng.randbytes(rng.randrange(1, 3000)) for _ in range(rng.randrange(4))]
    body, framing = b"".join(pieces), rng.choice(["length", "chunks", "close"])
    if status in (204, 304):
        body = b""
    elif framing == "length":
        lines.append(b"Content-Length: %d" % len(body))
    elif framing == "chunks":
        lines.append(b"Transfer-Encoding: chunked")
        body = b"".join(b"%x\r\n%b\r\n" % (len(each), each) for each in [*pieces, b""])
    interim = rng.choice([b"", b"HTTP/1.1 100 Continue\r\n\r\n"])
    data = interim + b"\r\n".join([*lines, b"", body])
    cut = rng.randrange(len(data))
    return [data[:cut], data[cut:], *([CLOSE] if framing == "close" else [])]


@ensureDeferred
async def test_the_handlers_agree_on_well_formed_replies():
    def gist(response):
        headers = [response.headers.getlist(name) for name in ("X-A", "ETag", "Set-Cookie")]
        return type(response), response.status, headers, response.body, response.flags

    with RawServer() as server:
        async with Downloads(DEFAULT) as ours, Downloads(TREQ) as theirs:
            for seed in range(150):
                server.replies = [well_formed_reply(random.Random(seed))]
                assert gist(await ours.get(server.url())) == gist(await theirs.get(server.url()))
