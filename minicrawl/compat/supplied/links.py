"""The extractor without rules, which older link extractors are built on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from lxml import etree
from w3lib.html import strip_html5_whitespace
from w3lib.url import canonicalize_url, safe_url_string

from minicrawl.compat.utils.misc import rel_has_nofollow
from minicrawl.http import TextResponse
from minicrawl.link import Link
from minicrawl.utils.python import unique as firsts

NameTest = str | Callable[[str], bool]


class LxmlParserLinkExtractor:
    def __init__(
        self,
        tag: NameTest = "a",
        attr: NameTest = "href",
        process: Callable[[str], str | None] | None = None,
        unique: bool = False,
        strip: bool = True,
        canonicalized: bool = False,
    ) -> None:
        self.scan_tag, self.scan_attr = (
            each.__eq__ if isinstance(each, str) else each for each in (tag, attr)
        )
        self.process_attr = process or str
        self.unique = unique
        self.strip = strip
        self.link_key = lambda link: (
            link.url if canonicalized else canonicalize_url(link.url, keep_fragments=True)
        )

    def extract_links(self, response: TextResponse) -> list[Link]:
        links = list(self._links_in(response))
        return firsts(links, key=self.link_key) if self.unique else links

    def _links_in(self, response: TextResponse) -> Iterator[Link]:
        for element in response.selector.root.iter(etree.Element):
            if not self.scan_tag(element.tag.rpartition("}")[2]):
                continue
            for name in filter(self.scan_attr, element.attrib):
                with suppress(ValueError):  # No URL.
                    yield from self._link_of(element, element.get(name), response)

    def _link_of(self, element: Any, value: str, response: TextResponse) -> Iterator[Link]:
        address = strip_html5_whitespace(value) if self.strip else value
        if (url := self.process_attr(urljoin(response.base_url, address))) is not None:
            url = urljoin(response.url, safe_url_string(url, response.encoding))
            text = "".join(element.itertext())
            yield Link(url, text, nofollow=rel_has_nofollow(element.get("rel")))
