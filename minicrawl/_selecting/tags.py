"""An element's name and attributes, from the HTML that a scan has given for it."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from lxml import etree

from minicrawl._selecting.queries import FRAME

_NAME = r"[a-z][a-z0-9-]{0,60}+"
_plain_tag = re.compile(rf'<({_NAME})((?:[ \n]++{_NAME}="(?:[^"&]++|&amp;)*+")*+) ?/?>').match
_plain_attributes = re.compile(rf'({_NAME})="([^"]*)"').findall
_any_tag = re.compile(r"""<(?:=\s*(?:"[^"]*"|'[^']*')|[^>])*+>""").match


class Tag(NamedTuple):
    name: Any
    attributes: dict[str, str]


def tag_of(element: Any) -> Tag:
    # Unlike `attrib`, this takes a name with a control character in it.
    return Tag(element.tag, dict(element.items()))


def first_tag_in(html: str) -> Tag | None:
    plain = _plain_tag(html)
    if plain is not None:
        pairs = _plain_attributes(plain[2].replace("&amp;", "&"))
        attributes = dict(pairs)
        if len(attributes) == len(pairs):
            return Tag(plain[1], attributes)
    written = _any_tag(html)
    root = None if written is None else etree.HTML(written[0])
    elements = () if root is None else root.iter("*")
    first = next((each for each in elements if each.tag not in FRAME), None)
    return None if first is None or html[1:5].lower() in FRAME else tag_of(first)
