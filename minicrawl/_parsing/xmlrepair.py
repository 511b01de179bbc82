"""Making a damaged sitemap or feed well-formed, entry by entry.

The text is first cut at the start and end tags of its entries. Each stretch between two of them
is then mended alone, so that an open quote, comment or element never reaches the next entry.
A stretch that is sound stays as it is. An entry is held back until it ends: half of one is never
passed off as a whole. The root stays open to the end, and so takes in whatever follows it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from html import escape, unescape
from html.entities import html5
from typing import TYPE_CHECKING
from xml.parsers import expat

if TYPE_CHECKING:
    from minicrawl._parsing.xmlfiles import Damage

MAX_DEPTH = 200  # An element below this gives its content to its parent.
MAX_ENTITY_LENGTH = 100  # A longer one stays a reference, so that no text explodes.

_LETTER = "A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u3001-\ud7ff"
_WORD = f"[{_LETTER}][{_LETTER}0-9.-]*+"
_NAME = f"{_WORD}(?::{_WORD})?"
# One that meets the start of another before its own end was never closed.
_CDATA = r"<!\[CDATA\[(?:[^<\]]++|<(?!!\[CDATA\[)|\](?!\]>))*+\]\]>"
_COMMENT = r"<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->"
_INSIDE_TAG = r"""(?:=\s*"[^"<]*+"|=\s*"[^">]*+"|=\s*'[^'<]*+'|[^<>])*+"""
_TOKEN = re.compile(
    rf"(?P<cdata>{_CDATA})"
    rf"|(?P<ignored>{_COMMENT}|<\?[^<>]*+>|<!\[CDATA\[|<!(?i:doctype)[^<>]*+>?|<!--)"
    rf"|</(?P<end>{_NAME})\s*+(?:>|(?=<)|\Z)"
    rf"|<(?P<start>{_NAME})(?P<rest>(?=[\s/>]){_INSIDE_TAG})>"
)
_END_TAG = re.compile(rf"</({_NAME})")
_ATTRIBUTE = re.compile(rf"""(?<![^\s"'])({_NAME})\s*+=\s*+(?:"([^"]*)"|'([^']*)'|"?([^\s"]*))""")
_FIRST_TAG = re.compile(rf"{_COMMENT}|<!ENTITY\s+({_WORD})\s+([\"'])([^<]*?)\2|(<{_NAME})")
_REFERENCE = re.compile(rf"&(#[0-9]{{1,8}}|#[xX][0-9a-fA-F]{{1,8}}|{_WORD});")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_VOID = ("br", "hr", "img")


class Repair:
    def __init__(self, text: str, entry: str, damage: Damage) -> None:
        self._text = text
        self._damage = damage
        self._entry_tags = re.compile(
            rf"{_CDATA}|{_COMMENT}|<(/?)((?:{_WORD}:)?(?:{entry}))(?![^\s/<>])({_INSIDE_TAG})>?"
        )
        self._entities: dict[str, str] = {}
        self._written: list[str] = []
        self._open: list[str] = []
        self._entries: list[tuple[int, bool]] = []  # the depth of each, and whether it has an end
        self._is_entry_damaged = False
        self._has_root_ended = False

    def __iter__(self) -> Iterator[str]:
        text = self._text
        position = self._skip_prologue()
        unclosed = self._unclosed_entries(position)
        for tag in self._tags_of_entries(position):
            self._mend(text[position : tag.start()])
            position = tag.end()
            if tag[1]:
                self._end_entry(tag)
            else:
                yield from self._start_entry(tag, has_end=tag.start() not in unclosed)
            if not self._entries:
                yield self._take()
        self._mend(text[position:])
        self._damage.is_cut = bool(self._entries) or not self._has_root_ended
        if self._entries:
            self._damage.lost += 1
            del self._open[self._entries[0][0] :]
            self._entries.clear()
            self._written.clear()
        self._close_to(0)
        yield self._take()

    def _skip_prologue(self) -> int:
        """Where the root starts. A server's warnings may stand before the declaration."""
        text = self._text
        first_entry = next((tag.start() for tag in self._tags_of_entries(0)), len(text))
        start = max(text.find("<?xml ", 0, first_entry), 0)
        for found in _FIRST_TAG.finditer(text, start):
            if found[4]:
                if found.start() == first_entry or not _TOKEN.match(text, found.start()):
                    self._add_root()
                return found.start()
            if found[1] and len(value := self._resolved(found[3])) <= MAX_ENTITY_LENGTH:
                self._entities[found[1]] = value
        self._add_root()
        return len(text)

    def _add_root(self) -> None:
        self._start("document", "")
        self._has_root_ended = True

    def _tags_of_entries(self, start: int) -> Iterator[re.Match[str]]:
        return (tag for tag in self._entry_tags.finditer(self._text, start) if tag[2])

    def _unclosed_entries(self, start: int) -> set[int]:
        """Where those start that have no end tag. Others may hold entries of their own."""
        starts: defaultdict[str, list[int]] = defaultdict(list)
        for tag in self._tags_of_entries(start):
            if tag[1]:
                del starts[tag[2]][-1:]
            elif not tag[3].endswith("/"):
                starts[tag[2]].append(tag.start())
        return {position for positions in starts.values() for position in positions}

    def _start_entry(self, tag: re.Match[str], has_end: bool) -> Iterator[str]:
        for depth, is_closed_later in self._entries:
            if not is_closed_later and self._open[depth] == tag[2]:
                self._is_entry_damaged = True
                self._close_to(depth)
                break
        if not self._entries:
            yield self._take()
            self._is_entry_damaged = False
        depth, is_empty = len(self._open), tag[3].endswith("/")
        self._is_entry_damaged |= not _is_sound(tag[0] if is_empty else f"{tag[0]}</{tag[2]}>")
        self._entries.append((depth, has_end))
        self._start(tag[2], tag[3])
        if is_empty or depth > MAX_DEPTH:
            self._close_to(depth)

    def _end_entry(self, tag: re.Match[str]) -> None:
        for depth, _ in reversed(self._entries):
            if self._open[depth] == tag[2]:
                self._is_entry_damaged |= len(self._open) > depth + 1 or tag[0][-1] != ">"
                self._close_to(depth)
                return
        self._damage.lost += not self._entries  # Its start tag is missing.

    def _mend(self, stretch: str) -> None:
        if not stretch.strip(" \t\r\n") or _is_sound(stretch):
            self._written.append(stretch)
            return
        self._is_entry_damaged = True
        stretch = _without_controls(stretch)
        ended = {name.lower() for name in _END_TAG.findall(stretch)}
        position, is_leaf_open = 0, False
        for token in _TOKEN.finditer(stretch):
            name, rest = token["start"], token["rest"]
            has_end = name is None or name.lower() in ended or rest.endswith("/")
            if not has_end and rest.strip() and "=" not in rest and name.lower() not in _VOID:
                continue  # Words between < and >.
            text = stretch[position : token.start()]
            position = token.end()
            self._write_text(text)
            if token["cdata"]:
                self._written.append(token[0])
            if is_leaf_open and (text.strip() or token["cdata"]):
                self._close_to(len(self._open) - 1)
            is_leaf_open = False
            if token["end"]:
                self._end(token["end"])
            elif name and len(self._open) < MAX_DEPTH:
                self._start(name, rest)
                if len(self._open) == 1:
                    self._has_root_ended = rest.endswith("/")
                elif rest.endswith("/") or (not has_end and name.lower() in _VOID):
                    self._close_to(len(self._open) - 1)
                else:
                    # A field without an end tag ends with its text, and not with its entry.
                    is_leaf_open = not has_end and bool(self._entries)
        self._write_text(stretch[position:])

    def _start(self, name: str, inside_tag: str) -> None:
        attributes: dict[str, str] = {}
        for key, *values in _ATTRIBUTE.findall(_without_controls(inside_tag.removesuffix("/"))):
            attributes.setdefault(key, escape(self._resolved("".join(values))))
        pairs = "".join(f' {key}="{value}"' for key, value in attributes.items())
        self._written.append(f"<{name}{pairs}>")
        self._open.append(name)

    def _end(self, name: str) -> None:
        """A stray end tag is left out. So is one that would end an entry before its own does."""
        floor = max((depth + 1 for depth, has_end in self._entries if has_end), default=0)
        for depth in reversed(range(floor, len(self._open))):
            if self._open[depth].lower() == name.lower():
                self._has_root_ended |= depth == 0
                self._close_to(max(depth, 1))
                return

    def _close_to(self, depth: int) -> None:
        while len(self._open) > depth:
            self._written.append(f"</{self._open.pop()}>")
        while self._entries and self._entries[-1][0] >= depth:
            self._entries.pop()
            self._damage.mended += self._is_entry_damaged and not self._entries

    def _write_text(self, text: str) -> None:
        if self._open:
            self._written.append(escape(self._resolved(text), quote=False))

    def _resolved(self, text: str) -> str:
        """Only what ends in a semicolon is a reference: ``&copy=1`` belongs to a query."""

        def meaning(reference: re.Match[str]) -> str:
            name = reference[1]
            if name.startswith("#"):
                return _without_controls(unescape(reference[0]))
            return self._entities.get(name) or html5.get(f"{name};", reference[0])

        return _without_controls(_REFERENCE.sub(meaning, text))

    def _take(self) -> str:
        text = "".join(self._written)
        self._written.clear()
        return text


def _without_controls(text: str) -> str:
    return _FORBIDDEN.sub(lambda code: " " if code[0] in "\v\f" else "", text)


def _is_sound(markup: str) -> bool:
    if "\ufffd" in markup:  # It stands for bytes that were not text.
        return False
    try:
        expat.ParserCreate().Parse(f"<_>{markup}</_>".encode(errors="surrogatepass"), True)
    except expat.ExpatError:
        return False
    return True
