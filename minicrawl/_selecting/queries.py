"""A query, compiled once for the tree and spelt once for the scan."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from lxml import etree
from parsel.csstranslator import HTMLTranslator

from minicrawl._selecting import grammar

CACHED_QUERIES = 2048
LEAVES_TO_TRY = 32
FRAME = ("html", "head", "body")  # The tree has them even if the page does not.

_xml_words = re.compile(r"[^ \t\r\n]+").findall
_is_word = re.compile(r"[\w-]+").fullmatch


class Kind(Enum):
    VALUES = auto()  # texts or attributes
    ELEMENTS = auto()
    STRING = auto()  # string() or normalize-space() of a path
    UNKNOWN = auto()


class Query:
    """``text`` is what the user wrote, and ``xpath`` what parsel makes of it."""

    def __init__(self, text: str, xpath: str, quicker_xpath: str) -> None:
        self.text = text
        self.xpath = xpath
        self.evaluate: Any = etree.XPath(quicker_xpath, smart_strings=False)
        # Only a selector knows its namespace, and ``evaluate`` would log each failure for good.
        self.has_prefix = bool(grammar.has_prefix(xpath))
        self.kind = Kind.UNKNOWN
        self.is_absolute = False
        self.columns: tuple[str, ...] = ()  # what to ask of frostwork
        self.tag: str | None = None  # of each element that it finds
        self.finds_written_tags = False  # and never one of the FRAME that is only implied
        self.first_tag: str | None = None  # Each match is in an element of this name.
        self._evaluate_within: Any = self.evaluate

    def read(self, row: list[list[str]], place: tuple[int, ...]) -> list[str] | None:
        """The answer, from its columns in a row, if those are enough."""
        return row[place[0]]

    def first(self, root: Any) -> str | None:
        """The first value. libxml2 would look at the whole page, even for ``(...)[1]``."""
        for tries, element in enumerate(root.iter(self.first_tag)):
            values = self._evaluate_within(element)
            if values:
                return str(values[0])
            if len(element) or tries == LEAVES_TO_TRY:  # What it holds would be searched again.
                return next(iter(self.evaluate(root)), None)
        return None


class _CssQuery(Query):
    def __init__(self, text: str) -> None:
        super().__init__(text, _PARSELS.css_to_xpath(text), _QUICKER.css_to_xpath(text))
        css = text.strip(" ")
        if not grammar.may_understand(css):
            return
        if grammar.is_css_for_elements(css):
            self.kind = Kind.ELEMENTS
            subject = grammar.css_compounds(css)[-1]
            self.tag = _name_in(subject)
            self.finds_written_tags = subject[0] in ".#[" or self.tag not in (None, *FRAME)
        elif grammar.is_css_for_values(css):
            self.kind = Kind.VALUES
            if set(",+~").isdisjoint(css):
                self.first_tag = _name_in(css)
        else:
            return
        self.columns = (css,)


class _XPathQuery(Query):
    def __init__(self, text: str) -> None:
        path = _anchored(text)
        kind = _kind_of(path)
        super().__init__(text, text, text if kind is Kind.UNKNOWN else _quicker(path))
        if kind is Kind.UNKNOWN:
            return
        self.kind = kind
        self.is_absolute = path.startswith("/")
        self.columns = (path,)
        steps = grammar.xpath_steps(path.removesuffix("text()"))
        if kind is Kind.ELEMENTS and steps:
            self.tag = _name_in(steps[-1])
            is_marked = bool(grammar.needs_an_attribute(steps[-1]))
            self.finds_written_tags = is_marked or self.tag not in (None, *FRAME)
        elif path.startswith("//") and grammar.is_filtered_step(steps[0]) and "::" not in path:
            self.first_tag = _name_in(path)
            within = f"descendant-or-self::{path[2:]}"
            self._evaluate_within = etree.XPath(within, smart_strings=False)


class _StringQuery(Query):
    def __init__(self, text: str, function: str, path: str) -> None:
        super().__init__(text, text, f"{function}({_quicker(path)})")
        self.kind = Kind.STRING
        self.is_absolute = path.startswith("/")
        self._normalizes = function == "normalize-space"
        self.columns = (path,) if _kind_of(path) is Kind.VALUES else (path, f"{path}//text()")

    def read(self, row: list[list[str]], place: tuple[int, ...]) -> list[str] | None:
        matches = row[place[0]]
        if len(place) == 1:
            string = "".join(matches[:1])
        elif len(matches) > 1:
            return None  # Nothing tells which of the texts are the first element's.
        else:
            string = "".join(row[place[1]])
        return [" ".join(_xml_words(string)) if self._normalizes else string]


@lru_cache(CACHED_QUERIES)
def css_query(text: str) -> Query:
    return _CssQuery(text)


@lru_cache(CACHED_QUERIES)
def xpath_query(text: str) -> Query:
    call = grammar.string_function(text)
    if call is not None:
        path = _anchored(call[2] or ".")
        if _kind_of(path) is not Kind.UNKNOWN:
            return _StringQuery(text, call[1], path)
    return _XPathQuery(text)


def _anchored(path: str) -> str:
    path = path.strip(" ")
    return path if path.startswith(("/", ".")) else f"./{path}"


def _kind_of(path: str) -> Kind:
    if not grammar.may_understand(path):
        return Kind.UNKNOWN
    if grammar.is_xpath_for_values(path):
        return Kind.VALUES
    return Kind.ELEMENTS if grammar.is_xpath_for_elements(path) else Kind.UNKNOWN


def _quicker(path: str) -> str:
    """For ``//a[@b]``, libxml2 first lists every node of the page, and then each one's children."""
    steps = grammar.xpath_steps(path)
    if steps and grammar.is_filtered_step(steps[0]) and "[" in steps[0]:
        return path.replace("//", "/descendant::", 1)
    return path


def _name_in(step: str) -> str | None:
    name = grammar.leading_name(step)
    return name[1] if name else None


class _QuickerTranslator(HTMLTranslator):
    def xpath_attrib_includes(self, xpath: Any, name: str, value: str | None) -> Any:
        """Most elements fail the first test, which builds no string."""
        if not (value and _is_word(value)):
            return super().xpath_attrib_includes(xpath, name, value)
        spaced = f"concat(' ', normalize-space({name}), ' ')"
        return xpath.add_condition(
            f"contains({name}, '{value}') and contains({spaced}, ' {value} ')"
        )


_PARSELS = HTMLTranslator()
_QUICKER = _QuickerTranslator()
