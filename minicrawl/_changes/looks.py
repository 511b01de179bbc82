"""What stays of a list when its entries are taken out, which an apology in its place lacks."""

from __future__ import annotations

import re
import zlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minicrawl.http import Response

MAX_BYTES_READ = 200_000

_PARTS = [
    re.compile(pattern, re.I | re.S)
    for pattern in (
        rb"\A\s*(<[^\s>]{0,50}|[^\[]{0,500})",  # the first tag, or JSON up to its first list
        rb"<title\b[^<]{0,500}",
        rb"<h1\b(.{0,500}?</h1)?",
    )
]


def look_of(response: Response) -> int:
    """Digits are left out, since they may count the entries."""
    found = (part.search(response.body, 0, MAX_BYTES_READ) for part in _PARTS)
    text = b"".join(match[0] for match in found if match).translate(None, b"0123456789")
    return zlib.crc32(response.url.encode() + text)
