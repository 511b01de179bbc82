"""A browser's tree, as lxml elements.

lexbor builds the tree by the HTML standard and writes it out with every tag closed, and libxml2
reads that. Copying node by node would be slower, and lxml refuses many names that pages use.

libxml2 would undo some of lexbor's work, by rules from HTML 4: it ends an ``<a>`` at a ``<table>``,
and takes a ``<wbr>`` to hold what follows. So each such element is first wrapped in a *shield*, an
element that libxml2 has no rule for, and the shields are stripped afterwards. Looking for every
such pair would cost half a parse. The rare ones are looked for only if libxml2 met an end tag for
an element that it had ended already.
"""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from minicrawl._html.depth import flattened
from minicrawl._html.whole import BrowserTreeParser, whole_html

_SHIELD = "minicrawl-shield"
_HEADINGS = "h1,h2,h3,h4,h5,h6"
_LISTINGS = "pre,listing"
_FULL_LOG = 100  # libxml2 reports no more errors than this.
_MOST_UNCLOSED = 10_000
_MOST_LEVELS = 2000
_VOID = {"wbr", "source", "track", "embed", "keygen", "bgsound"}  # but not to libxml2
_LIKELY = (
    f":is(b,big,i,s,small,strike,tt,u,p,{_HEADINGS}) > p,"
    f":is(a,p,{_LISTINGS},{_HEADINGS}) > table,"
    f":is(address,dir,dl,form,menu,ol,p,ul,{_LISTINGS},{_HEADINGS}) > form"
)
_UNLIKELY = (
    f":is(address,dl,li,p,{_LISTINGS},{_HEADINGS}) > li,"
    f":is(address,dir,menu,p,{_LISTINGS}) > ul,"
    ":is(b,font,i,p) > center,a > a,ul > :is(address,menu,pre),option > :is(option,optgroup),"
    f":is(a,legend,p,{_LISTINGS},{_HEADINGS}) > fieldset,"
    f":is(address,dd,dir,dt,menu,p,{_LISTINGS}) > :is(dd,dl,dt),"
    f"p > :is(address,blockquote,dir,div,hr,menu,ol,title,xmp,{_LISTINGS},{_HEADINGS})"
)
_FOREIGN_CELLS = ":is(svg,math) :is(caption,colgroup,tbody,td,tfoot,th,thead,tr)"
_SPECIAL = (*_VOID, "noscript", "plaintext", "selectedcontent", "template", "textarea")
# The first two letters are spelt out, since the engine passes over other tags faster that way.
_special_tags = re.compile(
    f"<(?=[bBeEkKnNpPsStTwW][bBeEgGlLmMoOrR])((?i:{'|'.join(_SPECIAL)}))".encode()
).findall
_flat_tags = re.compile(rb"<(?:br|img|input|li|option|p|td|tr)[\s/>]", re.I).findall  # never nest


def parse(source: bytes, url: str | None) -> Any:
    """The root of a page that is given in UTF-8."""
    page = _Page(_less_deep(source))
    parser = BrowserTreeParser(encoding="utf-8", huge_tree=True)
    unsought = f"{_UNLIKELY},{_FOREIGN_CELLS}"
    if page.shield(page.likely) - _VOID:  # Where there is one fault there are more.
        page.shield(_UNLIKELY)
        unsought = _FOREIGN_CELLS
    root = etree.fromstring(page.written(), parser, base_url=url)
    if _may_have_ended_early(parser.error_log) and page.shield(unsought):
        root = etree.fromstring(page.written(), parser, base_url=url)
    root = whole_html(root, page.written)
    if page.has_shields:
        etree.strip_tags(root, _SHIELD)
    return root


def _less_deep(source: bytes) -> bytes:
    """For most tags lexbor looks through all open elements, so depth takes its square in time."""
    if len(source) < 3 * _MOST_UNCLOSED:
        return source
    unclosed = source.count(b"<") - 2 * source.count(b"</")
    if unclosed <= _MOST_UNCLOSED or unclosed - len(_flat_tags(source)) <= _MOST_UNCLOSED:
        return source
    # More tags need no end, so libxml2 is asked how deep the page is where it stops reading.
    root: Any = etree.fromstring(source, etree.HTMLParser(encoding="utf-8", huge_tree=True))
    last = [] if root is None else root.xpath("/*[last()]")
    for _ in range(_MOST_LEVELS):
        if not last:
            return source
        last = list(islice(last[0].iterchildren("*", reversed=True), 1))
    return flattened(source)


def _may_have_ended_early(errors: Any) -> bool:
    mismatch = etree.ErrorTypes.ERR_TAG_NAME_MISMATCH
    return len(errors) >= _FULL_LOG or any(error.type == mismatch for error in errors)


class _Page:
    """lexbor's tree. A search of it is dear, so the source is asked first which tags it has."""

    def __init__(self, source: bytes, is_fragment: bool = False) -> None:
        self.has_shields = False
        self._tags = {tag.lower().decode() for tag in set(_special_tags(source))}
        options = 0 if "selectedcontent" in self._tags else LexborDocumentOptions.WO_EVENTS
        self._tree = LexborHTMLParser(
            source, is_fragment, options=options, scripting=not is_fragment
        )
        self._templates = self._tree.template_fragments() if "template" in self._tags else []
        for template in self._templates:
            self._templates += template.template_fragments()
        if "noscript" in self._tags and not is_fragment:
            self._balance_noscripts()
        if "textarea" in self._tags:
            # lexbor reopens an unclosed <b> inside one, where a browser has only text.
            for element in self._find("textarea > *"):
                element.replace_with(element.text())
        self.likely = ",".join([*self._tags & _VOID, _LIKELY])

    def _find(self, css: str) -> list[LexborNode]:
        found = self._tree.css(css)
        for template in self._templates:
            found += template.css(css)
        return found

    def shield(self, css: str) -> set[str | None]:
        """Gives the tags that it has found."""
        elements = self._find(css)
        for element in elements:
            shield = self._tree.create_node(_SHIELD)
            element.insert_before(shield, move=True)
            shield.insert_child(element, move=True)
            self.has_shields = True
        return {element.tag for element in elements}

    def _balance_noscripts(self) -> None:
        """They hold text, of which libxml2 makes elements. Those must end where the text does."""
        for noscript in self._find("noscript"):
            text = noscript.first_child
            if text is None or not text.is_text_node or text.next is not None:
                continue
            content = _Page((text.text_content or "").encode(), is_fragment=True)
            self.has_shields |= bool(content.shield(content.likely))
            text.replace_with("" if "plaintext" in content._tags else content.written())

    def written(self) -> bytes:
        markup = self._tree.html or ""
        # Nothing ends a <plaintext>, so the end tags after it would be read as its text.
        if "plaintext" in self._tags and self._find("plaintext"):
            markup = markup.rpartition("</plaintext>")[0]
        return markup.encode()
