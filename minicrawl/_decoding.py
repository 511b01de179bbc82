"""Bytes to text, as well as the installed w3lib does it."""

from __future__ import annotations

import w3lib
from w3lib.encoding import html_to_unicode

_GUESSES_ENCODINGS = w3lib.version_info >= (2, 6)


def decode(body: bytes, content_type: str | None = None, url: str | None = None) -> tuple[str, str]:
    """The encoding and the text. ``url`` helps the guess, where no encoding is declared."""
    if _GUESSES_ENCODINGS:
        return html_to_unicode(content_type, body, url=url)
    return html_to_unicode(content_type, body, auto_detect_fun=_utf8_or_windows_1252)


def _utf8_or_windows_1252(body: bytes) -> str:
    """An older w3lib leaves the choice to its caller. This is the one that Scrapy 2.11 makes."""
    try:
        body.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
