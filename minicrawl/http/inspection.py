"""Showing requests and responses to a person."""

from __future__ import annotations

import html
import re
import tempfile
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from minicrawl.http import HtmlResponse, Request, Response, TextResponse
from minicrawl.urls import split_url

__all__ = ["open_in_browser", "referer_str", "request_httprepr", "response_status_message"]

_DOCTYPE = re.compile(r"\s*<!doctype[^>]*>|", re.I)


def request_httprepr(request: Request) -> bytes:
    """Roughly the bytes that the request is sent as."""
    parts = split_url(request.url)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    start = f"{request.method} {target} HTTP/1.1\r\nHost: {parts.hostname or ''}\r\n".encode()
    headers = b"".join(b"%b: %b\r\n" % pair for pair in request.headers.to_pairs())
    return b"%b%b\r\n%b" % (start, headers, request.body)


def referer_str(request: Request) -> str | None:
    referer = request.headers.get(b"Referer")
    return None if referer is None else str(referer, errors="replace")


def response_status_message(status: bytes | float | str) -> str:
    """A status with its phrase, as in "404 Not Found"."""
    # Twisted's phrases, since they end up in the names of stats that people watch.
    from twisted.web.http import RESPONSES

    return f"{int(status)} {RESPONSES.get(int(status), b'Unknown Status').decode()}"


def open_in_browser(response: Response, _openfunc: Callable[[str], Any] = webbrowser.open) -> Any:
    """Show the response as it was downloaded, with its links and images pointing at the site."""
    if not isinstance(response, TextResponse):
        raise TypeError(f"Only text can be shown in a browser, not a {type(response).__name__}")
    text, suffix = response.text, ".txt"
    if isinstance(response, HtmlResponse):
        base = f'<base href="{html.escape(response.base_url)}">'
        text, suffix = _DOCTYPE.sub(lambda match: match[0] + base, text, count=1), ".html"
    # The byte order mark overrides any charset that the page declares.
    with tempfile.NamedTemporaryFile("wb", suffix=suffix, delete=False) as file:
        file.write(text.encode("utf-8-sig"))
    return _openfunc(Path(file.name).as_uri())
