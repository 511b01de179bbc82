"""Tells a page that has nothing to read until its scripts have run."""

from __future__ import annotations

import re

PLACEHOLDER = re.compile(r"\W*(?:(?:loading|please wait)\b.{0,40})?", re.IGNORECASE | re.DOTALL)

# Each part matches up to the end if it is not closed, so a damaged page takes no more time.
_UNSEEN = re.compile(
    r"<(script|style|noscript|title|template|svg)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<[^>]*>?",
    re.IGNORECASE | re.DOTALL,
)
_has_script = re.compile("<script", re.IGNORECASE).search
_MOST_LETTERS = 60


def is_empty_shell(html: str) -> bool:
    if not _has_script(html):
        return False
    text = ""
    position = 0
    for unseen in _UNSEEN.finditer(html):
        text += html[position : unseen.start()].strip()
        position = unseen.end()
        if len(text) > _MOST_LETTERS:
            return False
    return PLACEHOLDER.fullmatch(text + html[position:].strip()) is not None
