"""Choosing the class of a response."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from minicrawl._components.loading import load_object
from minicrawl.http import Headers, HtmlResponse, JsonResponse, Response, TextResponse, XmlResponse

if TYPE_CHECKING:
    from mimetypes import MimeTypes

__all__ = ["ResponseTypes", "responsetypes"]

_SNIFFED_BYTES = 5000
_has_binary_byte = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]").search
# How a browser tells a page that comes without a type, by the MIME Sniffing standard. It shows
# XHTML as a page too.
_START = rb"(?i)(?:\xef\xbb\xbf)?\s*"
_PAGE = _START + rb"(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|html)[\s>]"
_FRAGMENT = _START + (
    rb"<(?:!--|(?:head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[\s>])"
)
_NO_TYPE = (b"", b"unknown/unknown", b"application/unknown", b"*/*")
_FILENAME = re.compile(r"""filename\*?\s*=\s*["']?([^";]*)""", re.I)


class ResponseTypes:
    """Judges by the headers, then by the name, then by the first bytes."""

    CLASSES: dict[str, Any] = {
        **dict.fromkeys(
            ["text/html", "application/xhtml+xml", "application/vnd.wap.xhtml+xml"], HtmlResponse
        ),
        **dict.fromkeys(["text/xml", "application/xml"], XmlResponse),
        **{f"application/{feed}+xml": XmlResponse for feed in ("atom", "rdf", "rss")},
        **{f"application/{n}": JsonResponse for n in ("json", "x-json", "json-amazonui-streaming")},
        **dict.fromkeys(
            ["text/*", "application/javascript", "application/x-javascript"], TextResponse
        ),
    }

    def __init__(self) -> None:
        self.classes: dict[str, type[Response]] = {
            mimetype: load_object(cls) for mimetype, cls in self.CLASSES.items()
        }

    @cached_property
    def mimetypes(self) -> MimeTypes:
        from mimetypes import MimeTypes

        return MimeTypes()

    def from_mimetype(self, mimetype: str | None) -> type[Response]:
        if mimetype is None:
            return Response
        classes = self.classes
        return classes.get(mimetype) or classes.get(f"{mimetype.partition('/')[0]}/*", Response)

    def from_content_type(
        self, content_type: str | bytes, content_encoding: bytes | None = None
    ) -> type[Response]:
        if content_encoding:
            return Response
        return self.from_mimetype(_text(content_type).partition(";")[0].strip().lower())

    def from_content_disposition(self, content_disposition: str | bytes) -> type[Response]:
        match = _FILENAME.search(_text(content_disposition))
        return self.from_filename(match[1].strip("' ")) if match else Response

    def from_headers(self, headers: Any) -> type[Response]:
        if not isinstance(headers, Headers):
            headers = Headers(headers)
        cls = Response
        if content_type := headers.get(b"Content-Type"):
            cls = self.from_content_type(content_type, headers.get(b"Content-Encoding"))
        if cls is Response and (disposition := headers.get(b"Content-Disposition")):
            cls = self.from_content_disposition(disposition)
        return cls

    def from_filename(self, filename: str) -> type[Response]:
        mimetype, compression = self.mimetypes.guess_type(filename)
        return Response if compression else self.from_mimetype(mimetype)

    def from_body(self, body: bytes) -> type[Response]:
        start = body[:_SNIFFED_BYTES].lower()
        if re.match(_PAGE, start) or re.match(_FRAGMENT, start):
            return self.from_mimetype("text/html")
        if _has_binary_byte(start):
            return self.from_mimetype("application/octet-stream")
        if b"<html>" in start:
            return self.from_mimetype("text/html")
        if b"<?xml" in start:
            return self.from_mimetype("text/xml")
        return self.from_mimetype("text/html" if b"<!doctype html>" in start else "text")

    def from_args(
        self,
        headers: Any = None,
        url: str | None = None,
        filename: str | None = None,
        body: bytes | None = None,
    ) -> type[Response]:
        verdict = Response if headers is None else self.from_headers(headers)
        if verdict is not Response:
            return verdict
        for name in (url, filename):
            if name is not None and verdict is Response:
                verdict = self.from_filename(name)
        if body is None:
            return verdict
        if verdict is Response:
            return self.from_body(body)
        if headers is not None and _has_no_type(headers):
            # A browser pays no heed to the name. But XML may begin as a part of a page does.
            is_xml = issubclass(verdict, XmlResponse)
            if re.match(_PAGE, body) or (not is_xml and re.match(_FRAGMENT, body)):
                return self.from_mimetype("text/html")
        return verdict


def _has_no_type(headers: Any) -> bool:
    content_type = Headers(headers).get(b"Content-Type") or b""
    return content_type.partition(b";")[0].strip().lower() in _NO_TYPE


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value


responsetypes = ResponseTypes()
