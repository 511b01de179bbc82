"""The Markdown of one paragraph. Text is escaped only where it would be read as markup.

That depends on what stands beside it, whatever elements the page had it in. So a paragraph is
gathered as runs of text, each with its style, and written when it is whole.
"""

from __future__ import annotations

import re
import string
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

_SPACES = re.compile(r"\s+")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(
    r"[\\`*\[\]~]|<(?! )|&(?=#?\w*(?:;|\Z))|(?<![^\W_])_|_(?![^\W_])",
)
_OPENS_BLOCK = re.compile(
    r"\A(?:\d{1,9}(?=[.)](?: |\Z))|(?=[>|]|[#+]+(?: |\Z)|[-=:][-=:| ]*\Z|- ))"
)
_IN_ADDRESS = re.compile(r"[\s()<>|\\`]")
_ENTITY = re.compile(r"&(?=#?\w+;)")
_BACKTICKS = re.compile(r"`+")
_BOUNDS = frozenset(["", " ", *string.punctuation]) - {"*", "~"}


class Style(NamedTuple):
    link: str = ""
    is_code: bool = False
    is_strong: bool = False
    is_emphasised: bool = False
    is_struck: bool = False
    image: str = ""  # Its address. The text is then what stands for the image.

    @property
    def marker(self) -> str:
        return "~~" if self.is_struck else "**" * self.is_strong + "*" * self.is_emphasised


class Run(NamedTuple):
    text: str
    style: Style


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def fence_for(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(code))])


def write_line(runs: list[Run]) -> str:
    written = ""
    for link, group in groupby(runs, lambda run: run.style.link):
        text = _styled(list(group))
        if link and text.strip():
            before, inside, after = _trimmed(text)
            text = f"{before}[{inside}]({_address(link)}){after}"
        if written.endswith(" "):
            text = text.lstrip(" ")
        elif written.endswith("!") and text.startswith("["):
            written = written[:-1] + r"\!"
        written += text
    return written.strip()


def write_paragraph_line(runs: list[Run]) -> str:
    return _OPENS_BLOCK.sub(r"\g<0>\\", write_line(runs))


def _styled(runs: list[Run]) -> str:
    pieces: list[tuple[str, str]] = []  # each with its marker
    for (image, is_code, marker), group in groupby(runs, _looks):
        text = _SPACES.sub(" ", "".join(run.text for run in group))
        before, text, after = _trimmed(without_controls(text))
        if is_code and text:
            fence = fence_for(text, 1)
            gap = " " if text[0] == "`" or text[-1] == "`" else ""
            text = f"{fence}{gap}{text}{gap}{fence}"
        else:
            text = _MARKUP.sub(r"\\\g<0>", text)
        if image:
            text = f"![{text}]({_address(image)})"
        for piece in ((before, ""), (text, marker), (after, "")):
            if piece[0] and not (piece[0] == " " and pieces and pieces[-1][0] == " "):
                pieces.append(piece)
    written = [""]
    for (text, marker), (following, _) in zip(pieces, [*pieces[1:], ("", "")], strict=False):
        last = written[-1][-1:]
        # Elsewhere the markers would show as text, so the words go without them.
        opens = last in _BOUNDS or (last.isalnum() and text[0].isalnum())
        closes = following[:1] in _BOUNDS or text[-1].isalnum()
        written.append(f"{marker}{text}{marker}" if opens and closes else text)
    return "".join(written)


def _looks(run: Run) -> tuple[str, bool, str]:
    style = run.style
    if style.image:
        return style.image, False, ""
    return "", style.is_code, "" if style.is_code else style.marker


def _trimmed(text: str) -> tuple[str, str, str]:
    return " " * text.startswith(" "), text.strip(" "), " " * text.endswith(" ")


def _address(url: str) -> str:
    return _ENTITY.sub(r"\\&", _IN_ADDRESS.sub(lambda found: quote(found[0]), url))
