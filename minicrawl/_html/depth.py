"""Reads a page whose unclosed tags nest deeper than libxml2 will build, which is 2,048 levels.

Its parser has no such limit when it only reports tags. The page is written anew from those reports,
with the long chain of open elements laid side by side. What hangs on that chain, such as the row
of a list, keeps its shape.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from typing import Any

from lxml import etree
from lxml.html.defs import empty_tags

_NESTED_LEVELS = 512  # Chromium nests no deeper either.
_WHOLE_HEIGHT = 64
_RAW_TEXT = {"script", "style", "xmp", "iframe", "noembed", "noframes", "plaintext"}


@dataclass(slots=True)
class _Element:
    tag: str
    start_tag: str
    height: int = 0
    children: list[_Element | str] = field(default_factory=list)


class _Outline:
    """A parser's target."""

    def __init__(self) -> None:
        self._open = [_Element("", "")]

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
        element = _Element(tag, f"<{tag}{written}>")
        self._open[-1].children.append(element)
        self._open.append(element)

    def end(self, tag: str) -> None:
        height = self._open.pop().height + 1
        self._open[-1].height = max(self._open[-1].height, height)

    def data(self, text: str) -> None:
        parent = self._open[-1]
        parent.children.append(text if parent.tag in _RAW_TEXT else escape(text, quote=False))

    def comment(self, text: str) -> None:
        self._open[-1].children.append(f"<!--{text}-->")

    def close(self) -> _Element:
        return self._open[0]


def flattened(source: bytes) -> bytes:
    """The same page in UTF-8, less deep."""
    target: Any = _Outline()
    parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
    document: Any = etree.fromstring(source, parser)
    written: list[str] = []
    end_tags = [""]  # of the elements being written; empty for one that was ended early
    unwritten = [iter(document.children)]
    while unwritten:
        child = next(unwritten[-1], None)
        if child is None:
            unwritten.pop()
            written.append(end_tags.pop())
        elif isinstance(child, str):
            written.append(child)
        else:
            if len(unwritten) > _NESTED_LEVELS and child.height > _WHOLE_HEIGHT:
                written.append(end_tags[-1])
                end_tags[-1] = ""
            written.append(child.start_tag)
            end_tags.append("" if child.tag in empty_tags else f"</{child.tag}>")
            unwritten.append(iter(child.children))
    return "".join(written).encode()
