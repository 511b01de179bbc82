"""What the default handler does beyond the treq handler."""

import socket
import struct

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import gatherResults
from twisted.internet.task import Clock
from twisted.internet.threads import deferToThread

from minicrawl import exceptions, signals
from minicrawl._async.reactor import get_reactor
from tests.support.wire import CLOSE, HELLO, OK, Downloads, RawServer


@ensureDeferred
async def test_headers_go_out_as_written():
    headers = {"x-api-KEY": "k", "host": "other.test", "Cookie": b"a=\xf6", "ACCEPT": ["a", "b"]}
    with RawServer() as server:
        async with Downloads() as downloads:
            await downloads.get(server.url("?q"), method="PUT", headers=headers, body=b"1")
    assert server.requests == [
        b"PUT /?q HTTP/1.1\r\nx-api-KEY: k\r\nhost: other.test\r\nCookie: a=\xf6\r\n"
        b"ACCEPT: a\r\nACCEPT: b\r\nContent-Length: 1\r\n\r\n1"
    ]


@pytest.mark.parametrize(
    ("reply", "headers"),
    [
        (HELLO + b"more", {}),
        (OK + b"Connection: close\r\nContent-Length: 0\r\n\r\n", {}),
        (OK + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", {}),
        (HELLO, {"Connection": "close"}),
    ],
)
@ensureDeferred
async def test_a_connection_in_doubt_is_not_kept(reply, headers):
    with RawServer(reply, HELLO) as server:
        async with Downloads() as downloads:
            await downloads.get(server.url(), headers=headers)
            assert (await downloads.get(server.url())).body == b"hello"
    assert len(server.peers) == 2


@ensureDeferred
async def test_bytes_on_an_idle_connection_end_it():
    sockets = []
    with RawServer([sockets.append, HELLO]) as server:
        async with Downloads() as downloads:
            await downloads.get(server.url())
            sockets[0].sendall(OK + b"Content-Length: 5\r\n\r\nwrong")
            await server.hung_up
            assert (await downloads.get(server.url())).body == b"hello"


@ensureDeferred
async def test_408_on_a_kept_connection_is_a_stale_connection():
    timed_out = b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n"
    with RawServer(HELLO, timed_out, HELLO, timed_out) as server:
        async with Downloads() as downloads:
            statuses = [(await downloads.get(server.url())).status for _ in range(3)]
    assert statuses == [200, 200, 408]


@ensureDeferred
async def test_a_reset_is_not_the_end_of_a_body():
    def reset_on_close(connection):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with RawServer([OK + b"\r\nhel", reset_on_close, CLOSE]) as server:
        async with Downloads() as downloads:
            with pytest.raises(exceptions.ResponseDataLossError):
                await downloads.get(server.url())


@ensureDeferred
async def test_a_reset_that_arrives_together_with_data_is_noticed():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with Downloads(DOWNLOAD_TIMEOUT=5) as downloads:
            download = downloads.get(f"http://127.0.0.1:{listener.getsockname()[1]}/")
            peer, _ = await deferToThread(listener.accept)
            with peer:
                await deferToThread(peer.recv, 1000)
                peer.sendall(OK + b"\r\nhel")
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with pytest.raises(exceptions.ResponseDataLossError):
                await download


@ensureDeferred
async def test_a_long_idle_connection_is_not_trusted():
    clock = Clock()
    with RawServer() as server:
        async with Downloads(clock=clock) as downloads:
            for pause in 119, 121, 0:
                await downloads.get(server.url())
                clock.advance(pause)
    assert len(server.peers) == 2


@ensureDeferred
async def test_open_connections_stay_under_the_cap():
    reactor, counts = get_reactor(), []
    before = set(reactor.getReaders())

    def count():
        counts.append(len({*reactor.getReaders(), *reactor.getWriters()} - before))

    with RawServer() as server:
        async with Downloads(DOWNLOAD_MAX_CONNECTIONS=4) as downloads:
            downloads.crawler.signals.connect(count, signals.headers_received)
            for batch in range(3):
                urls = [server.url(host=f"h{batch}-{n}.test") for n in range(20)]
                pending = [downloads.get(url) for url in urls]
                pending.pop().addErrback(lambda _: None).cancel()
                assert {each.body for each in await gatherResults(pending)} == {b"hello"}
    assert max(counts) == 4
    assert set(reactor.getReaders()) <= before


@ensureDeferred
async def test_many_waiting_requests_that_fail_at_once(names):
    names.answers["nowhere.test"] = []
    with RawServer(CLOSE) as server:
        async with Downloads(DOWNLOAD_MAX_CONNECTIONS=1) as downloads:
            pending = [downloads.get(url) for url in [server.url(), *["http://nowhere.test"] * 500]]
            kinds = await gatherResults([each.addErrback(lambda f: f.type) for each in pending])
    assert set(kinds[1:]) == {exceptions.CannotResolveHostError}


@pytest.mark.parametrize(
    ("settings", "lookups"),
    [({}, "abca"), ({"DNSCACHE_SIZE": 2}, "abcba"), ({"DNSCACHE_ENABLED": False}, "abacba")],
)
@ensureDeferred
async def test_the_dns_cache(names, settings, lookups):
    clock = Clock()
    with RawServer([OK + b"\r\n", CLOSE]) as server:
        async with Downloads(clock=clock, **settings) as downloads:
            for host in "abacb":
                await downloads.get(server.url(host=host))
            clock.advance(301)
            await downloads.get(server.url(host="a"))
    assert "".join(names.asked) == lookups


@ensureDeferred
async def test_one_lookup_serves_all_and_times_out(names):
    clock = Clock()
    names.answers["silent.test"] = None
    async with Downloads(clock=clock, DNS_TIMEOUT=3) as downloads:
        pending = [downloads.get("http://silent.test/"), downloads.get("https://silent.test/")]
        clock.advance(3)
        for download in pending:
            with pytest.raises(exceptions.CannotResolveHostError, match="DNS_TIMEOUT"):
                await download
    assert names.asked == ["silent.test"]


@ensureDeferred
async def test_a_redirect_with_a_bad_chunk_is_kept_but_not_its_connection():
    reply = b"HTTP/1.1 302 Found\r\nLocation: /next\r\nTransfer-Encoding: chunked\r\n\r\nMoved\r\n"
    with RawServer(reply) as server:
        async with Downloads() as downloads:
            response = await downloads.get(server.url())
            await server.hung_up
    assert (response.headers["Location"], response.flags) == (b"/next", ["dataloss"])
