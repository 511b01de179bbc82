"""What lxml and frostwork are given of a response."""

from __future__ import annotations

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import Any

import parsel

from minicrawl._html.whole import whole_html


def is_plain_utf8(response: Any) -> bool:
    """Whether the bytes are the text, so that this need not be encoded again."""
    has_mark = response.body.startswith((BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE))
    return response.encoding == "utf-8" and not has_mark and "\ufffd" not in response.text


def in_utf8(source: str | bytes) -> bytes:
    """As parsel hands it to lxml, but for NUL."""
    return source.strip().encode() if isinstance(source, str) else source.strip()


def parse(source: str | bytes, url: str) -> Any:
    if isinstance(source, str):
        selector = parsel.Selector(text=source, type="html", base_url=url)
    else:
        selector = parsel.Selector(body=source, type="html", base_url=url)
    return whole_html(selector.root, lambda: in_utf8(source).replace(b"\0", b""))
