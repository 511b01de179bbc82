"""What HTTP/2 adds to the handlers' common suite, against servers that follow a script."""

import random
import threading
import time
from contextlib import asynccontextmanager

import pytest
from jh2 import events
from jh2.errors import ErrorCodes
from jh2.hyperframe import frame as frames
from jh2.settings import SettingCodes
from twisted.internet.defer import DeferredList
from twisted.internet.task import Clock

from minicrawl import exceptions, signals
from tests.support.http2 import H2, ScriptedServer, answer_all
from tests.support.wire import Downloads, fire

pytestmark = pytest.mark.usefixtures("trusted")

OK = (b":status", b"200")


@asynccontextmanager
async def talking_to(*scripts, limits=None, clock=None, **settings):
    with ScriptedServer(*scripts, settings=limits) as server:
        async with Downloads(H2, clock, DOWNLOAD_TIMEOUT=10, **settings) as downloads:
            yield server, lambda path="/", **options: downloads.get(server.url(path), **options)


async def outcomes(*pending):
    """Each one's body, or else the type of its error."""
    results = await DeferredList(pending, consumeErrors=True)
    return [result.body if worked else result.type for worked, result in results]


def paths(server):
    return [[asked[":path"] for asked in peer.begun.values()] for peer in server.connections]


async def test_requests_that_start_together_are_open_together_on_one_connection():
    def answer_backwards(peer):
        for asked in reversed([peer.take() for _ in range(20)]):
            peer.answer(asked)

    async with talking_to(answer_backwards) as (server, get):
        bodies = await outcomes(*(get(f"/{n}") for n in range(20)))
    assert bodies == [b"/%d" % n for n in range(20)]
    assert len(server.peers) == 1


async def test_requests_wait_behind_the_limit_on_streams_and_can_leave_the_queue():
    limits = {SettingCodes.MAX_CONCURRENT_STREAMS: 2}  # The server hangs up on a third.
    async with talking_to(limits=limits) as (server, get):
        await get("/first")
        pending = [get(f"/{n}") for n in range(9)]
        pending[8].cancel()
        results = await outcomes(*pending)
    assert results == [*(b"/%d" % n for n in range(8)), exceptions.DownloadCancelledError]
    assert paths(server) == [["/first", *(f"/{n}" for n in range(8))]]


@pytest.mark.parametrize("window", [700, 2**20])
async def test_uploads_keep_to_the_windows(window):
    bodies = [random.Random(seed).randbytes(70_000) for seed in range(3)]
    async with talking_to(limits={SettingCodes.INITIAL_WINDOW_SIZE: window}) as (server, get):
        assert await outcomes(*(get(method="PUT", body=body) for body in bodies)) == [b"/"] * 3
    assert [asked.body for asked in server.received] == bodies
    assert len(server.peers) == 1


async def test_a_window_that_the_settings_open_later():
    def open_late(peer):
        while not peer.begun:
            peer.read()
        peer.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 100})
        peer.flush()
        answer_all(peer)

    async with talking_to(open_late, limits={SettingCodes.INITIAL_WINDOW_SIZE: 0}) as (server, get):
        await get(method="POST", body=b"x" * 1000)
    assert server.received[0].body == b"x" * 1000


async def test_an_early_reply_ends_the_upload():
    def refuse_the_body(peer):
        while not peer.begun:
            peer.read()
        peer.send_head(peer.begun[1], 413)
        peer.end(peer.begun[1])
        answer_all(peer)

    limits = {SettingCodes.INITIAL_WINDOW_SIZE: 0}
    async with talking_to(refuse_the_body, limits=limits) as (server, get):
        assert (await get(method="POST", body=b"large")).status == 413
        await get()
    assert [peer.resets for peer in server.connections] == [{1}]


async def test_headers_that_belong_to_http11_stay_behind():
    headers = {
        "Host": "other.test",
        "Connection": "close",
        "Keep-Alive": "5",
        "Proxy-Connection": "keep-alive",
        "Upgrade": "h2c",
        "Transfer-Encoding": "chunked",
        "TE": ["gzip", "gzip, Trailers"],
        "x-api-KEY": " k ",
        "Cookie": b"a=\xf6; " * 20_000 + b"b=1",
    }
    async with talking_to(limits={SettingCodes.HEADER_TABLE_SIZE: 0}) as (server, get):
        for _ in range(2):
            await get("/?q", method="POST", body=b"1", headers=headers)
    expected = [
        (b":method", b"POST"),
        (b":authority", b"other.test"),
        (b":scheme", b"https"),
        (b":path", b"/?q"),
        (b"te", b"trailers"),
        (b"x-api-key", b"k"),
        (b"cookie", headers["Cookie"]),
        (b"content-length", b"1"),
    ]
    assert [asked.fields for asked in server.received] == [expected] * 2


async def test_interim_replies_trailers_padding_and_unknown_frames_are_skipped():
    def be_talkative(peer):
        asked = peer.take()
        peer.h2.ping(b"12345678")
        peer.send_head(asked, 103, [(b"link", b"</early>")])
        peer.send_head(asked, 200, [(b"set-cookie", b"a=1"), (b"set-cookie", b"b=2")])
        peer.socket.sendall(b"\0\0\1\xf0\0\0\0\0\0x")
        while events.PingAckReceived not in peer.events:
            peer.read()
        peer.h2.send_data(asked.id, b"hello", pad_length=9)
        peer.h2.send_headers(asked.id, [(b"x-late", b"1")], end_stream=True)
        peer.flush()

    async with talking_to(be_talkative) as (_, get):
        response = await get()
    assert (response.status, response.body, response.protocol) == (200, b"hello", "h2")
    assert response.headers.to_pairs() == [(b"Set-Cookie", b"a=1"), (b"Set-Cookie", b"b=2")]


@pytest.mark.parametrize(
    ("fields", "result"),
    [
        ([OK, (b"content-length", b"9")], exceptions.ResponseDataLossError),
        ([OK, (b"content-length", b"2")], b"hello"),
        ([OK, (b"content-length", b"five"), (b"Connection", b"close"), (b"a b", b"")], b"hello"),
        ([(b":status", b"304"), (b"content-length", b"9")], b""),
        (
            [OK, (b"content-length", b"5"), (b"content-length", b"6")],
            exceptions.DownloadFailedError,
        ),
        ([OK, (b"x", b"a\r\nb: c")], exceptions.DownloadFailedError),
        ([(b":status", b"fine")], exceptions.DownloadFailedError),
        ([(b":status", b"100")], exceptions.DownloadFailedError),
        ([(b"x", b"no status")], exceptions.DownloadFailedError),
        ([OK, *[(b"x", b"")] * 5001], exceptions.DownloadCancelledError),
    ],
)
async def test_a_wrong_reply_costs_no_other_stream(fields, result):
    def answer_one_wrongly(peer):
        wrong, right = peer.take(), peer.take()
        peer.send_fields(wrong, fields)
        peer.send_frame(frames.DataFrame(wrong.id, b"hello", flags=["END_STREAM"]))
        peer.answer(right)

    async with talking_to(answer_one_wrongly) as (_, get):
        assert await outcomes(get(), get("/right", method="POST")) == [result, b"/right"]


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda peer, asked: None, exceptions.DownloadFailedError),
        (
            lambda peer, asked: peer.send_frame(frames.DataFrame(asked.id, b"x" * 20_000)),
            exceptions.DownloadFailedError,
        ),
        (
            lambda peer, asked: peer.send_frame(
                frames.HeadersFrame(asked.id, b"\x40", flags=["END_HEADERS"])
            ),
            exceptions.DownloadFailedError,
        ),
        (
            lambda peer, asked: peer.send_fields(asked, [OK, *[(b"x", b"y" * 3000)] * 200]),
            exceptions.DownloadCancelledError,
        ),
    ],
    ids=["hang-up", "long frame", "cut headers", "huge headers"],
)
async def test_a_page_that_breaks_each_connection_fails_alone(spoil, error):
    def break_at_the_bad_page(peer):
        while (asked := peer.take())[":path"] != "/bad":
            peer.answer(asked)
        spoil(peer, asked)

    async with talking_to(break_at_the_bad_page) as (server, get):
        await get()
        assert await outcomes(get("/bad"), get("/a"), get("/b")) == [error, b"/a", b"/b"]
    assert [asked[":path"] for asked in server.received].count("/bad") <= 3


async def test_larger_frames_by_setting():
    def send_one_large_frame(peer):
        peer.send_head(asked := peer.take())
        peer.h2.send_data(asked.id, b"x" * 50_000, end_stream=True)
        peer.flush()

    async with talking_to(send_one_large_frame, HTTP2_MAX_FRAME_SIZE=50_000) as (_, get):
        assert len((await get()).body) == 50_000


async def test_a_goaway_moves_only_the_later_streams():
    def leave_after_two(peer):
        asked = [peer.take() for _ in range(4)]
        peer.go_away(2**31 - 1)
        peer.go_away(asked[1].id)
        peer.answer(asked[1])
        peer.answer(asked[0])

    async with talking_to(leave_after_two, answer_all) as (server, get):
        bodies = await outcomes(*(get(f"/{n}", method="POST", body=b"once") for n in range(4)))
    assert bodies == [b"/0", b"/1", b"/2", b"/3"]
    assert paths(server) == [["/0", "/1", "/2", "/3"], ["/2", "/3"]]
    assert all(asked.body == b"once" for asked in server.received)


@pytest.mark.parametrize("says_goodbye", [True, False])
async def test_a_post_that_may_have_been_processed_is_not_sent_again(says_goodbye):
    def leave_without_answering(peer):
        last = [peer.take() for _ in range(2)][-1]
        if says_goodbye:
            peer.go_away(last.id, ErrorCodes.INTERNAL_ERROR)

    async with talking_to(leave_without_answering, answer_all) as (server, get):
        results = await outcomes(get("/get"), get("/post", method="POST"))
    assert results == [b"/get", exceptions.DownloadFailedError]
    assert paths(server) == [["/get", "/post"], ["/get"]]


async def test_refused_streams_are_sent_again_for_as_long_as_others_get_through():
    def take_only_the_first(peer):
        first = peer.take()
        for _ in range(12 - int(first[":path"][1:])):
            peer.reset(peer.take(), ErrorCodes.REFUSED_STREAM)
        peer.answer(first)

    async with talking_to(take_only_the_first) as (_, get):
        bodies = await outcomes(*(get(f"/{n}", method="POST") for n in range(13)))
    assert bodies == [b"/%d" % n for n in range(13)]


@pytest.mark.parametrize(
    ("refuse", "cause"),
    [
        (lambda peer: peer.reset(peer.take(), ErrorCodes.REFUSED_STREAM), "REFUSED_STREAM"),
        (lambda peer: peer.go_away(0, ErrorCodes.ENHANCE_YOUR_CALM), "GOAWAY.*YOUR_CALM"),
    ],
)
async def test_a_server_that_takes_nothing_is_given_up(refuse, cause):
    async with talking_to(refuse) as (server, get):
        with pytest.raises(exceptions.DownloadFailedError, match=cause):
            await get()
    assert len(server.peers) == 10


async def test_a_reset_stream_is_a_failure_or_a_cut_body():
    def reset_both(peer):
        peer.reset(peer.take(), 99)
        peer.send_head(asked := peer.take())
        peer.send_body(asked, b"hel")
        peer.reset(asked, ErrorCodes.INTERNAL_ERROR)

    async with talking_to(reset_both) as (_, get):
        with pytest.raises(exceptions.DownloadFailedError, match=r"No reply.*error 99"):
            await get()
        response = await get(meta={"download_fail_on_dataloss": False})
    assert (response.body, response.flags) == (b"hel", ["dataloss"])


async def test_a_stopped_stream_leaves_the_connection_to_the_others():
    def stop(request):
        if request.url.endswith("/stop"):
            raise exceptions.StopDownload(fail=False)

    with ScriptedServer() as server:
        async with Downloads(H2) as downloads:
            downloads.crawler.signals.connect(stop, signals.headers_received)
            pending = [downloads.get(server.url(path)) for path in ("/stop", "/a")]
            assert await outcomes(*pending) == [b"", b"/a"]
            assert (await downloads.get(server.url("/b"))).body == b"/b"
    assert len(server.peers) == 1


async def test_an_idle_connection_that_the_server_has_left_is_not_used():
    def answer_and_leave(peer):
        peer.answer(asked := peer.take())
        peer.go_away(asked.id)

    async with talking_to(answer_and_leave) as (server, get):
        await get()
        await server.hung_up
        assert (await get("/next", method="POST")).body == b"/next"


async def test_a_long_idle_connection_is_not_trusted():
    clock = Clock()
    async with talking_to(clock=clock) as (server, get):
        for pause in 119, 121, 0:
            await get()
            clock.advance(pause)
    assert paths(server) == [["/", "/"], ["/"]]


async def test_a_connection_that_fell_silent_gets_no_more_requests():
    def fall_silent(peer):
        peer.answer(peer.take())
        peer.take()
        fire(server.asked)
        peer.wait_for_hang_up()

    clock = Clock()
    async with talking_to(fall_silent, answer_all, clock=clock) as (server, get):
        await get()
        swallowed = get()
        await server.asked
        time.sleep(0.15)  # Real time counts for nothing on a fake clock.
        clock.advance(10)
        results = await outcomes(swallowed, get("/next"))
    assert results == [exceptions.DownloadTimeoutError, b"/next"]


async def test_those_who_wait_for_a_dial_outlive_the_one_that_began_it():
    with ScriptedServer() as server:
        async with Downloads(H2) as downloads:
            pending = [downloads.get(server.url(f"/{n}")) for n in range(4)]
            pending[2].cancel()
            pending[0].cancel()
            cancelled = exceptions.DownloadCancelledError
            assert await outcomes(*pending) == [cancelled, b"/1", cancelled, b"/3"]


async def test_at_the_cap_a_busy_host_takes_its_turn_behind_one_that_waits():
    def answer_when_released(peer):
        held = peer.take()
        fire(server.asked)
        released.wait(10)
        peer.answer(held)
        answer_all(peer)

    released = threading.Event()
    with ScriptedServer(answer_when_released, answer_all) as server:
        async with Downloads(H2, DOWNLOAD_MAX_CONNECTIONS=1) as downloads:
            held = downloads.get(server.url("/held"))
            await server.asked
            other = downloads.get(server.url("/other", host="other.site.test"))
            later = downloads.get(server.url("/later"))
            released.set()
            assert await outcomes(held, other, later) == [b"/held", b"/other", b"/later"]
    assert paths(server) == [["/held"], ["/other"], ["/later"]]
