"""Pages that a test makes up, and responses made of them."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from mimetypes import MimeTypes
from pathlib import Path
from typing import Any

from w3lib.encoding import http_content_type_encoding

from minicrawl.http import Headers, HtmlResponse, Request, Response, TextResponse
from minicrawl.responsetypes import responsetypes

_URL = "https://example.com/"
_TYPES = MimeTypes()  # Not the module's functions, whose answers depend on the machine.


@dataclass
class Page:
    """An answer of a fake site. It comes after ``delay`` seconds on the fake clock.

    The body is HTML as a str, a dict or list for JSON, the Path of a file, or bytes.
    """

    body: Any = ""
    status: int = 200
    headers: Any = None
    delay: float = 0

    def render(self) -> tuple[Headers, bytes]:
        headers, body, kind = Headers(self.headers), self.body, None
        if isinstance(body, os.PathLike):
            kind, packing = _TYPES.guess_type(os.fspath(body))
            body, kind = Path(body).read_bytes(), None if packing else kind
        elif isinstance(body, dict | list):
            body, kind = json.dumps(body).encode(), "application/json"
        elif isinstance(body, str):
            markup = "xml" if body.lstrip("\ufeff \t\r\n").startswith("<?xml") else "html"
            kind = (headers.pop("Content-Type", None) or [b""])[0].decode() or f"text/{markup}"
            charset = http_content_type_encoding(kind)
            body, kind = body.encode(charset or "utf-8"), kind + "; charset=utf-8" * (not charset)
        elif not isinstance(body, bytes):
            raise TypeError(f"A page is a str, bytes, a Path, a dict or a list, not {body!r}.")
        if kind:
            headers.setdefault("Content-Type", kind)
        return headers, body


def response_from_text(
    text: str | bytes, url: str = _URL, *, status: int = 200, headers: Any = None, **request: Any
) -> Response:
    """A response to ``Request(url, **request)``. It is HTML unless ``headers`` say otherwise."""
    return _respond(Page(text, status, headers), Request(url, **request))


def response_from_file(
    path: str | os.PathLike[str],
    url: str = _URL,
    *,
    status: int = 200,
    headers: Any = None,
    **request: Any,
) -> Response:
    """The same of a saved page, whose name gives its type. It is decoded as a download is."""
    return _respond(Page(Path(path), status, headers), Request(url, **request))


def _respond(page: Page, request: Request) -> Response:
    headers, body = page.render()
    cls = responsetypes.from_args(headers=headers, url=request.url, body=body)
    if cls is TextResponse and b"Content-Type" not in headers:
        cls = HtmlResponse  # Rules and forms would pass over any other kind.
    return cls(request.url, status=page.status, headers=headers, body=body, request=request)
