"""Responses that can be read as text, and searched."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from minicrawl._decoding import decode
from minicrawl.exceptions import ConfigurationError
from minicrawl.http.request import Request
from minicrawl.http.response import Response
from minicrawl.link import Link
from minicrawl.urls import join_url

if TYPE_CHECKING:
    from minicrawl._selecting.lessons import Lesson
    from minicrawl._selecting.reading import Reading
    from minicrawl.selector import Selector, SelectorList

__all__ = ["TextResponse"]

_NONE = object()
_LINK_TAGS = ("a", "area", "link")
_HIDDEN_BASES = "template base::attr(href), svg base::attr(href)"
_FIRST_BASE = "//base[not(ancestor::template or ancestor::svg)]/@href"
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
    _lesson: Callable[[], Lesson | None] | None = None  # of its callback, if it may be scanned
    _cached_reading: Reading | None = None
    _cached_decoded_json: Any = _NONE
    _cached_base_url: str | None = None

    def __init__(self, *args: Any, encoding: str | None = None, **kwargs: Any) -> None:
        self._encoding = encoding
        super().__init__(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lesson": None, "_cached_reading": None}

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
        is_html5 = checked_html_parser(name, 'meta["html_parser"]') == "html5"
        # A browser reads XHTML as XML, and lxml's tree is nearer to that.
        is_xhtml = is_html5 and b"xhtml" in (self.headers.get(b"Content-Type") or b"").lower()
        return "html5" if is_html5 and not is_xhtml else "lxml"

    def _reading(self, source: str | bytes) -> Reading | None:
        """One scan serves every selector that is made from this response."""
        if self._lesson is not None:
            lesson = self._lesson()
            self._lesson = None
            self._cached_reading = None if lesson is None else lesson.read(self.url, source)
        return self._cached_reading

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
        return self.selector.css(query)

    def xpath(self, query: str, **kwargs: Any) -> SelectorList:
        return self.selector.xpath(query, **kwargs)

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
        href = self.xpath("//base/@href").get()
        if href is not None and self.css(_HIDDEN_BASES):
            href = self.xpath(_FIRST_BASE).get()
        if href is not None:
            with suppress(ValueError):
                url = join_url(self.url, href, self.encoding)
                return None if url.startswith(("data:", "javascript:")) else url
        return None

    def _address_of(self, link: Any) -> str:
        if isinstance(link, Link):
            return link.url
        if isinstance(link, str):
            return link
        from parsel import Selector

        from minicrawl.selector import link_in

        if isinstance(link, Selector):
            return _address_in(link_in(link))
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
        if css is not None:
            urls = self.css(_for_addresses(css))
        elif xpath is not None:
            urls = self.xpath(xpath)
        assert urls is not None
        if hasattr(urls, "getall"):
            urls = _addresses_in(urls)
        return super().follow_all(urls, *args, **kwargs)


def checked_html_parser(name: Any, where: str) -> str:
    if name not in ("auto", "lxml", "html5"):
        raise ConfigurationError(f'{where} is {name!r}. It must be "auto", "lxml" or "html5".')
    return str(name)


def _address_in(link: Any) -> str:
    if isinstance(link, str):
        return link
    name, attributes = link if isinstance(link, tuple) else (link, {})
    if name not in _LINK_TAGS:
        raise ValueError(f"Only <a>, <area> and <link> elements can be followed, not {name!r}")
    address: str | None = attributes.get("href")
    if address is None:
        raise ValueError(f"This <{name}> element has no href to follow")
    return address


@lru_cache(256)
def _for_addresses(css: str) -> str:
    from minicrawl._selecting.queries import css_query

    return f"{css.rstrip()}::attr(href)" if css_query(css).tag in _LINK_TAGS else css


def _addresses_in(selectors: Any) -> list[str]:
    from minicrawl.selector import link_in, strings_in

    strings = strings_in(selectors)
    if strings is not None:
        return strings
    found = (
        link if isinstance(link, str) else link[1].get("href")
        for link in map(link_in, selectors)
        if isinstance(link, str) or (isinstance(link, tuple) and link[0] in _LINK_TAGS)
    )
    return [address for address in found if address is not None]
