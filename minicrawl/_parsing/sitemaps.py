"""Reading sitemaps, in XML, RSS, Atom or text, and finding them in robots.txt."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from minicrawl._components.refusals import LeftOut
from minicrawl._decoding import decode
from minicrawl._parsing.xmlfiles import Damage, damaged_utf8, xml_events

_COMMENT_OR_ROOT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?:[\w.-]{1,40}:)?(urlset|sitemapindex|rss|RDF|feed|(?i:html))[\s>/]", re.S
)
_ROBOTS_LINE = re.compile(r"^[ \t]*(?:sitemap|user-agent)[ \t]*:", re.I | re.M)
_FIRST_TAG = re.compile(r"\s*<")
_URL_LINE = re.compile(r"https?://\S", re.I)
# The elements that are entries, by the name of the root.
_ENTRIES = {"rss": "item", "RDF": "item", "feed": "entry"}
_SITEMAP_ENTRIES = "url|sitemap"


class Sitemap:
    """Iterates over entries: dicts with ``loc``, any other fields, and ``alternate`` URLs.

    ``type`` is ``"urlset"`` or ``"sitemapindex"``, or empty for what is no sitemap. An RSS or
    Atom feed is a ``"urlset"``.
    """

    xmliter = LeftOut("Iterate over the Sitemap itself.")

    def __init__(self, xmltext: bytes | str, *, source: str = "The sitemap") -> None:
        self._text = _text(xmltext)
        self._is_xml = bool(_FIRST_TAG.match(self._text))
        self._loaded: list[dict[str, Any]] | None = None
        self._entry = _SITEMAP_ENTRIES
        self.damage = Damage(source)
        self.type = ""
        if root := _root(self._text):
            # Starting at the root skips the DTD, so no entity is ever defined.
            self._text = "\n" * self._text.count("\n", 0, root.start()) + self._text[root.start() :]
            self._is_xml = True
            self._entry = _ENTRIES.get(root[1], _SITEMAP_ENTRIES)
            self.type = "urlset" if root[1] in _ENTRIES else root[1]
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
        damage = self.damage = Damage(self.damage.source)
        names = self._entry.split("|")
        read = {"item": _rss_entry, "entry": _atom_entry}.get(self._entry, _entry)
        options = {"remove_comments": True, "remove_pis": True}
        for _, element in xml_events(self._text, self._entry, damage, ["end"], **options):
            if _name(element) not in names or (parent := element.getparent()) is None:
                continue
            entry = read(element)
            if entry.get("loc"):
                yield entry
            if any(_name(each) in names for each in element.iterancestors()):
                continue  # Such as the address of an entry's image.
            damage.lost += not entry.get("loc")
            element.clear()
            while element.getprevious() is not None:
                del parent[0]
        damage.log()


def _root(text: str) -> re.Match[str] | None:
    is_page = False  # which may quote a feed, or hold RDF about itself
    for found in _COMMENT_OR_ROOT.finditer(text):
        if found[1] and found[1].lower() == "html":
            is_page = True
        elif found[1] and not (is_page and found[1] in _ENTRIES):
            return found
    return None


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _entry(element: Any) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    own_loc = element.tag.removesuffix(_name(element)) + "loc"
    for child in element:
        name = _name(child)
        if name == "loc" and entry.get("loc") and child.tag != own_loc:
            continue  # That of an image whose own tag is damaged.
        if child.tag == own_loc and child.text:
            own_loc = None  # Of two, the first holds.
        if name != "link":
            entry[name] = (child.text or "").strip()
        elif "href" in child.attrib:
            entry.setdefault("alternate", []).append(child.get("href"))
    return entry


def _rss_entry(item: Any) -> dict[str, Any]:
    entry = _atom_entry(item)
    for child in item:
        name, text = _name(child), (child.text or "").strip()
        if name == "link" and text:
            entry["loc"] = text
        elif name == "guid" and child.get("isPermaLink") != "false" and _URL_LINE.match(text):
            entry.setdefault("loc", text)
    if "lastmod" not in entry and "pubDate" in entry:
        from email.utils import parsedate_to_datetime

        entry["lastmod"] = entry["pubDate"]
        with suppress(ValueError, OverflowError):
            entry["lastmod"] = parsedate_to_datetime(entry["pubDate"]).isoformat()
    return entry


def _atom_entry(element: Any) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    links = []
    for child in element:
        name = _name(child)
        if name not in ("link", "loc"):
            entry[name] = (child.text or "").strip()
        elif child.get("href") and child.get("rel", "alternate") == "alternate":
            links.append(child)
    links.sort(key=lambda link: "html" not in link.get("type", "html"))
    if links:
        entry["loc"] = _href(links[0])
    if translations := [_href(link) for link in links[1:] if link.get("hreflang")]:
        entry["alternate"] = translations
    if date := entry.get("updated") or entry.get("published") or entry.get("date"):
        entry["lastmod"] = date
    return entry


def _href(link: Any) -> str:
    address: str = link.get("href").strip()
    for base in reversed(link.xpath("ancestor-or-self::*/@xml:base")):
        with suppress(ValueError):
            address = urljoin(base, address)
    return address


def _text(data: bytes | str) -> str:
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    encoding, text = decode(data)
    return text if encoding == "utf-8" or text.isascii() else damaged_utf8(data) or text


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
