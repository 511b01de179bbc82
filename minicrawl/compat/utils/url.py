from __future__ import annotations

from urllib.parse import urldefrag

from w3lib.url import *
from w3lib.url import add_or_replace_parameter, parse_url, safe_download_url

from minicrawl.utils.url import *


def escape_ajax(url: str) -> str:
    """``#!key`` as the query that sites once answered with a rendered page."""
    page, fragment = urldefrag(url)
    if fragment.startswith("!"):
        return add_or_replace_parameter(page, "_escaped_fragment_", fragment[1:])
    return url
