"""The cells of a list, and which of them are addresses."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, NamedTuple
from unicodedata import normalize

from ada_url import check_url

_INVISIBLE = "\0\x1a\u200b\u200e\u200f\u2060\ufeff"
_WRAPPERS = ("<>", '""', "''", "“”")
_BULLET_OR_COMMENT = re.compile(r"\A(?:[-*•]|\d+[.)]) +|(?<=\S) +#(?: .*)?\Z")
_HOST = r"(?:[\w%-]+\.)*[\w%-]+\.?|\[[0-9a-f:.]+\]"
# A space may stand in a path, but not beside another, nor before a second address.
_REST = r"(?::\d{1,5})?(?:[/?#](?![^ ]* .*://|.*  )[^\x00-\x1f\ufffd]*)?"
_with_scheme = re.compile(rf"(?:https?|ftp)://(?:[^/?#\s]*@)?(?:{_HOST}){_REST}", re.I).fullmatch
_without_scheme = re.compile(rf"((?:[\w-]+\.)+([^\W\d_][\w-]+)){_REST}").fullmatch
_on_loopback = re.compile(rf"(?:localhost|127(?:\.\d+){{3}}|\[::1\]){_REST}").fullmatch


class Line(NamedTuple):
    """A row that is not empty. Its cells are tidied."""

    number: int
    cells: list[str]


class Linked(str):
    """The text of a spreadsheet's cell that leads somewhere."""

    target: str


def tidied(cell: str) -> str:
    """Without the spaces and unseen marks that copying leaves, and with accents as one letter."""
    if cell.isascii():
        return cell.strip().strip("\0\x1a")
    return normalize("NFC", cell.strip().strip(_INVISIBLE).strip().replace("\xa0", " "))


def address_in(cell: str) -> str | None:
    """The URL that a cell holds or leads to. A bare domain gets a scheme."""
    text = _unwrapped(cell)
    if _with_scheme(text):
        return text if check_url(text) else None
    if isinstance(cell, Linked):
        return address_in(cell.target)
    if _on_loopback(text):
        url = f"http://{text}"
    elif (found := _without_scheme(text)) and (_has_www(text) or _is_top_level(found[2])):
        url = f"https://{text}"
    else:
        return None
    return url if check_url(url) else None


def is_surely_address(cell: str) -> bool:
    """Not a bare domain, which ``notes.md`` and ``Ann.Lee`` look like too."""
    text = _unwrapped(cell.target if isinstance(cell, Linked) else cell)
    return bool(address_in(cell)) and ("://" in text or "://" in cell or _has_www(text))


def _unwrapped(text: str) -> str:
    if " " in text:
        text = _BULLET_OR_COMMENT.sub("", text)
    return text[1:-1].strip() if text[:1] + text[-1:] in _WRAPPERS else text


def _has_www(text: str) -> bool:
    return text[:4].lower() == "www."


def _is_top_level(name: str) -> bool:
    return bool(_suffixes().is_public(name.lower()))


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False)
