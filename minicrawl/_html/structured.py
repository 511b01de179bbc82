"""The data that a page states about itself: JSON-LD, microdata and OpenGraph."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable
from typing import Any

from lxml import etree

logger = logging.getLogger("minicrawl.selector")

_WRAPPER = re.compile(r"\A(?:[\s\ufeff]|<!--|//|/\*|\*/|<!\[CDATA\[)+")
_BETWEEN = re.compile(r"(?:[\s;,]|-->|//|/\*|\*/|\]\]>)*")
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[}\]])', re.S)
_OPENGRAPH = ("og:", "article:", "book:", "music:", "product:", "profile:", "video:")
_ADDRESSES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
_VALUES = {"data": "value", "meter": "value", "time": "datetime"}
_ENDS_A_WORD = {
    *("br", "p", "div", "li", "dt", "dd", "td", "th", "pre", "blockquote", "section"),
    *("h1", "h2", "h3", "h4", "h5", "h6"),
}
_MAX_NESTING = 32
_MAX_ITEMS = 100_000  # With itemref, a small page can describe items without number.


def structured_data(root: Any, url: str, resolve: Callable[[str], str]) -> dict[str, Any]:
    return {
        "json-ld": _json_ld(root, url),
        "microdata": _Microdata(root, url, resolve).items(),
        "opengraph": _opengraph(root),
    }


def _json_ld(root: Any, url: str) -> list[Any]:
    found: list[Any] = []
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda name: None)
    for script in root.iter("script"):
        if script.get("type", "").partition(";")[0].strip().lower() != "application/ld+json":
            continue
        text = _STRING_OR_LAST_COMMA.sub(r"\1", _WRAPPER.sub("", script.text or ""))
        position = 0
        try:
            while (position := _after_gap(text, position)) < len(text):
                value, position = decoder.raw_decode(text, position)
                values = value if isinstance(value, list) else [value]
                found += [each for each in values if isinstance(each, dict)]
        except (ValueError, RecursionError) as error:
            logger.warning("Skipped a broken block of JSON-LD in %s: %s", url, error)
    return found


def _after_gap(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position


def _opengraph(root: Any) -> dict[str, Any]:
    found: dict[str, list[Any]] = {}
    for meta in root.iter("meta"):
        names = f"{meta.get('property', '')} {meta.get('name', '')}".lower().split()
        for name in dict.fromkeys(names):
            if name.startswith(_OPENGRAPH) and meta.get("content") is not None:
                found.setdefault(name, []).append(meta.get("content").strip())
    return _single_or_many(found)


def _single_or_many(found: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def _text_of(top: Any) -> str:
    pieces = []
    for event, node in etree.iterwalk(top, ("start", "end", "comment", "pi")):
        if node.tag in _ENDS_A_WORD:
            pieces.append(" ")
        if event == "start" and node.tag not in ("script", "style"):
            pieces.append(node.text or "")
        elif event != "start" and node is not top:
            pieces.append(node.tail or "")
    return " ".join("".join(pieces).split())


class _Microdata:
    """Gives items in the shape of JSON-LD, so that the same code reads both."""

    def __init__(self, root: Any, url: str, resolve: Callable[[str], str]) -> None:
        self._root = root
        self._url = url
        self._resolve = resolve
        self._by_id = {each.get("id"): each for each in root.xpath("//*[@id]")[::-1]}
        self._items_left = _MAX_ITEMS
        self._is_cut = False

    def items(self) -> list[dict[str, Any]]:
        referred = " ".join(self._root.xpath("//@itemref")).split()
        parts = {self._by_id.get(name) for name in referred}
        # An item that calls itself a property, but is part of nothing, stands alone.
        items = [
            self._item(scope, ())
            for scope in self._root.xpath(
                "//*[@itemscope][not(@itemprop) or not(ancestor::*[@itemscope])]"
            )
            if scope.get("itemprop") is None or parts.isdisjoint([scope, *scope.iterancestors()])
        ]
        if self._is_cut:
            logger.warning("Left out microdata of %s that nests too deep or too much.", self._url)
        return items

    def _item(self, scope: Any, around: tuple[Any, ...]) -> dict[str, Any]:
        self._items_left -= 1
        found: dict[str, list[Any]] = {}
        if types := scope.get("itemtype", "").split():
            found["@type"] = types
        if scope.get("itemid"):
            found["@id"] = [self._address(scope.get("itemid"))]
        around = (*around, scope)
        for element in self._properties(scope):
            if element.get("itemscope") is None:
                value: Any = self._value(element)
            elif element in around:
                continue
            elif len(around) < _MAX_NESTING and self._items_left > 0:
                value = self._item(element, around)
            else:
                self._is_cut = True
                continue
            for name in element.get("itemprop").split():
                found.setdefault(name, []).append(value)
        return _single_or_many(found)

    def _properties(self, scope: Any) -> list[Any]:
        referred = (self._by_id.get(name) for name in scope.get("itemref", "").split())
        unvisited = [*scope, *(each for each in referred if each is not None)][::-1]
        visited = {scope}
        properties = []
        while unvisited:
            element = unvisited.pop()
            if element in visited or not isinstance(element.tag, str):
                continue
            visited.add(element)
            if element.get("itemprop"):
                properties.append(element)
            if element.get("itemscope") is None:
                unvisited += reversed(element)
        return properties

    def _value(self, element: Any) -> str:
        if link := element.get(_ADDRESSES.get(element.tag, "href")):
            return self._address(link)
        for name in ("content", _VALUES.get(element.tag, "content")):
            if element.get(name) is not None:
                return str(element.get(name)).strip()
        return _text_of(element)

    def _address(self, link: str) -> str:
        try:
            return self._resolve(link)
        except ValueError:
            return link
