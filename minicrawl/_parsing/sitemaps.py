"""Reading sitemaps, in XML or as text, and finding them in robots.txt."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any
from urllib.parse import urljoin

from lxml import etree

from minicrawl._components.refusals import LeftOut
from minicrawl._decoding import decode

_COMMENT_OR_ROOT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?:[\w.-]{1,40}:)?(urlset|sitemapindex)[\s>/]", re.S
)
_ROBOTS_LINE = re.compile(r"^[ \t]*(?:sitemap|user-agent)[ \t]*:", re.I | re.M)
_FIRST_TAG = re.compile(r"\s*<")
_URL_LINE = re.compile(r"https?://\S", re.I)
# Sites often forget to escape the ampersands of a query, and the parser would drop what follows.
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d{1,8}|#x[0-9a-fA-F]{1,8});)")


class Sitemap:
    """Iterates over entries: dicts with ``loc``, any other fields, and ``alternate`` URLs.

    ``type`` is ``"urlset"`` or ``"sitemapindex"``, or empty for what is no sitemap.
    """

    xmliter = LeftOut("Iterate over the Sitemap itself.")

    def __init__(self, xmltext: bytes | str) -> None:
        self._text = _text(xmltext)
        self._is_xml = bool(_FIRST_TAG.match(self._text))
        self._loaded: list[dict[str, Any]] | None = None
        self.type = ""
        if root := next(
            (found for found in _COMMENT_OR_ROOT.finditer(self._text) if found[1]), None
        ):
            # Starting at the root skips the DTD, so no entity is ever defined.
            self._text, self.type, self._is_xml = self._text[root.start() :], root[1], True
        elif not self._is_xml and not _ROBOTS_LINE.search(self._text) and any(self._text_entries()):
            self.type = "urlset"

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self._loaded is not None or not self.type:
            return iter(self._loaded or ())
        return self._xml_entries() if self._is_xml else self._text_entries()

    def load(self) -> Sitemap:
        """Parse all entries now, and let go of the text."""
        self._loaded, self._text = list(self), ""
        return self

    def _text_entries(self) -> Iterator[dict[str, Any]]:
        lines = (line.strip() for line in self._text.splitlines())
        return ({"loc": line} for line in lines if _URL_LINE.match(line))

    def _xml_entries(self) -> Iterator[dict[str, Any]]:
        events = etree.iterparse(
            BytesIO(_escape_ampersands(self._text).encode()),
            recover=True,
            resolve_entities=False,
            remove_comments=True,
            remove_pis=True,
        )
        with suppress(etree.XMLSyntaxError):
            for _, element in events:
                parent = element.getparent()
                if parent is None or _name(element) not in ("url", "sitemap"):
                    continue
                entry = _entry(element)
                if entry.get("loc"):
                    yield entry
                    element.clear()
                    while element.getprevious() is not None:
                        del parent[0]


def _escape_ampersands(text: str) -> str:
    first, *rest = text.split("<![CDATA[")
    pieces = [_BARE_AMPERSAND.sub("&amp;", first)]
    for piece in rest:
        literal, end, markup = piece.partition("]]>")
        pieces.append(literal + end + _BARE_AMPERSAND.sub("&amp;", markup))
    return "<![CDATA[".join(pieces)


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _entry(element: Any) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for child in element:
        name = _name(child)
        if name != "link":
            entry[name] = (child.text or "").strip()
        elif "href" in child.attrib:
            entry.setdefault("alternate", []).append(child.get("href"))
    return entry


def _text(data: bytes | str) -> str:
    return data.removeprefix("\ufeff") if isinstance(data, str) else decode(data)[1]


def sitemap_urls_from_robots(
    robots_text: bytes | str, base_url: str | None = None
) -> Iterator[str]:
    """The URLs of the ``Sitemap:`` lines."""
    for line in _text(robots_text).splitlines():
        name, _, value = line.partition(":")
        address = re.split(r"\s#", value, maxsplit=1)[0].strip()
        if name.strip().lower() == "sitemap" and address:
            try:
                yield urljoin(base_url or "", address)
            except ValueError:
                continue
