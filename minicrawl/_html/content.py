"""Finds a page's main content. The tree is the response's own, so it is never changed.

A page that declares its ``<main>`` is believed. Then, and otherwise, parts are left out for their
tag, their role or their name. A name can mislead, as in ``<div class="has-sidebar">``, so nothing
is left out that holds most of the page's *prose*, which is its text outside links.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_NOT_TEXT = {
    *("title", "script", "style", "template", "noscript", "noembed", "noframes", "svg"),
    *("iframe", "canvas", "audio", "video", "select", "datalist", "textarea", "annotation"),
    *("rt", "rp"),
}
_FURNITURE_ROLES = {
    *("navigation", "banner", "contentinfo", "complementary", "search", "menu", "menubar"),
    *("toolbar", "dialog", "alertdialog"),
}
_BOXES = {
    *("div", "section", "ul", "ol", "dl", "table", "tr", "td", "p", "span", "form", "center"),
    *("aside", "header", "footer"),
}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I).search
_MARKS = {"headerlink", "hash-link", "mw-editsection", "sr-only", "visually-hidden", "skip-link"}
_ANCHOR_SIGNS = {"¶", "#", "§", "🔗", "\u200b"}
_is_streamed = re.compile(r"\w*S:[0-9a-f]+").fullmatch  # React's id for a part that is sent late
_ICON_LENGTH = 10  # what a linked image counts for
_LONG_TEXT = 500
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_STATE = re.compile(r"(?:^|\s)(?:has|with|no|is|tag|category)[-_]\S+|\S*[:\[]\S*")
# These name furniture whatever it holds; the others only if it is mostly links.
_FURNITURE_NAME = re.compile(
    r"side-?bar|masthead|breadcrumb|newsletter|advert|(?:cookie|consent|gdpr)s?[-_](?:banner|bar"
    r"|notice|consent|popup)|(?<![a-z])(?:ads?|footer|popup|modal|cookies?)(?![a-z])"
).search
_LINKS_NAME = re.compile(
    r"nav(?:bar|igation)|pagina|(?<![a-z])(?:nav|menu|header|topbar|toolbar|pager|share|sharing"
    r"|social|related|recommend\w*|tags|toc|widget|filters?|facets?|skip|crumbs)(?![a-z])"
).search


@dataclass(slots=True)
class _Amount:
    """What an element holds. Text is counted in characters."""

    prose: int = 0
    linked: int = 0
    links: int = 0
    has_code: bool = False

    @property
    def is_mostly_links(self) -> bool:
        return self.linked > self.prose


class Content:
    def __init__(self, root: Any) -> None:
        self._left_out: set[Any] = set()
        self._top = root
        self._title_above: Any = None
        self._amounts = self._measure()
        mains = root.xpath("//main | //*[@role='main']")
        mains = [each for each in mains if self._length(each)]
        self._is_declared = bool(mains)
        if mains:
            self._top = max(mains, key=self._length)
        self._title = next(filter(self._is_title, self._top.iter("h1")), None)
        if mains and not any(map(self._length, self._top.iter("h1"))):
            self._title_above = next(filter(self._is_title, self._top.xpath("preceding::h1")), None)
        self._around_title = set() if self._title is None else set(self._title.iterancestors())
        self._leave_out_furniture()
        if not self._is_declared:
            self._leave_out_margins()

    def walk(self) -> Iterator[tuple[str, Any]]:
        """Gives ``start`` and ``end`` with an element, and ``text`` with a string."""
        if self._title_above is not None:
            yield from self.walk_in(self._title_above)
        yield from self.walk_in(self._top)

    def walk_in(self, top: Any) -> Iterator[tuple[str, Any]]:
        # Not by recursion, since pages nest deeper than Python's calls.
        unfinished: list[tuple[Any, Iterator[Any]]] = [(None, iter([top]))]
        while unfinished:
            element = next(unfinished[-1][1], None)
            if element is None:
                element = unfinished.pop()[0]
                if element is None:
                    return
                yield "end", element
            elif isinstance(element.tag, str) and element not in self._left_out:
                yield "start", element
                if text := element.text:
                    yield "text", text
                unfinished.append((element, iter(element)))
                continue
            if element is not top and (text := element.tail):
                yield "text", text

    def _measure(self) -> dict[Any, _Amount]:
        self._left_out.update(filter(_is_unseen, self._top.iterdescendants("*")))
        amounts = {}
        around = [_Amount()]
        for event, node in self.walk():
            if event == "text":
                around[-1].prose += len(node.strip())
            elif event == "start":
                around.append(_Amount(has_code=node.tag == "pre"))
            else:
                amount = amounts[node] = around.pop()
                if node.tag == "a" and node.get("href") is not None:
                    amount.linked += amount.prose or _ICON_LENGTH * (node.find("img") is not None)
                    amount.prose = 0
                    amount.links += 1
                parent = around[-1]
                parent.prose += amount.prose
                parent.linked += amount.linked
                parent.links += amount.links
                parent.has_code |= amount.has_code
        return amounts

    def _length(self, element: Any) -> int:
        amount = self._amounts.get(element)
        return 0 if amount is None else amount.prose + amount.linked

    def _is_title(self, heading: Any) -> bool:
        """Not the site's name, which is a link or stands in the page's header."""
        if heading not in self._amounts or not self._amounts[heading].prose:
            return False
        return not any(map(_is_page_header, heading.iterancestors()))

    def _leave_out_furniture(self) -> None:
        whole = self._amounts[self._top]
        furniture = []
        unjudged = list(self._top)
        while unjudged:
            element = unjudged.pop()
            amount = self._amounts.get(element)
            if amount is None or element.tag == "pre":
                continue
            if self._is_furniture(element, amount, is_most=2 * amount.prose > whole.prose):
                furniture.append(element)
            else:
                unjudged += element
        # A page that is nothing but a menu has that for its content.
        if sum(map(self._length, furniture)) < self._length(self._top):
            self._left_out.update(furniture)

    def _is_furniture(self, element: Any, amount: _Amount, is_most: bool) -> bool:
        tag = element.tag
        if element in self._around_title or (amount.has_code and _is_in_article(element)):
            return False
        if tag == "button":
            return element.getparent().tag not in (*_HEADINGS, "dt", "summary")
        if tag in ("nav", "dialog") or element.get("role") in _FURNITURE_ROLES:
            return self._title is not None or amount.is_mostly_links or not is_most
        if tag not in _BOXES:
            return False
        names = _names_of(element)
        if tag in ("aside", "header", "footer"):
            if "footnote" in names or element.get("role") == "note":
                return False
            if _is_in_article(element):
                return amount.is_mostly_links and (tag != "header" or amount.links > 2)
            return self._title is not None or not is_most
        if not names:
            return False
        has_many_links = amount.is_mostly_links and amount.links > 1
        if _FURNITURE_NAME(names):
            # In the content, a heading may have given its words to its section's id.
            if self._is_declared and (tag == "p" or not _FURNITURE_NAME(_names_of(element, ()))):
                return has_many_links and tag != "section"
            return has_many_links or not is_most or self._is_beside_content(element)
        if _is_page_header(element) and not self._is_declared:
            return has_many_links or not is_most
        return has_many_links and tag != "section" and bool(_LINKS_NAME(names))

    def _is_beside_content(self, element: Any) -> bool:
        """Whether the title has text of its own in a box that the element is not in."""
        if self._title is None:
            return False
        box = self._title.getparent()
        has_text = self._length(box) > 2 * self._length(self._title)
        return has_text and box not in set(element.iterancestors())

    def _leave_out_margins(self) -> None:
        """Lists of links that have no telling name go if they lie around the content."""
        self._amounts = self._measure()
        box = self._top
        while (inner := next(filter(self._holds_the_content, box), None)) is not None:
            self._left_out.update(filter(self._is_margin, inner.itersiblings(preceding=True)))
            self._left_out.update(e for e in inner.itersiblings() if self._is_end_margin(e, inner))
            box = inner
        # In the content's own box, they are a menu before it and a footer after it.
        children = [each for each in box if self._length(each)]
        for child in children[:-1]:
            if not self._is_margin(child):
                break
            self._left_out.add(child)
        if len(children) > 1 and self._is_small_print(children[-1]):
            self._left_out.add(children[-1])

    def _holds_the_content(self, element: Any) -> bool:
        if element not in self._amounts or element.tag in ("p", "pre", "ul", "ol", *_HEADINGS):
            return False
        prose = self._amounts[element].prose
        whole = self._amounts[self._top].prose
        if element not in self._around_title:
            return prose > 0.7 * whole and (self._title is None or prose > _LONG_TEXT)
        is_more_than_title = self._length(element) > 2 * self._length(self._title)
        return prose > whole / 2 and is_more_than_title

    def _is_margin(self, element: Any) -> bool:
        amount = self._amounts.get(element)
        if amount is None or amount.has_code or element.tag in _HEADINGS:
            return False
        if element in self._around_title:
            return False
        return (amount.is_mostly_links and amount.links > 1) or self._is_small_print(element)

    def _is_end_margin(self, element: Any, content: Any) -> bool:
        """Links after a short introduction are an index, and after a text its sources."""
        if not self._is_margin(element):
            return False
        if element.tag in ("td", "tr") or self._is_small_print(element):
            return True
        is_whole = self._title is None or content in self._around_title
        least = min(_LONG_TEXT, self._amounts[element].linked)
        return is_whole and self._amounts[content].prose > least

    def _is_small_print(self, element: Any) -> bool:
        is_short = self._length(element) < min(200, self._length(self._top) / 2)
        return (
            is_short and not self._amounts[element].has_code and "©" in "".join(element.itertext())
        )


def _is_unseen(element: Any) -> bool:
    tag = element.tag
    if tag in _NOT_TEXT:
        return True
    get = element.get
    if tag == "a" and not len(element) and (element.text or "").strip() in _ANCHOR_SIGNS:
        return "#" in get("href", "")
    if tag in ("span", "i") and get("aria-hidden") == "true":
        return True
    if not _MARKS.isdisjoint(get("class", "").split()):
        return True
    is_hidden = get("hidden") not in (None, "until-found") or _INVISIBLE(get("style", ""))
    if not is_hidden or tag == "body" or _is_streamed(get("id", "")):
        return False
    # A reader can open a tab, and samples in other languages are kept in tabs.
    return get("role") != "tabpanel" and element.find(".//pre") is None


def _names_of(element: Any, more: tuple[str, ...] = ("id",)) -> str:
    names = " ".join(filter(None, map(element.get, ("class", *more))))
    return names and _STATE.sub("", _WORD_START.sub("-", names).lower())


def _is_in_article(element: Any) -> bool:
    return any(
        each.tag in ("article", "main", "section") or each.get("role") == "main"
        for each in element.iterancestors()
    )


def _is_page_header(element: Any) -> bool:
    is_header = element.tag == "header" or element.get("id") in ("header", "masthead")
    return is_header and not _is_in_article(element)
