"""Learns which pages a browser adds something to.

A page's *signs* are its scripts, and its empty places such as ``<div id="reviews"></div>``. A page
with a sign that is new is rendered, and compared. A place that was ever filled is always worth
rendering for. A script is, as long as it is the only explanation for one page in ten.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from cssselect import SelectorError

from minicrawl._parsing.shells import PLACEHOLDER, is_empty_shell
from minicrawl.http import HtmlResponse

MAX_SIGNS = 2000

_SCRIPTS = "//script[not(@type) or @type='' or @type='module' or contains(@type, 'script')]"
_PLACES = (
    "//body//*[@id or @class or self::main or self::tbody or self::ul or contains(name(), '-')]"
    "[not(self::script or self::img or self::input or self::br or self::hr or self::svg)]"
    "[not(ancestor::svg or .//img) and string-length(normalize-space()) < 30]"
)
_CONTENT = (
    "//text()[not(parent::script or parent::style)] | //a/@href | //img/@src | //meta/@content"
)
_VARIES = re.compile(r"""\d+|"[^"]*"|'[^']*'|\?.*""")


class Learner:
    """For the pages of one host and callback."""

    def __init__(self) -> None:
        self._filled: set[str] = set()
        self._gains = Counter[str]()
        self._misses = Counter[str]()

    def needs_browser(self, page: HtmlResponse, wait_for: list[str]) -> bool:
        if wait_for:
            return not all(_has(page, selector) for selector in wait_for)
        scripts = set(_scripts(page))
        if not scripts:
            return False
        if is_empty_shell(page.text):
            return True
        places = set(_places(page))
        if not self._filled.isdisjoint(places):
            return True
        return any(10 * self._gains[sign] >= self._misses[sign] for sign in scripts | places)

    def learn(self, page: HtmlResponse, rendered: HtmlResponse) -> None:
        if len(self._misses) + len(self._gains) + len(self._filled) > MAX_SIGNS:
            return  # What it has no room for is rendered.
        places = Counter(_places(page))
        scripts = set(_scripts(page))
        if _content(rendered) <= _content(page):
            self._misses.update({*places, *scripts})
            return
        filled = set(places - Counter(_places(rendered)))
        self._filled |= filled
        if not filled:
            unexplained = {sign for sign in scripts if not self._misses[sign]}
            self._gains.update(unexplained or scripts)


def _has(page: HtmlResponse, selector: str) -> bool:
    try:
        return bool(page.xpath(selector) if selector.startswith("//") else page.css(selector))
    except (SelectorError, ValueError):  # One of those that only the browser knows.
        return False


def _scripts(page: HtmlResponse) -> Iterator[str]:
    for script in page.selector.root.xpath(_SCRIPTS):
        source = script.get("src")
        if source:
            yield f"script {source.partition('?')[0]}"
        else:
            yield f"script {hash(_VARIES.sub('', script.text or ''))}"


def _places(page: HtmlResponse) -> Iterator[str]:
    for place in page.selector.root.xpath(_PLACES):
        if PLACEHOLDER.fullmatch(place.xpath("normalize-space()")):
            yield _VARIES.sub("", f"{place.tag}#{place.get('id', '')}.{place.get('class', '')}")


def _content(page: HtmlResponse) -> set[Any]:
    return {word for text in page.selector.root.xpath(_CONTENT) for word in text.split()}
