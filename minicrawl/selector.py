"""Selecting parts of a page with CSS, XPath or JMESPath."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from weakref import ref

import parsel
from lxml import etree
from parsel.utils import extract_regex

from minicrawl._html.whole import check_xml, whole_html
from minicrawl._selecting.lazylist import LazyList
from minicrawl._selecting.page import ROOT, Page, Spot
from minicrawl._selecting.queries import Kind, Query, css_query, xpath_query
from minicrawl._selecting.source import is_plain_utf8, parse
from minicrawl._selecting.tags import tag_of

__all__ = ["Selector", "SelectorList"]

_NO_ROOT = object()  # None is a root, in JSON.
_NO_TREE = etree.Element("html")
_NO_PAGE = Page(lambda: None, None)  # for elements that came from elsewhere
# An older parsel marks them so, and its jmespath() fails on any other string.
_STRINGS_MAY_BE_JSON = parsel.Selector(root="{}", type="html").type == "json"
_may_be_json = re.compile(r"\s*[\[{]").match
_starts_with_a_tag = re.compile(r"\s*<").match


class SelectorList(parsel.SelectorList["Selector"]):
    """The results of a query."""


class Selector(parsel.Selector):
    """A parsel selector that can be built from a response."""

    __slots__ = ["_node", "_page", "_response"]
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
            parser = getattr(response, "html_parser", None) if type in ("html", None) else None
            # Whatever else it starts with may be JSON to an older parsel.
            if parser == "lxml" and type and not kwargs and _starts_with_a_tag(response.text):
                self._read_when_needed(response)
                return
            kwargs.setdefault("base_url", response.url)
            if parser == "html5":
                self._read_as_browser(response, type, kwargs)
                return
            text = response.text
        elif text is not None:
            type = type or "html"
        super().__init__(text=text, type=type, **kwargs)
        if self.type == "html":
            source = partial(_in_utf8, text, kwargs) if kwargs.get("huge_tree", True) else None
            self.root = whole_html(self.root, source)
        elif self.type == "xml":
            check_xml(self.root)

    def _read_when_needed(self, response: Any) -> None:
        super().__init__(type="html", root=_NO_TREE)
        source = response.body if is_plain_utf8(response) else response.text
        self._page = Page(partial(parse, source, response.url), response._reading(source))
        self._node: Any = ROOT

    def _read_as_browser(self, response: Any, type: str | None, kwargs: dict[str, Any]) -> None:
        from minicrawl._html import html5

        text = response.text
        if type is None or _may_be_json(text):
            super().__init__(text=text, type=type, **kwargs)
        else:
            super().__init__(type=type, **{**kwargs, "root": _NO_TREE})
        if self.type == "html":
            source = response.body if is_plain_utf8(response) else text.encode()
            self.root = html5.parse(source, kwargs["base_url"])

    @property
    def root(self) -> Any:
        return self._page.expose(self._node)

    @root.setter
    def root(self, root: Any) -> None:
        self._node = root
        self._page = _NO_PAGE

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

    # Queries. What is out of the ordinary is left to parsel, and so are the errors.

    def css(self, query: str) -> SelectorList:
        if self._is_ordinary(query):
            try:
                compiled = css_query(query)
                if not compiled.has_prefix:
                    return self._select(compiled)
            except etree.XPathError:
                pass
        return super().css(query)  # type: ignore[return-value]

    def xpath(
        self, query: str, namespaces: Mapping[str, str] | None = None, **kwargs: Any
    ) -> SelectorList:
        if not (namespaces or kwargs) and self._is_ordinary(query):
            try:
                compiled = xpath_query(query)
                if not compiled.has_prefix:
                    return self._select(compiled)
            except etree.XPathError:
                pass
        return super().xpath(query, namespaces, **kwargs)  # type: ignore[return-value]

    def _is_ordinary(self, query: Any) -> bool:
        return (
            type(self) is Selector
            and type(query) is str
            and self.type == "html"
            and isinstance(self._node, (Spot, etree._Element))
        )

    def _select(self, query: Query) -> SelectorList:
        if query.first_tag and self._node is ROOT and self._page.can_wait:
            values = _values(self, query, None)
            self._page.before_changes(values.getall)
            return values
        found = self._page.select(self._node, query)
        if query.kind is Kind.VALUES:
            return _values(self, query, found)
        if type(found) is not list:
            found = [found]
        if query.kind is Kind.STRING:
            return _values(self, query, found)
        return SelectorList([_found(node, query, self._page, self.namespaces) for node in found])

    def nodes(
        self, *, css: str | None = None, xpath: str | None = None, then: str = ""
    ) -> list[Any]:
        """The lxml elements or strings that a query finds.

        ``then`` is XPath that goes on from what CSS has found in HTML.
        """
        if css is not None and then and self.type == "html":
            xpath = f"({parsel.css2xpath(css)}){then}"
        elif css is not None:
            return [each.root for each in self.css(css)]
        return [each.root for each in self.xpath(xpath or "")]

    # Values

    def get(self) -> Any:
        node = self._node
        if type(node) is str:  # parsel finds that out by failing to serialise it.
            return node
        self._page.needs_tree("outer_html")
        return super().get()

    extract = get

    @property
    def attrib(self) -> dict[str, str]:
        if self._is_ordinary(""):
            return self._page.tag(self._node).attributes
        return super().attrib

    def __bool__(self) -> bool:
        return self._is_ordinary("") or super().__bool__()


class _Values(LazyList, SelectorList):
    """Strings that a query has found, or will. They get selectors only if those are asked for.

    Filling changes the class, and a method that was taken before may be called after. So none of
    them looks up another on ``self``.
    """

    _page: Page
    _namespaces: dict[str, str]
    _query: Query
    _strings: list[str] | None

    def __new__(cls, selectors: Any = ()) -> Any:
        """For whoever makes another list of the same class, as parsel and itemadapter do."""
        return SelectorList(selectors)

    def fill(self) -> None:
        strings = _strings_of(self)
        # Another thread may be filling it too, and must find it neither empty nor doubled.
        selectors = [_found(each, self._query, _NO_PAGE, self._namespaces) for each in strings]
        list.__setitem__(self, slice(None), selectors)
        self.__class__ = SelectorList  # type: ignore[assignment]

    def __len__(self) -> int:
        return len(_strings_of(self))

    def get(self, default: Any = None) -> Any:
        page = self._page
        if self._strings is None:
            value = self._query.first(page.element(ROOT))
            return default if value is None else value
        return self._strings[0] if self._strings else default

    def getall(self) -> list[str]:
        return _strings_of(self).copy()

    def re(self, regex: Any, replace_entities: bool = True) -> list[str]:
        return list(_matches(regex, _strings_of(self), replace_entities))

    def re_first(self, regex: Any, default: Any = None, replace_entities: bool = True) -> Any:
        return next(_matches(regex, _strings_of(self), replace_entities), default)

    extract = getall
    extract_first = get


def _values(parent: Selector, query: Query, strings: list[str] | None) -> _Values:
    values = list.__new__(_Values)
    values._page = parent._page if strings is None else _NO_PAGE
    values._namespaces = parent.namespaces
    values._query = query
    values._strings = strings
    return values


def _strings_of(values: _Values) -> list[str]:
    page = values._page  # Read first, as another thread may let go of it.
    if values._strings is None:
        values._strings = page.select(ROOT, values._query)
        values._page = _NO_PAGE
    return values._strings


def _matches(regex: Any, strings: list[str], replace_entities: bool) -> Iterator[str]:
    if not strings:
        return
    pattern = re.compile(regex) if isinstance(regex, str) else regex
    is_plain = pattern.groups <= 1 and not pattern.groupindex
    for string in strings:
        if is_plain and "&" not in string:  # parsel would flatten nothing, and replace no entity.
            yield from pattern.findall(string)
        else:
            yield from extract_regex(pattern, string, replace_entities)


def _found(node: Any, query: Query, page: Page, namespaces: dict[str, str]) -> Selector:
    """What parsel's constructor would make, in a third of the time."""
    if _STRINGS_MAY_BE_JSON and type(node) is str:
        return Selector(root=node, type="html", namespaces=namespaces, _expr=query.xpath)
    selector = Selector.__new__(Selector)
    selector._node = node
    selector._page = _NO_PAGE if type(node) is str else page
    selector._response = None
    selector._expr = query.xpath
    selector._huge_tree = True
    selector._text = None
    selector.type = "html"
    selector.namespaces = namespaces.copy()
    return selector


def link_in(selector: Any) -> Any:
    """The string that a selector holds, or the ``Tag`` of its element."""
    if isinstance(selector, Selector) and type(selector._node) is Spot:
        return selector._page.tag(selector._node)
    node = selector._node if isinstance(selector, Selector) else selector.root
    return tag_of(node) if etree.iselement(node) else node


def strings_in(selectors: Any) -> list[str] | None:
    """If they are known to hold nothing else."""
    return selectors.getall() if type(selectors) is _Values else None


def _in_utf8(text: str | None, arguments: dict[str, Any]) -> bytes:
    if text is None:
        text = arguments["body"].decode(arguments.get("encoding", "utf-8"), "replace")
    return text.replace("\0", "").encode()
