"""The HTTP messages inside records: from a crawl's objects to bytes, and back."""

from __future__ import annotations

import re
from collections.abc import Mapping
from hashlib import sha256
from http.client import responses as reasons
from typing import NamedTuple

from minicrawl._archive import redaction, warc
from minicrawl._transport.parser import Pairs, ReplyParser
from minicrawl._transport.routes import locate
from minicrawl._transport.wire import encode_request
from minicrawl.core.events import RETRY_COUNTERS
from minicrawl.exceptions import DownloadError
from minicrawl.http import Request, Response
from minicrawl.http.spelling import url_to_send

WEB = ("http://", "https://")
LOCAL = ("data:", "file:", "about:")
CONDITIONS = (b"if-none-match", b"if-modified-since")
# Fields of our own, in a request's record.
VISITOR = "minicrawl-visitor"
RETRY = "minicrawl-retry"

# The body is stored without its chunks, so the header that announces them gets another name.
_CHUNKED = b"Transfer-Encoding"
_WAS_CHUNKED = b"X-Archive-Orig-Transfer-Encoding"
_CAUSES_OF_TRUNCATION = {"download_stopped": "length", "dataloss": "disconnect"}
_END_OF_HEAD = re.compile(rb"\n\r?\n")


class Exchange(NamedTuple):
    """Plain values, which a thread can read while middlewares go on changing the objects."""

    url: str
    method: str
    request_headers: Pairs
    request_body: bytes
    status: int
    protocol: str
    headers: Pairs
    body: bytes
    time: float
    request_fields: Mapping[str, str]  # further ones for its record
    fields: Mapping[str, str]  # and for the response's

    @classmethod
    def of(cls, request: Request, response: Response, time: float) -> Exchange:
        fields = {}
        if response.ip_address is not None:
            fields["WARC-IP-Address"] = str(response.ip_address)
        if response.protocol == "h2":
            fields["WARC-Protocol"] = "h2"
        for flag in _CAUSES_OF_TRUNCATION.keys() & response.flags:
            fields["WARC-Truncated"] = _CAUSES_OF_TRUNCATION[flag]
        request_fields = {}
        if visitor := visitor_of(request):
            request_fields[VISITOR.title()] = visitor
        if any(map(request.meta.get, RETRY_COUNTERS)):
            request_fields[RETRY.title()] = "true"
        return cls(
            url=url_to_send(request).partition("#")[0],
            method=request.method,
            request_headers=request.headers.to_pairs(),
            request_body=request.body,
            status=response.status,
            protocol="HTTP/1.0" if response.protocol == "HTTP/1.0" else "HTTP/1.1",
            headers=response.headers.to_pairs(),
            body=response.body,
            time=time,
            request_fields=request_fields,
            fields=fields,
        )

    def redacted(self) -> Exchange:
        content_type = value_of(self.request_headers, b"content-type")
        body = self.request_body and redaction.redacted_body(self.request_body, content_type)
        return self._replace(
            url=redaction.redacted_url(self.url),
            request_headers=redaction.redacted_request_headers(self.request_headers),
            request_body=body,
            headers=redaction.redacted_response_headers(self.headers),
        )

    def encode(self, compress: bool) -> bytes:
        """A request and a response record; or for FTP and S3, one of the resource."""
        common = {"WARC-Date": warc.as_date(self.time), "WARC-Target-URI": self.url}
        answer = {
            "WARC-Type": "resource",
            "WARC-Record-ID": warc.new_id(),
            **common,
            **self.fields,
            "WARC-Payload-Digest": warc.digest_of(self.body),
        }
        if not self.url.startswith(WEB):
            content_type = value_of(self.headers, b"content-type").decode("latin-1")
            answer["Content-Type"] = content_type or "application/octet-stream"
            return warc.encode(answer, self.body, compress=compress)
        question = {
            "WARC-Type": "request",
            "WARC-Record-ID": warc.new_id(),
            **common,
            **self.request_fields,
            "Content-Type": "application/http; msgtype=request",
        }
        answer["WARC-Type"] = "response"
        answer["WARC-Concurrent-To"] = question["WARC-Record-ID"]
        answer["Content-Type"] = "application/http; msgtype=response"
        request = warc.encode(question, self._request(), compress=compress)
        return request + warc.encode(answer, self._head(), self.body, compress=compress)

    def _request(self) -> bytes:
        route, path = locate(self.url)
        return encode_request(self.method, route, path, self.request_headers, self.request_body)[0]

    def _head(self) -> bytes:
        lines = [f"{self.protocol} {self.status} {reasons.get(self.status, '')}".encode()]
        for name, value in self.headers:
            line = b"%b: %b" % (_WAS_CHUNKED if name.title() == _CHUNKED else name, value)
            lines.append(line.replace(b"\r", b" ").replace(b"\n", b" "))
        return b"\r\n".join([*lines, b"", b""])


class Question(NamedTuple):
    method: str
    headers: Pairs
    body: bytes
    visitor: str = ""


class Answer(NamedTuple):
    status: int
    protocol: str | None
    headers: Pairs
    body: bytes
    flag: str | None = None  # if the body is not whole


def visitor_of(request: Request) -> str:
    """Stands for the cookies that an archive leaves out: a digest of those the spider chose."""
    meta = request.meta
    header = request.headers.get(b"Cookie") if meta.get("dont_merge_cookies") else None
    chosen = (meta.get("cookiejar"), request.cookies or None, header)
    if chosen == (None, None, None):
        return ""
    return sha256(ascii(chosen).encode()).hexdigest()[:12]


def value_of(headers: Pairs, lower_name: bytes) -> bytes:
    return next((value for name, value in headers if name.lower() == lower_name), b"")


def read_question(record: warc.Record) -> Question:
    head, body = _split(record.block)
    first, *lines = head.splitlines() or [b""]
    parts = (line.partition(b":") for line in lines)
    headers = [(name.strip(), value.strip()) for name, colon, value in parts if colon]
    if _is_chunked(headers):
        body = _without_chunks(body)[0]
    method = first.partition(b" ")[0].decode("latin-1") or "GET"
    return Question(method, headers, body, record.fields.get(VISITOR, ""))


def read_head(block: bytes) -> tuple[ReplyParser, bytes]:
    """The parsed head, and what follows it. Raises DownloadError for what is not HTTP."""
    parser = ReplyParser(expect_body=False)
    while not parser.status:  # Interim replies may come first.
        if not block:
            raise DownloadError("The archive's record holds no HTTP response.")
        head, block = _split(block)
        parser.feed(head + b"\n\r\n")
    return parser, block


def read_answer(record: warc.Record, method: str) -> Answer:
    cause = record.truncation
    flag = cause and ("dataloss" if cause == "disconnect" else "download_stopped")
    if record.kind == "resource":
        content_type = record.fields.get("content-type", "").encode()
        is_known = content_type not in (b"", b"application/octet-stream")
        return Answer(200, None, [(b"Content-Type", content_type)] * is_known, record.block, flag)
    head, body = read_head(record.block)
    has_body = method != "HEAD" and head.status not in (204, 205, 304) and record.kind != "revisit"
    stated = value_of(head.headers, b"content-length")
    is_whole = True
    if has_body and _is_chunked(head.headers):
        body, is_whole = _without_chunks(body)
    elif has_body and stated.isdigit() and not value_of(head.headers, _WAS_CHUNKED.lower()):
        is_whole = len(body) >= float(stated)
    headers = [(_CHUNKED if name == _WAS_CHUNKED else name, value) for name, value in head.headers]
    protocol = "h2" if record.fields.get("warc-protocol") == "h2" else head.protocol
    return Answer(head.status, protocol, headers, body, flag or (None if is_whole else "dataloss"))


def _split(message: bytes) -> tuple[bytes, bytes]:
    end = _END_OF_HEAD.search(message)
    return (message[: end.start()], message[end.end() :]) if end else (message.rstrip(), b"")


def _is_chunked(headers: Pairs) -> bool:
    return b"chunked" in value_of(headers, b"transfer-encoding").lower()


def _without_chunks(body: bytes) -> tuple[bytes, bool]:
    """The content, and whether it is whole. Some crawlers keep the header and not the chunks."""
    if not re.match(rb"[0-9a-fA-F]+[ \t]*(?:;[^\n]*)?\r?\n", body):
        return body, True
    parser = ReplyParser()
    parser.feed(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    try:
        content = parser.feed(body)
    except DownloadError:
        return body, True
    parser.feed_eof()
    return content, parser.done
