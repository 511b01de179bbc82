"""Joins the roots of a page. libxml2 starts another for whatever follows ``</html>``."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from lxml import etree

_JOINED = "minicrawl-joined"


def join_roots(root: Any) -> None:
    """Move what the later roots hold to the end of the first one's body, as a browser does."""
    later = [each for each in root.itersiblings("html") if len(each) or (each.text or "").strip()]
    if not later:
        return
    if root.find("head") is None:
        titles = (each.find("head/title") for each in later)
        if (title := next((each for each in titles if each is not None), None)) is not None:
            root.insert(0, title.getparent())
    body = root.find("body")
    if body is None:
        body = etree.SubElement(root, "body")
    # What libxml2 has put after the body must stay ahead of what is added.
    with suppress(ValueError):
        etree.SubElement(body, _JOINED).text = body.tail
        body.tail = None
    body.extend(list(body.itersiblings()))
    for other in later:
        for other_body in other.findall("body"):
            _dissolve(other_body, body)
        _dissolve(other, root)
        body.append(other)
    # Unlike setting .text, this moves control characters too.
    etree.strip_tags(root, _JOINED)


def _dissolve(element: Any, heir: Any) -> None:
    for name, value in element.items():
        with suppress(ValueError):  # lxml reads some names and values that it will not write.
            heir.set(name, heir.get(name, value))
    element.tag = _JOINED
