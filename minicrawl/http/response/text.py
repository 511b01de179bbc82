"""Responses that can be read as text, and searched."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from minicrawl._decoding import decode
from minicrawl.exceptions import ConfigurationError
from minicrawl.http.request import Request
from minicrawl.http.response import Response
from minicrawl.link import Link
from minicrawl.urls import join_url

if TYPE_CHECKING:
    from minicrawl.selector import Selector, SelectorList

__all__ = ["TextResponse"]

_NONE = object()
_LINK_TAGS = ("a", "area", "link")
_LINK_ADDRESSES = "[self::a or self::area or self::link]/@href"
_may_have_base = re.compile(r"<[bB][aA][sS][eE][\s/]").search


class TextResponse(Response):
    """A response with ``text``, ``css``, ``xpath`` and ``json``."""

    attributes = (*Response.attributes, "encoding")

    #: How selectors read the body. None lets them judge by the content.
    selector_type: str | None = None

    #: The parser for HTML, unless the request names one.
    default_html_parser = "lxml"

    _decoded: tuple[str, str] | None = None
    _cached_selector: Selector | None = None
    _awaits_request = False
    _cached_decoded_json: Any = _NONE
    _cached_base_url: str | None = None

    def __init__(self, *args: Any, encoding: str | None = None, **kwargs: Any) -> None:
        self._encoding = encoding
        super().__init__(*args, **kwargs)

    def _set_body(self, body: bytes | str | None) -> None:
        if isinstance(body, str):
            if self._encoding is None:
                raise TypeError(
                    f"{type(self).__name__} needs an encoding to take a str as its body"
                )
            body = body.encode(self._encoding)
        super()._set_body(body)

    def _decode(self) -> tuple[str, str]:
        if self._decoded is None:
            if self._encoding:
                content_type = f"text/html; charset={self._encoding}"
            else:
                content_type = (self.headers.get(b"Content-Type") or b"").decode("latin-1")
            self._decoded = decode(self.body, content_type, self.url)
        return self._decoded

    @property
    def encoding(self) -> str:
        return self._encoding or self._decode()[0]

    @property
    def text(self) -> str:
        return self._decode()[1]

    def json(self) -> Any:
        if self._cached_decoded_json is _NONE:
            # JSON is Unicode whatever the headers say, unless its bytes show otherwise.
            try:
                self._cached_decoded_json = json.loads(self._body)
            except UnicodeDecodeError:
                self._cached_decoded_json = json.loads(self.text)
        return self._cached_decoded_json

    @property
    def html_parser(self) -> str:
        """``"lxml"`` or ``"html5"``: whose tree the selectors see."""
        meta = None if self.request is None else self.request._meta
        name = meta.get("html_parser") if meta else None
        if name is None:
            return self.default_html_parser
        return checked_html_parser(name, 'meta["html_parser"]')

    @property
    def selector(self) -> Selector:
        if self._cached_selector is None:
            from minicrawl.selector import Selector

            self._cached_selector = Selector.kept_by(self)
            if self.request is None:
                self._awaits_request = True
        elif self._awaits_request and self.request is not None:
            # A middleware has read this response before it had its request, which names the parser.
            self._awaits_request = False
            if self.html_parser != self.default_html_parser:
                self._cached_selector = type(self._cached_selector).kept_by(self)
        return self._cached_selector

    def css(self, query: str) -> SelectorList:
        return self.selector.css(query)  # type: ignore[return-value]

    def xpath(self, query: str, **kwargs: Any) -> SelectorList:
        return self.selector.xpath(query, **kwargs)  # type: ignore[return-value]

    def jmespath(self, query: str, **kwargs: Any) -> SelectorList:
        return self.selector.jmespath(query, **kwargs)  # type: ignore[return-value]

    def markdown(self) -> str:
        """The page's main content, without its menus, and with absolute links."""
        from minicrawl._html.content import Content
        from minicrawl._html.markdown import to_markdown

        return to_markdown(Content(self._html_root()), self.link_resolver.resolve)

    def structured_data(self) -> dict[str, Any]:
        """What the page states about itself, under ``json-ld``, ``microdata`` and ``opengraph``."""
        from minicrawl._html.structured import structured_data

        return structured_data(self._html_root(), self.url, self.link_resolver.resolve)

    def _html_root(self) -> Any:
        return type(self.selector).as_html(self).root

    def _link_encoding(self) -> str:
        return self.encoding

    @property
    def base_url(self) -> str:
        if self._cached_base_url is None:
            self._cached_base_url = self._declared_base_url() or self.url
        return self._cached_base_url

    def _declared_base_url(self) -> str | None:
        if self._cached_selector is None and not _may_have_base(self.text):
            return None
        if self.selector.type not in ("html", "xml"):
            return None
        for base in self.selector.root.getroottree().iter("base"):
            href = base.get("href")
            if href is not None and next(base.iterancestors("template", "svg"), None) is None:
                with suppress(ValueError):
                    url = join_url(self.url, href, self.encoding)
                    return None if url.startswith(("data:", "javascript:")) else url
                break
        return None

    def _address_of(self, link: Any) -> str:
        if isinstance(link, Link):
            return link.url
        if hasattr(link, "root"):
            return _address_in(link.root)
        if hasattr(link, "getall"):
            raise ValueError("follow() takes one selector. For a list of them, use follow_all().")
        return super()._address_of(link)

    def follow_all(
        self,
        urls: Iterable[Any] | None = None,
        *args: Any,
        css: str | None = None,
        xpath: str | None = None,
        **kwargs: Any,
    ) -> Iterator[Request]:
        """A request for each link in *urls*, or found by *css* or *xpath*."""
        if (urls is not None) + (css is not None) + (xpath is not None) != 1:
            raise ValueError("follow_all() takes exactly one of urls, css and xpath")
        if css is not None and "::" not in css and self.selector.type == "html":
            urls = self.selector.nodes(css=css, then=_LINK_ADDRESSES)
        elif urls is None:
            urls = _addresses_in(self.selector.nodes(css=css, xpath=xpath))
        elif hasattr(urls, "getall"):
            urls = _addresses_in(selector.root for selector in urls)
        return super().follow_all(urls, *args, **kwargs)


def checked_html_parser(name: Any, where: str) -> str:
    if name not in ("lxml", "html5"):
        raise ConfigurationError(f'{where} is {name!r}. It must be "lxml" or "html5".')
    return str(name)


def _address_in(node: Any) -> str:
    if isinstance(node, str):
        return node
    tag = getattr(node, "tag", None)
    if tag not in _LINK_TAGS:
        raise ValueError(
            f"Only <a>, <area> and <link> elements can be followed, not {tag or node!r}"
        )
    address: str | None = node.get("href")
    if address is None:
        raise ValueError(f"This <{tag}> element has no href to follow")
    return address


def _addresses_in(nodes: Iterable[Any]) -> list[str]:
    found = (
        node if isinstance(node, str) else node.get("href")
        for node in nodes
        if getattr(node, "tag", None) in _LINK_TAGS or isinstance(node, str)
    )
    return [address for address in found if address is not None]
