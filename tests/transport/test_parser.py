"""The values for untidy replies are those that Chromium gives for the same bytes."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from minicrawl._transport.parser import MAX_HEAD_SIZE, MAX_HEADER_LINES, ReplyParser
from minicrawl.exceptions import DownloadCancelledError, DownloadFailedError

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
CHUNKS = b"5\r\nhello\r\n0\r\n\r\n"


def parse(*pieces, expect_body=True):
    parser = ReplyParser(expect_body)
    parser.body = b"".join(parser.feed(piece) for piece in pieces)
    parser.kept = parser.done and parser.reusable
    if not parser.done:
        parser.feed_eof()
    return parser


def outcome(*pieces):
    try:
        reply = parse(*pieces)
    except (DownloadFailedError, DownloadCancelledError) as error:
        return type(error)
    headers = reply.headers if reply.status else None
    return reply.status, reply.protocol, headers, reply.body, reply.done, reply.kept


def split(data, cuts):
    cuts = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in pairwise(cuts)]


STATUS_LINES = {
    b"HTTP/1.1 200": 200,
    b"http/1.1 201 ok": 201,
    b"HTTP/1.1   404  Not Found": 404,
    b"HTTP/1.1 404x": 404,
    b"HTTP/1.1": 200,
    b"HTTP/1.1 abc": 200,
    b"HTTP 404": 404,
    b"HTTP/2 201": 201,
    b"HTTP/1.1 999 \xe9": 999,
    b"\r\n\r\nHTTP/1.1 200 OK": 200,
    b"\xef\xbb\xbfHTTP/1.1 200 OK": 200,
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.1 202 OK": 202,
}
HEADER_LINES = {
    b"x-ODD:a\t": [(b"x-ODD", b"a")],
    b"X : a": [(b"X", b"a")],
    b"X:": [(b"X", b"")],
    b"X: a\r\n\t b\r\n c": [(b"X", b"a b c")],
    b"X: a\rY: b\nX: \xff": [(b"X", b"a"), (b"Y", b"b"), (b"X", b"\xff")],
    b"stray words\r\n X: a": [],
    b" X: a": [],
    b": a\r\nCache Control: none\r\nX: a": [(b"X", b"a")],
}
# Each reply, its body, and whether its connection may be used again.
FRAMINGS = [
    (OK + HELLO, b"hello", True),
    (b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", b"hello", True),
    (OK + b"Content-Length: 5\r\n" + HELLO, b"hello", True),
    (OK + b"Content-Length: 5, 5\r\n\r\nhello", b"hello", True),
    (OK + b"Content-Length: 3\r\n\r\nhello", b"hel", False),
    (OK + b"Content-Length: +3\r\n\r\nhello", b"hello", False),
    (OK + b"Content-Length: -3\r\n\r\nhello", b"hello", False),
    (OK + b"Content-Length: " + b"9" * 30 + b"\r\n\r\nhello", b"hello", False),
    (OK + b"\r\nhello", b"hello", False),
    (OK + b"Connection: keep-alive, Close\r\n" + HELLO, b"hello", False),
    (b"HTTP/1.0 200 OK\r\n" + HELLO, b"hello", False),
    (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + HELLO, b"hello", True),
    (b"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + CHUNKS, CHUNKS, False),
    (CHUNKED + CHUNKS, b"hello", True),
    (CHUNKED + b"2;a=b\r\nhe\r\n003 \r\nllo\r\n0\r\nX: trailer\r\n\r\n", b"hello", True),
    (CHUNKED + b"5\nhello\n0\n\n", b"hello", True),
    (CHUNKED + b"5\r\nhello\r\n0\r\n", b"hello", False),
    (CHUNKED + CHUNKS + b"x", b"hello", False),
    (OK + b"Content-Length: 2\r\nTransfer-Encoding: Chunked\r\n\r\n" + CHUNKS, b"hello", False),
    (OK + b"Transfer-Encoding: identity\r\n" + HELLO, b"hello", False),
    (b"HTTP/1.1 204 None\r\n\r\n", b"", True),
    (b"HTTP/1.1 204 None\r\nContent-Length: 5\r\n\r\n", b"", False),
    (b"HTTP/1.1 205 Reset\r\n\r\n", b"", False),
    (b"HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", b"", True),
    (b"HTTP/1.1 302 Found\r\nLocation: /a\r\n", b"", False),
]
NOT_HTTP = [
    b"SSH-2.0-OpenSSH\r\n",
    b"\r\n\r\n\r\n" + OK + HELLO,
    OK + b"X: a\0b\r\n" + HELLO,
    OK + b"Content-Length: 3\r\n" + HELLO,
    CHUNKED + b"0x5\r\nhello\r\n",
    CHUNKED + b"-5\r\nhello\r\n",
    CHUNKED + b"5\r\nhello0\r\n\r\n",
]
CUT_SHORT = [b"", b"HTT", OK, OK + b"X: a", OK + HELLO[:-1], CHUNKED, CHUNKED + b"5\r\nhello\r\n"]
SAMPLES = [
    *(line + b"\r\n" + HELLO for line in STATUS_LINES),
    *(OK + lines + b"\r\n" + HELLO for lines in HEADER_LINES),
    *(reply for reply, _, _ in FRAMINGS),
    *NOT_HTTP,
    *CUT_SHORT,
]


@pytest.mark.parametrize(("line", "status"), STATUS_LINES.items())
def test_status_lines(line, status):
    reply = parse(line + b"\r\n" + HELLO)
    assert (reply.status, reply.body) == (status, b"hello")
    assert reply.headers == [(b"Content-Length", b"5")]


@pytest.mark.parametrize(("lines", "headers"), HEADER_LINES.items())
def test_header_lines(lines, headers):
    assert parse(OK + lines + b"\r\n" + HELLO).headers == [*headers, (b"Content-Length", b"5")]


@pytest.mark.parametrize(("data", "body", "kept"), FRAMINGS)
def test_framing(data, body, kept):
    reply = parse(data)
    assert (reply.done, reply.body, reply.kept) == (True, body, kept)


@pytest.mark.parametrize("head", [CHUNKED, OK + b"Content-Length: 5\r\n\r\n", OK + b"\r\n"])
def test_a_reply_to_head_has_no_body(head):
    assert parse(head, expect_body=False).kept


@pytest.mark.parametrize("data", NOT_HTTP)
def test_what_browsers_refuse_is_refused(data):
    assert outcome(data) is DownloadFailedError


@pytest.mark.parametrize("data", CUT_SHORT)
def test_a_cut_reply_is_not_done(data):
    assert not parse(data).done


@pytest.mark.parametrize(
    ("start", "again", "limit"),
    [
        (OK + b"X: ", b"a" * 9999, f"{MAX_HEAD_SIZE} bytes"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 400, f"{MAX_HEAD_SIZE} bytes"),
        (CHUNKED + b"0\r\n", b"X: trailer\r\n" * 999, f"{MAX_HEAD_SIZE} bytes"),
        (CHUNKED + b"5;", b"a" * 9999, "16384 bytes"),
        (OK + b"X: a\r\n" * (MAX_HEADER_LINES + 1), b"\r\n", f"{MAX_HEADER_LINES} lines"),
    ],
    ids=["header", "interim", "trailers", "chunk-line", "count"],
)
def test_endless_framing_meets_a_named_limit(start, again, limit):
    with pytest.raises(DownloadCancelledError, match=limit):
        parse(start, *[again] * 60)


def test_headers_as_large_as_browsers_take():
    assert parse(OK + b"X: " + b"a" * 260_000 + b"\r\n" + HELLO).body == b"hello"


@pytest.mark.parametrize("data", SAMPLES)
def test_every_single_split_gives_the_same_result(data):
    whole = outcome(data)
    assert outcome(*split(data, range(len(data)))) == whole
    for cut in range(len(data)):
        assert outcome(data[:cut], data[cut:]) == whole


FRAGMENTS = st.binary(max_size=4) | st.sampled_from(
    [b"\r\n", b"\n", b"\r", b" ", b":", b"0", b"HTTP", b"Content-Length: ", CHUNKED, CHUNKS]
)


@st.composite
def damaged_replies(draw):
    data = draw(st.sampled_from(SAMPLES))
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(FRAGMENTS) + data[at + draw(st.integers(0, 3)) :]
    return data


@hypothesis_settings(max_examples=400)
@given(damaged_replies(), st.lists(st.integers(0, 200)))
def test_any_split_gives_the_same_result(data, cuts):
    assert outcome(*split(data, cuts)) == outcome(data)


@hypothesis_settings(max_examples=300)
@given(st.binary() | damaged_replies() | st.lists(FRAGMENTS).map(lambda each: OK + b"".join(each)))
def test_any_bytes_give_a_reply_or_one_of_our_errors(data):
    result = outcome(data)
    if isinstance(result, tuple):
        _, _, headers, body, _, _ = result
        assert len(body) <= len(data)
        assert not set(b"".join(name + value for name, value in headers or [])) & set(b"\r\n\0")
