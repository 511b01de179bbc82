"""Selecting parts of a page with CSS, XPath or JMESPath."""

from __future__ import annotations

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import lru_cache, partial
from typing import Any
from weakref import ref

import parsel
from lxml import etree

from minicrawl._html.whole import check_xml, whole_html

__all__ = ["Selector", "SelectorList"]

_NO_ROOT = object()  # None is a root, in JSON.
_NO_TREE = etree.Element("html")
_may_be_json = re.compile(r"\s*[\[{]").match


class SelectorList(parsel.SelectorList["Selector"]):
    """The results of a query."""


class Selector(parsel.Selector):
    """A parsel selector that can be built from a response."""

    __slots__ = ["_response"]
    selectorlist_cls = SelectorList  # type: ignore[assignment]

    def __init__(
        self,
        response: Any = None,
        text: str | None = None,
        type: str | None = None,
        root: Any = _NO_ROOT,
        **kwargs: Any,
    ) -> None:
        self._response = response
        if root is not _NO_ROOT:
            if response is None and text is None:
                super().__init__(type=type, root=root, **kwargs)
                return
            kwargs["root"] = root
        if response is not None:
            if text is not None:
                raise ValueError("Selector takes a response or a text, not both")
            type = type or getattr(response, "selector_type", None)
            kwargs.setdefault("base_url", response.url)
            if type in ("html", None) and getattr(response, "html_parser", None) == "html5":
                self._read_as_browser(response, type, kwargs)
                return
            text = response.text
            if type == "html" and text and _is_plain_utf8(response):
                # The bytes are the text, so parsel need not encode it again.
                text, kwargs["body"] = None, response.body
        elif text is not None:
            type = type or "html"
        super().__init__(text=text, type=type, **kwargs)
        if self.type == "html":
            source = partial(_in_utf8, text, kwargs) if kwargs.get("huge_tree", True) else None
            self.root = whole_html(self.root, source)
        elif self.type == "xml":
            check_xml(self.root)

    def _read_as_browser(self, response: Any, type: str | None, kwargs: dict[str, Any]) -> None:
        from minicrawl._html import html5

        text = response.text
        if type is None or _may_be_json(text):
            super().__init__(text=text, type=type, **kwargs)
        else:
            super().__init__(type=type, **{**kwargs, "root": _NO_TREE})
        if self.type == "html":
            source = response.body if _is_plain_utf8(response) else text.encode()
            self.root = html5.parse(source, kwargs["base_url"])

    def get(self) -> Any:
        root = self.root
        # parsel finds that out by failing to serialise it.
        return root if type(root) is str else super().get()

    extract = get

    @classmethod
    def kept_by(cls, response: Any) -> Selector:
        """One that does not keep its response alive, so that the tree is freed along with that."""
        selector = cls(response)
        selector._response = ref(response)
        return selector

    @property
    def response(self) -> Any:
        return self._response() if isinstance(self._response, ref) else self._response

    @response.setter
    def response(self, response: Any) -> None:
        self._response = response

    @classmethod
    def as_html(cls, response: Any) -> Selector:
        """The response read as HTML, whatever it claims to be."""
        selector: Selector = response.selector
        if selector.type == "json":
            # The tag is implied anyway. Without it, parsel before 1.12 would insist on JSON.
            return cls(text=f"<html>{response.text}", base_url=response.url)
        return selector if selector.type == "html" else cls(response, type="html")

    def nodes(
        self, *, css: str | None = None, xpath: str | None = None, then: str = ""
    ) -> list[Any]:
        """The lxml elements or strings that a query finds, without a selector around each.

        ``then`` is XPath that goes on from what CSS has found in HTML.
        """
        if css is not None and self.type == "html":
            return _compiled(css, then)(self.root)  # type: ignore[no-any-return]
        return [each.root for each in (self.xpath(xpath or "") if css is None else self.css(css))]


def _in_utf8(text: str | None, arguments: dict[str, Any]) -> bytes:
    if text is None:
        text = arguments["body"].decode(arguments.get("encoding", "utf-8"), "replace")
    return text.replace("\0", "").encode()


def _is_plain_utf8(response: Any) -> bool:
    has_mark = response.body.startswith((BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE))
    return response.encoding == "utf-8" and not has_mark and "\ufffd" not in response.text


@lru_cache(256)
def _compiled(css: str, then: str) -> etree.XPath:
    return etree.XPath(f"({parsel.css2xpath(css)}){then}", smart_strings=False)
