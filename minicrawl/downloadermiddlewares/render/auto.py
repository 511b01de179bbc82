"""Learns which pages a browser adds something to.

A page's *signs* are its scripts, and its empty places such as ``<div id="reviews"></div>``. A page
with a sign that is new is rendered, and compared. A place that was ever filled is always worth
rendering for. A script is, as long as it is the only explanation for one page in ten.

Many sites have one script for all pages, which acts where it finds a mark, such as an attribute.
So a page is also rendered until the *shape* of each of its elements has been seen to be idle.
"""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from cssselect import SelectorError

from minicrawl._parsing.shells import PLACEHOLDER, is_empty_shell
from minicrawl.http import HtmlResponse

MAX_SIGNS = 2000
MAX_SHAPES = 5000
MAX_SUSPICIONS = 100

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
_has_digit = re.compile(r"\d").search


class _Suspicion(NamedTuple):
    """Of a page that gained something. If its new shapes prove idle, its scripts are the cause."""

    shapes: set[int]
    scripts: set[str]


class Learner:
    """For the pages of one host and callback."""

    def __init__(self) -> None:
        self._filled: set[str] = set()
        self._gains = Counter[str]()
        self._misses = Counter[str]()
        self._idle_shapes: set[int] = set()
        self._suspicions = deque[_Suspicion](maxlen=MAX_SUSPICIONS)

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
        if any(10 * self._gains[sign] >= self._misses[sign] for sign in scripts | places):
            return True
        return not self._idle_shapes.issuperset(_shapes(page))

    def learn(self, page: HtmlResponse, rendered: HtmlResponse) -> None:
        if len(self._misses) + len(self._gains) + len(self._filled) > MAX_SIGNS:
            return  # What it has no room for is rendered.
        if "incomplete" in rendered.flags:
            return  # It may have gained nothing only because its data did not come.
        places = Counter(_places(page))
        scripts = set(_scripts(page))
        if _content(rendered) <= _content(page):
            self._misses.update({*places, *scripts})
            if len(self._idle_shapes) < MAX_SHAPES:
                self._idle_shapes.update(_shapes(page))
        else:
            filled = set(places - Counter(_places(rendered)))
            self._filled |= filled
            if not filled:
                shapes = set(_shapes(page)) - self._idle_shapes
                self._suspicions.append(_Suspicion(shapes, scripts))
        self._blame_scripts()

    def _blame_scripts(self) -> None:
        for suspicion in list(self._suspicions):
            if suspicion.shapes <= self._idle_shapes:
                self._suspicions.remove(suspicion)
                unexplained = {sign for sign in suspicion.scripts if not self._misses[sign]}
                self._gains.update(unexplained or suspicion.scripts)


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


def _shapes(page: HtmlResponse) -> Iterator[int]:
    """What a script may know an element by, without what differs from one page to the next."""
    for element in page.selector.root.iter("*"):
        classes = element.get("class", "").split(maxsplit=1)
        kind = _VARIES.sub("", classes[0]) if classes else None
        # A price that is still to come has words in place of its figures.
        has_figures = bool(kind and _has_digit(element.text or ""))
        yield hash((element.tag, kind, has_figures, *sorted(element.attrib)))


def _content(page: HtmlResponse) -> Counter[str]:
    return Counter(word for text in page.selector.root.xpath(_CONTENT) for word in text.split())
