"""Writes a page's content as CommonMark, with GitHub's tables.

No converter that was tried keeps all text as text: one ends a code block at the backticks inside
it, and one makes a list of ``<b>1</b>. x`` and an image of a link that follows a ``!``.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from minicrawl._html.content import Content
from minicrawl._html.formulas import formula_of
from minicrawl._html.inline import (
    Run,
    Style,
    fence_for,
    without_controls,
    write_line,
    write_paragraph_line,
)

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_LISTS = ("ul", "ol", "menu", "dir")
_CODE_BLOCKS = ("pre", "xmp", "listing", "plaintext")
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup"),
    *("hr", "legend", "li", "main", "nav", "p", "section", "summary", "table", "td", "th", "tr"),
    *(*_HEADINGS, *_LISTS, *_CODE_BLOCKS),
}
_STYLES: dict[str, dict[str, Any]] = {
    **{tag: {"is_strong": True} for tag in ("b", "strong")},
    **{tag: {"is_emphasised": True} for tag in ("i", "em")},
    **{tag: {"is_struck": True} for tag in ("s", "del", "strike")},
    **{tag: {"is_code": True} for tag in ("code", "kbd", "samp", "tt")},
}
_BLOCK_ROLES = {"row", "cell", "gridcell", "columnheader", "rowheader", "listitem"}
_KEEPS_SPACES = re.compile(r"white-space\s*:\s*pre(?!-line)", re.I).search
# Those for a script come first, since ``src`` then holds a stand-in.
_IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")
_LINE_NUMBERS = {"linenos", "lineno", "linenodiv", "gutter", "rouge-gutter", "lnt", "line-number"}
_LANGUAGE = re.compile(r"(?:^|\s)(?:language|lang|highlight-source|highlight)-([\w+#.-]+)")
_NO_LANGUAGE = ("default", "none", "plaintext")
_WEB = ("https:", "http:", "ftp:", "file:", "mailto:", "tel:")
_CREDENTIALS = re.compile(r"(?<=:)//[^/?#]*@")  # which a link inherits from its page
_MAX_NESTING = 18  # Deeper lists and quotations are not indented further.
_MAX_SPAN = 100


class _Item(str):
    """A block that is a list's item. No empty line goes between two of them."""


@dataclass
class _Box:
    """An element whose blocks are written together when it ends."""

    element: Any
    blocks: list[str] = field(default_factory=list)
    rows: list[list[tuple[Any, str]]] = field(default_factory=list)  # of a table
    number: int = 1  # of a list's next item
    indent: str = ""  # of its last one


def to_markdown(content: Content, resolve: Callable[[str], str]) -> str:
    """``resolve`` makes an address absolute, or raises ValueError."""
    return _Writer(content, resolve).write()


class _Writer:
    def __init__(self, content: Content, resolve: Callable[[str], str]) -> None:
        self._content = content
        self._resolve = resolve
        self._boxes = [_Box(None)]
        self._styles = [Style()]
        self._lines: list[list[Run]] = [[]]
        self._one_line: Any = None  # the open heading or cell

    def write(self) -> str:
        events = self._content.walk()
        for event, node in events:
            if event == "text":
                self._add(node)
            elif event == "end":
                self._end(node)
            elif node.tag in _CODE_BLOCKS or (self._one_line is None and _is_listing(node)):
                self._add_code(node)
                next(each for each in events if each[1] is node)
            elif node.tag == "math":
                self._lines[-1].append(
                    Run(formula_of(node), self._styles[-1]._replace(is_code=True))
                )
                next(each for each in events if each[1] is node)
            else:
                self._start(node)
        self._end_paragraph()
        return "\n\n".join(self._boxes[0].blocks)

    def _add(self, text: str) -> None:
        if self._lines[-1] or not text.isspace():
            self._lines[-1].append(Run(text, self._styles[-1]))

    def _start(self, element: Any) -> None:
        tag = element.tag
        if tag in _BLOCKS:
            self._start_block(element)
        elif element.get("role") in _BLOCK_ROLES:
            self._add(" ")
        style = self._styles[-1]
        if tag in _STYLES:
            style = style._replace(**_STYLES[tag])
        elif tag == "a":
            style = style._replace(link=self._address(element.get("href")))
        elif tag == "img":
            self._add_image(element)
        elif tag == "br" and self._one_line is None:
            self._lines.append([])
        elif tag == "br":
            self._add(" ")
        elif tag == "sup" and _is_exponent(element):
            self._add("^")  # Or 10 to the 3rd would read 103.
        self._styles.append(style)

    def _start_block(self, element: Any) -> None:
        if self._one_line is not None:
            self._add(" ")
            return
        self._end_paragraph()
        tag = element.tag
        box = self._boxes[-1]
        within = None if box.element is None else box.element.tag
        if tag in _HEADINGS and next(element.iterdescendants(*_CODE_BLOCKS, "p"), None) is None:
            self._one_line = element
        elif tag == "tr" and within == "table":
            box.rows.append([])
        elif tag in ("td", "th") and within == "table":
            self._one_line = element
        elif tag == "hr" and box.blocks and within is None:
            box.blocks.append("---")
        elif (tag == "table" and _holds_data(element)) or (tag == "li" and within in _LISTS):
            self._boxes.append(_Box(element))
        elif tag in ("blockquote", *_LISTS) and len(self._boxes) < _MAX_NESTING:
            self._boxes.append(_Box(element, number=_number(element, "start", 10**8)))

    def _end(self, element: Any) -> None:
        self._styles.pop()
        if element is self._one_line:
            self._end_line(element)
        elif element.tag in _BLOCKS and self._one_line is not None:
            self._add(" ")
        elif element.tag in _BLOCKS:
            self._end_paragraph()
            if element is self._boxes[-1].element:
                self._end_box(self._boxes.pop(), self._boxes[-1])

    def _end_line(self, element: Any) -> None:
        text = write_line(self._lines[0])
        self._lines = [[]]
        self._one_line = None
        box = self._boxes[-1]
        if element.tag not in _HEADINGS:
            box.rows = box.rows or [[]]
            box.rows[-1].append((element, text))
        elif text:
            text = re.sub(r"(?<![^ ])(?=#+\Z)", r"\\", text)
            box.blocks.append(f"{'#' * int(element.tag[1])} {text}")

    def _end_paragraph(self) -> None:
        if len(self._lines) > 1 or self._lines[0]:
            text = "\n".join(map(write_paragraph_line, self._lines))
            paragraphs = (each.strip("\n") for each in text.split("\n\n"))
            self._boxes[-1].blocks += [each.replace("\n", "  \n") for each in paragraphs if each]
            self._lines = [[]]

    def _end_box(self, box: _Box, outer: _Box) -> None:
        tag = box.element.tag
        if tag == "table":
            outer.blocks += [*box.blocks, *_table(box.rows)]
        elif not box.blocks:
            return
        elif tag == "blockquote":
            outer.blocks.append(_prefixed("\n\n".join(box.blocks), "> ", "> "))
        elif tag == "li":
            if box.element.get("value", "").isdecimal():
                outer.number = _number(box.element, "value", 10**8)
            marker = f"{outer.number}. " if outer.element.tag == "ol" else "- "
            outer.number += 1
            outer.indent = " " * len(marker)
            outer.blocks.append(_Item(_prefixed(_item(box.blocks), marker, outer.indent)))
        else:
            runs = groupby(box.blocks, lambda block: isinstance(block, _Item))
            text = "\n\n".join(("\n" if are_items else "\n\n").join(run) for are_items, run in runs)
            # A list straight inside a list belongs to the item before it.
            outer.blocks.append(_prefixed(text, outer.indent, outer.indent))

    def _add_image(self, element: Any) -> None:
        sources = (self._address(_image_source(element, name)) for name in _IMAGE_SOURCES)
        description = element.get("alt")
        is_decoration = description == "" or element.get("width") in ("0", "1")
        if not is_decoration and (source := next(filter(None, sources), "")):
            self._lines[-1].append(Run(description or "", self._styles[-1]._replace(image=source)))

    def _add_code(self, element: Any) -> None:
        self._end_paragraph()
        code = _code_in(self._content, element)
        if code.strip():
            fence = fence_for(code, 3)
            self._boxes[-1].blocks.append(f"{fence}{_language_of(element)}\n{code}\n{fence}")

    def _address(self, link: str | None) -> str:
        try:
            url = self._resolve(link) if link else ""
        except ValueError:
            return ""
        return _CREDENTIALS.sub("//", url) if url.startswith(_WEB) else ""


def _is_exponent(raised: Any) -> bool:
    """Not a link to a footnote, a sign such as ®, or the end of 1st."""
    text = "".join(raised.itertext()).strip()
    is_a_letter = len(text) == 1 and text.isalpha()
    return (text[-1:].isdigit() or is_a_letter) and raised.find(".//a") is None


def _image_source(image: Any, attribute: str) -> str:
    value: str = image.get(attribute, "")
    return "".join(value.split()[:1]).rstrip(",") if attribute.endswith("srcset") else value


def _is_listing(element: Any) -> bool:
    """Whether it is a code block that does without ``<pre>``."""
    if element.tag != "code":
        return False
    parent = element.getparent()
    if _KEEPS_SPACES(f"{element.get('style')};{parent.get('style')}"):
        return "\n" in "".join(element.itertext()).strip()
    has_text_beside = (parent.text or "").strip() or (element.tail or "").strip()
    is_alone = element.getprevious() is None and element.getnext() is None and not has_text_beside
    if not is_alone or parent.tag not in ("div", "figure"):
        return False
    return element.find(".//br") is not None or "\n" in "".join(element.itertext()).strip()


def _item(blocks: list[str]) -> str:
    is_tight = len(blocks) == 2 and blocks[1].startswith(("- ", "1. ")) and "\n" not in blocks[0]
    return ("\n" if is_tight else "\n\n").join(blocks)


def _prefixed(text: str, first: str, rest: str) -> str:
    head, *lines = text.split("\n")
    return "\n".join([first + head, *(rest + line if line else rest.rstrip() for line in lines)])


def _code_in(content: Content, block: Any) -> str:
    if any(map(_is_line_number, (block, block.getparent()))):
        return ""
    pieces = []
    events = content.walk_in(block)
    for event, node in events:
        if event == "text":
            pieces.append(node)
        elif event == "start" and (node.tag == "button" or _is_line_number(node)):
            next(each for each in events if each[1] is node)
        elif event == "start" and node.tag == "br":
            pieces.append("\n")
        elif event == "end" and (node.tag in ("div", "p", "tr", "li") or _is_one_of_many(node)):
            # Some highlighters give each line an element, and no line break.
            is_broken = (node.tail or "").startswith("\n") or "".join(pieces[-1:]).endswith("\n")
            pieces.append("" if is_broken else "\n")
    return without_controls(re.sub(r"\r\n?", "\n", "".join(pieces))).strip("\n")


def _is_one_of_many(code: Any) -> bool:
    following = code.getnext()
    return (
        code.tag == "code" and not code.tail and following is not None and following.tag == "code"
    )


def _is_line_number(element: Any) -> bool:
    if element is None or _LINE_NUMBERS.isdisjoint(element.get("class", "").split()):
        return False
    return all(word.isdigit() for word in " ".join(element.itertext()).split())


def _language_of(block: Any) -> str:
    for element in (*block.findall("code")[:1], block, *list(block.iterancestors())[:2]):
        if found := _LANGUAGE.search(element.get("class", "")):
            return "" if found[1] in _NO_LANGUAGE else found[1]
    return ""


def _holds_data(table: Any) -> bool:
    """Other tables lay a page out, or hold what a Markdown cell cannot."""
    if table.get("role") == "presentation":
        return False
    if next(table.iterdescendants("table", *_CODE_BLOCKS), None) is not None:
        return False
    if table.find(".//th") is not None:
        return True
    if next(table.iterdescendants("blockquote", "h1", "h2", "h3"), None) is not None:
        return False
    return bool(table.xpath(".//tr[2] and .//tr/td[2] and not(.//td/p[2])"))


def _number(element: Any, attribute: str, most: int) -> int:
    given = element.get(attribute, "").strip()
    return min(int(given), most) if given.isdecimal() and len(given) < 10 else 1


def _table(rows: list[list[tuple[Any, str]]]) -> list[str]:
    rows = [row for row in rows if row]
    grid: list[dict[int, str]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for cell, text in row:
            while column in grid[number]:
                column += 1
            columns = range(column, column + _number(cell, "colspan", _MAX_SPAN))
            for spanned in grid[number : number + _number(cell, "rowspan", _MAX_SPAN)]:
                spanned.update(dict.fromkeys(columns, ""))
            grid[number][column] = text.replace("|", r"\|")
    used = sorted({column for line in grid for column, text in line.items() if text})
    if not used:
        return []
    has_header = all(
        cell.tag == "th" or cell.getparent().getparent().tag == "thead" or not text
        for cell, text in rows[0]
    )
    grid.insert(0, grid.pop(0) if has_header else {})
    grid.insert(1, dict.fromkeys(used, "---"))
    return ["\n".join(f"| {' | '.join(line.get(at, '') for at in used)} |" for line in grid)]
