"""The pages, queries and versions of libraries on which a scan might differ from the tree.

Those that the scan itself can find cheaply are in ``plan``.
"""

from __future__ import annotations

import re
from html.entities import html5

import frostwork
from lxml import etree

# Those that the fuzzer has been run on.
FROSTWORK_VERSIONS = ("0.2.2",)
LXML_VERSIONS = ((6, 0), (6, 1), (6, 2))
LIBXML2_VERSIONS = ((2, 14, 4), (2, 14, 6))

#: Elements without content to frostwork. To libxml2 they are like any that it does not know.
NEWER_VOID_TAGS = ("bgsound", "embed", "keygen", "source", "track", "wbr")
RENAMED = "-renamed"

_VOID = "|".join(NEWER_VOID_TAGS)
_void_tags = re.compile(rf"</?(?i:{_VOID})(?=[\s/>])".encode())
names_a_void_tag = re.compile(rf"(?<![\w.#@-])(?:{_VOID})\b").search

_LOOKS_AHEAD = r":last-|last\(|:contains|[\[( ](?:\.|text\(\))[ =,]"
looks_ahead = re.compile(_LOOKS_AHEAD).search
# frostwork then reads the element again out of its context, and may find a text twice.
looks_ahead_and_down = re.compile(rf"(?:{_LOOKS_AHEAD}).*(?://|[\w)\]*] +[\w.#\[:*])").search

_has_long_name = re.compile(rb"</[^\s/>]{100}").search  # libxml2 cuts names there.
_has_long_end_tag = re.compile(rb"</[^>]{100}").search  # The quicker test.
_has_empty_comment = re.compile(
    rb"!---?>"
).search  # In a script, only libxml2 ends an escape at it.

# frostwork gives the first of two characters, and begins the body at a space that is spelt out.
_TWO_CHARACTERS = "|".join(name for name, text in html5.items() if len(text) > 1)
_SPACES = r"#0*(?:9|1[023]|32)(?![0-9])|#[xX]0*(?:[9aAcCdD]|20)(?![0-9a-fA-F])|Tab;|NewLine;"
_ODD_REFERENCE = f"&(?!amp|quot|lt|gt|nbsp)(?:{_SPACES}|{_TWO_CHARACTERS})"
_has_odd_reference = re.compile(_ODD_REFERENCE.encode()).search


def libraries_agree() -> bool:
    return (
        frostwork.__version__ in FROSTWORK_VERSIONS
        and etree.LXML_VERSION[:2] in LXML_VERSIONS
        and etree.LIBXML_VERSION in LIBXML2_VERSIONS
    )


def has_odd_bytes(source: bytes) -> bool:
    return bool(
        b"\0" in source
        or b"\f" in source  # It parts two classes only for frostwork.
        or source.rfind(b"<") > source.rfind(b">")  # Half of a script's end tag is text to lxml.
        or _has_empty_comment(source)
        or _has_odd_reference(source)
        or (_has_long_end_tag(source) and _has_long_name(source))
    )


def with_void_tags_renamed(source: bytes) -> tuple[bytes, int]:
    """Now both take them for unknown. Also gives how many they are."""
    return _void_tags.subn(rb"\g<0>" + RENAMED.encode(), source)
