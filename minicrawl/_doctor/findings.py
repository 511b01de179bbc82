"""What the doctor has found. Each finding is kept once, with the spiders that it concerns."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

from minicrawl._log import printable

MAX_SPIDERS_NAMED = 5


class Kind(Enum):
    FAILS = "Will fail"
    DIFFERS = "Will differ"
    UNCHECKED = "Could not check"
    UPGRADE = "With newer libraries"


class Findings:
    def __init__(self) -> None:
        self._found: dict[Kind, dict[str, dict[str, None]]] = {kind: {} for kind in Kind}

    def add(self, kind: Kind, text: str, spider: str | None = None) -> None:
        spiders = self._found[kind].setdefault(text.strip(), {})
        if spider is not None:
            spiders[spider] = None

    def count(self, kind: Kind) -> int:
        return len(self._found[kind])

    def lines(self, spider_count: int) -> Iterator[str]:
        for kind, found in self._found.items():
            if not found:
                continue
            yield f"{kind.value}:"
            for text, spiders in found.items():
                goes_unsaid = kind is Kind.DIFFERS and len(spiders) == spider_count
                named = "" if goes_unsaid else _named(list(spiders))
                yield printable(f"- {text}{named}".replace("\n", "\n  "))
            yield ""


def _named(spiders: list[str]) -> str:
    if not spiders:
        return ""
    rest = len(spiders) - MAX_SPIDERS_NAMED
    names = ", ".join(spiders[:MAX_SPIDERS_NAMED]) + (f" and {rest} more" if rest > 0 else "")
    return f"\n{'Spider' if len(spiders) == 1 else 'Spiders'}: {names}"
