"""Parsing a sitemap or a feed so that damage costs only the entry that holds it."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html.entities import name2codepoint
from typing import TYPE_CHECKING, Any

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

from minicrawl._log.omissions import page_damaged

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.records")

_CHUNK = 1 << 15
_PROLOGUE = re.compile(r"\s*(?:<\?xml\s[^>]*>)?")
_OPTIONS: dict[str, Any] = {"resolve_entities": "internal", "load_dtd": True, "huge_tree": True}


@dataclass
class Damage:
    """What was wrong with one file. It is complete once the file has been read."""

    source: str
    error: etree.XMLSyntaxError | None = None  # the first
    mended: int = 0
    lost: int = 0
    is_cut: bool = False

    def log(self) -> None:
        if self.mended or self.lost or self.is_cut:
            logger.warning(
                "%s is damaged%s. Entries mended: %d, lost: %d.%s",
                self.source,
                f" ({self.error.msg:.200})" if self.error else "",
                self.mended,
                self.lost,
                " It breaks off, so more may be missing." if self.is_cut else "",
            )

    def count(self, crawler: ICrawler) -> None:
        if self.mended:
            crawler.stats.inc_value("xml/mended_entries", self.mended)
        if self.lost:
            crawler.stats.inc_value("xml/lost_entries", self.lost)
            crawler.failures.count("drop", "a damaged XML entry", self.source, self.lost)
        if self.is_cut:
            crawler.stats.inc_value("xml/cut_files")
            crawler.failures.dropped("the rest of an XML file that breaks off", self.source)
        if self.lost or self.is_cut:
            crawler.signals.send_catch_log(page_damaged, url=self.source)


def damaged_utf8(body: bytes, content_type: str | None = None) -> str | None:
    """The text of a file that names no encoding, and so is UTF-8, if a few of its bytes are bad.

    These would make a guess fall on another encoding, and so spoil every other entry.
    """
    if read_bom(body)[0] or http_content_type_encoding(content_type):
        return None
    if html_body_declared_encoding(body):
        return None
    text = body.decode(errors="replace")
    bad = text.count("\ufffd")
    return text if 0 < 2 * bad <= len(text) - len(text.encode("ascii", "ignore")) else None


def xml_events(
    text: str, entry: str, damage: Damage, events: Any = ("start", "end"), **options: Any
) -> Iterator[tuple[str, Any]]:
    """lxml's events. ``entry`` is a pattern for the names of entries, without a prefix."""
    pieces = mended(text, entry, damage) or _chunks(text)
    parser = _with_entities(etree.XMLPullParser(events, recover=True, **_OPTIONS, **options))
    for piece in pieces:
        parser.feed(piece.encode())
        yield from parser.read_events()
    parser.close()
    yield from parser.read_events()


def xml_tree(text: str, entry: str, damage: Damage) -> Any:
    pieces = mended(text, entry, damage) or _chunks(text)
    parser = _with_entities(etree.XMLParser(recover=True, **_OPTIONS))
    return etree.fromstring("".join(pieces).encode(), parser, base_url=damage.source)


def mended(text: str, entry: str, damage: Damage) -> Iterator[str] | None:
    """The pieces of a well-formed document in place of a damaged one; None for a sound one."""
    # To know this first takes a pass that builds nothing. Once lxml has met an error, it drops
    # entities and misplaces end tags to the end of the file.
    target: Any = _NoTree()
    parser = _with_entities(etree.XMLParser(target=target, **_OPTIONS))
    try:
        for chunk in _chunks(text):
            parser.feed(chunk.encode(errors="surrogatepass"))
        parser.close()
    except etree.XMLSyntaxError as error:
        damage.error = error
    is_sound = damage.error is None and not parser.feed_error_log.filter_from_errors()
    # A CDATA section left open is well-formed if another follows, and takes in all up to that.
    is_balanced = text.count("<![CDATA[") <= text.count("]]>")
    if is_sound and is_balanced and "\ufffd" not in text:
        return None
    from minicrawl._parsing.xmlrepair import Repair

    return iter(Repair(text, entry, damage))


def _chunks(text: str) -> Iterator[str]:
    # The declaration goes: it may follow blank lines, and names the encoding that the bytes had.
    prologue = _PROLOGUE.match(text)
    assert prologue is not None
    yield "\n" * prologue[0].count("\n")
    for start in range(prologue.end(), len(text), _CHUNK):
        yield text[start : start + _CHUNK]


class _NoTree:
    def close(self) -> None:
        pass


class _HtmlEntities(etree.Resolver):
    """Stands in for any DTD elsewhere, which is never fetched. Feeds name one for these."""

    def resolve(self, *names_and_context: Any) -> Any:
        codes = name2codepoint.items()
        dtd = "".join(f'<!ENTITY {name} "&#{code};">' for name, code in codes if code > 127)
        return self.resolve_string(dtd, names_and_context[-1])


def _with_entities(parser: Any) -> Any:
    parser.resolvers.add(_HtmlEntities())
    return parser
