"""The link extractor, which reads the page's scan or lxml's tree directly."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from minicrawl.http import TextResponse
from minicrawl.link import Link
from minicrawl.urls import (
    CACHE_SIZE,
    LONGEST_CACHED,
    LinkResolver,
    canonical_url,
    url_has_any_extension,
    url_is_from_any_domain,
)

if TYPE_CHECKING:
    from minicrawl._selecting.links import Anchor
    from minicrawl.selector import Selector

__all__ = ["IGNORED_EXTENSIONS", "LxmlLinkExtractor"]

_EXTENSIONS_BY_KIND = {
    "archive": "7z 7zip bz2 dmg iso rar tar tar.gz xz zip",
    "audio": "aac aiff au m4a mid mp3 ogg ra wav wma",
    "document": "doc docb docm docx dotm dotx odg odp ods odt pdf ps pst",
    "image": "ai bmp cdr drw dxf eps gif ico jpeg jpg mng pct png psp svg tif tiff webp",
    "program": "apk bat bin cpl exe hta jar msi msp py rb sh",
    "slides and sheets": "potm potx pps ppt pptm pptx xls xlsm xlsx xltm xltx",
    "video": "3gp asf asx avi flv m4v mov mp4 mpg qt rm swf webm wmv",
    "web asset": "css js rss",
}
#: Links to files with these extensions are skipped, unless ``deny_extensions`` is given.
IGNORED_EXTENSIONS = sorted(" ".join(_EXTENSIONS_BY_KIND.values()).split())

_SCHEMES = ("http://", "https://", "ftp://", "file://")
_XHTML = "{http://www.w3.org/1999/xhtml}"
_SPACE = " \t\n\f\r"


class LxmlLinkExtractor:
    """Every option takes one value or many. Patterns are searched for in the absolute URL."""

    def __init__(
        self,
        allow: Any = (),
        deny: Any = (),
        allow_domains: Any = (),
        deny_domains: Any = (),
        restrict_xpaths: Any = (),
        tags: Any = ("a", "area"),
        attrs: Any = ("href",),
        canonicalize: bool = False,
        unique: bool = True,
        process_value: Callable[[Any], Any] | None = None,
        deny_extensions: Any = None,
        restrict_css: Any = (),
        strip: bool = True,
        restrict_text: Any = None,
        deny_tags: Any = (),
        deny_attrs: Any = (),
    ) -> None:
        from parsel import css2xpath

        self.allow_res = [re.compile(pattern) for pattern in _many(allow)]
        self.deny_res = [re.compile(pattern) for pattern in _many(deny)]
        self.restrict_text = [re.compile(pattern) for pattern in _many(restrict_text)]
        self.allow_domains = set(_many(allow_domains))
        self.deny_domains = set(_many(deny_domains))
        self.restrict_xpaths = (*_many(restrict_xpaths), *map(css2xpath, _many(restrict_css)))
        extensions = IGNORED_EXTENSIONS if deny_extensions is None else _many(deny_extensions)
        self.deny_extensions = {f".{extension.lstrip('.').lower()}" for extension in extensions}
        self.canonicalize = canonicalize
        self.unique = unique
        self.strip = strip
        self.process_value = process_value
        self._deny_tags, self._deny_attrs = set(_many(deny_tags)), set(_many(deny_attrs))
        self._tags = set(_many(tags))
        self._attrs = set(_many(attrs)) - self._deny_attrs
        self._restrict_css = dict(
            zip(map(css2xpath, _many(restrict_css)), _many(restrict_css), strict=True)
        )
        self._extension_verdicts: dict[str, bool] = {}

    def matches(self, url: str) -> bool:
        """Whether the patterns and domains let the URL through."""
        if self.allow_res:
            for pattern in self.allow_res:
                if pattern.search(url):
                    break
            else:
                return False
        if self.deny_res and any(pattern.search(url) for pattern in self.deny_res):
            return False
        if self.allow_domains and not url_is_from_any_domain(url, self.allow_domains):
            return False
        return not (self.deny_domains and url_is_from_any_domain(url, self.deny_domains))

    def extract_links(self, response: TextResponse) -> list[Link]:
        """The links that pass every filter, in the order of the page."""
        from minicrawl.selector import Selector

        page = response.selector
        if page.type not in ("html", "xml"):
            page = Selector.as_html(response)
        links: Iterable[Link]
        if type(self)._extract_links is LxmlLinkExtractor._extract_links:
            anchors: Iterable[Anchor] | None = self._scanned(page)
            if anchors is None:
                anchors = self._anchors(self._roots(page))
            links = self._links(anchors, response.link_resolver.resolve, response.urljoin)
        else:
            about = (response.url, response.encoding, response.base_url)
            roots = self._roots(page, is_for_user=True)
            parts = (Selector(root=root, type=page.type) for root in roots)
            links = chain.from_iterable(self._extract_links(part, *about) for part in parts)
        return self._process_links(list(filter(self._link_allowed, links)))

    def _roots(self, page: Selector, is_for_user: bool = False) -> list[Any]:
        parts = [part for xpath in self.restrict_xpaths for part in page.xpath(xpath)]
        if not self.restrict_xpaths:
            parts = [page]
        return [part.root if is_for_user else part._page.element(part._node) for part in parts]

    def _extract_links(
        self, selector: Any, response_url: str, response_encoding: str, base_url: str
    ) -> list[Link]:
        """The links of one part of a page, before the filters. Subclasses call or override it."""
        is_local = response_url.startswith("file:")
        resolve = LinkResolver(base_url, response_encoding, is_local=is_local).resolve
        links = list(
            self._links(self._anchors([selector.root]), resolve, partial(urljoin, base_url))
        )
        return _first_of_each(links) if self.unique else links

    def _links(
        self, anchors: Iterable[Anchor], resolve: Callable[[str], str], join: Callable[[str], str]
    ) -> Iterator[Link]:
        for value, text, rel in anchors:
            if self.process_value is not None:
                try:
                    # The function sees the page's own characters, as its patterns expect.
                    absolute = join(value.strip(_SPACE) if self.strip else value)
                except ValueError:
                    continue
                value = self.process_value(absolute)
                if value is None:
                    continue
            try:
                url = resolve(value)
            except ValueError:
                continue
            nofollow = rel is not None and "nofollow" in rel.lower().replace(",", " ").split()
            yield Link(url, text, "", nofollow)

    def _scanned(self, page: Selector) -> list[Anchor] | None:
        if not page._page.is_scanned:
            return None
        from minicrawl._selecting.links import scanned_anchors

        # Regions may overlap, and a scan finds each link once.
        if len(self._attrs) != 1 or (self.restrict_xpaths and not self.unique):
            page._page.needs_tree("unsupported_query")
            return None
        [attribute] = self._attrs
        tags = tuple(sorted(self._tags - self._deny_tags))
        regions = tuple((each, self._restrict_css.get(each)) for each in self.restrict_xpaths)
        skips_repeats = self.unique and not self.restrict_text
        return scanned_anchors(page._page, tags, attribute, regions, skips_repeats)

    def _anchors(self, roots: list[Any]) -> Iterator[Anchor]:
        from lxml.etree import tostring

        names = [prefix + tag for tag in self._tags for prefix in ("", _XHTML)]
        elements: Iterable[Any] = chain.from_iterable(
            root.iter("*" if "*" in self._tags else names)
            for root in roots
            if names and hasattr(root, "iter")
        )
        if self._deny_tags:
            elements = (e for e in elements if e.tag.removeprefix(_XHTML) not in self._deny_tags)
        attrs, denied, takes_all = self._attrs, self._deny_attrs, "*" in self._attrs
        only = next(iter(attrs)) if len(attrs) == 1 and not takes_all else None
        # Pages repeat their links, and a repeat can differ only in its text.
        skips_repeats, seen = self.unique and not self.restrict_text, set()
        for element in elements:
            if only:
                values = [element.get(only)]
            else:
                values = [
                    v for k, v in element.items() if k in attrs or (takes_all and k not in denied)
                ]
            for value in values:
                if value is not None and value not in seen:
                    if skips_repeats:
                        seen.add(value)
                    text = tostring(element, method="text", encoding="unicode", with_tail=False)
                    yield value, text, element.get("rel")

    def _link_allowed(self, link: Link) -> bool:
        url = link.url
        if not url.startswith(_SCHEMES) or not self.matches(url):
            return False
        if self.deny_extensions and self._has_denied_extension(url.partition("#")[0]):
            return False
        return not self.restrict_text or any(p.search(link.text) for p in self.restrict_text)

    def _has_denied_extension(self, url: str) -> bool:
        verdicts = self._extension_verdicts
        verdict = verdicts.get(url)
        if verdict is None:
            verdict = url_has_any_extension(url, self.deny_extensions)
            if len(verdicts) >= CACHE_SIZE:
                verdicts.clear()
            if len(url) <= LONGEST_CACHED:
                verdicts[url] = verdict
        return verdict

    def _process_links(self, links: list[Link]) -> list[Link]:
        if self.canonicalize:
            for link in links:
                link.url = canonical_url(link.url)
        return _first_of_each(links) if self.unique else links


def _first_of_each(links: list[Link]) -> list[Link]:
    first: dict[str, Link] = {}
    for link in links:
        first.setdefault(link.url, link)
    return list(first.values())


def _many(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
