"""What one transaction adds to a job."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from minicrawl._jobs.digests import digest


@lru_cache(maxsize=4096)
def quote_slot(key: str) -> str:
    """A key may be any text, and neither SQLite's JSON nor Redis's keeps all of that whole."""
    return quote(key, errors="surrogatepass")


def unquote_slot(name: str) -> str:
    return unquote(name, errors="surrogatepass")


class Row(NamedTuple):
    """A stored request."""

    slot: str  # quoted
    priority: int
    is_start: bool
    text: str
    is_flat: bool = False  # Reading it back would give just what was written.


@dataclass
class Batch:
    added: dict[int, Row] = field(default_factory=dict)
    seen: list[bytes] = field(default_factory=list)
    marks: dict[int, list[bytes]] = field(default_factory=dict)
    # Most leases are done by the cut, and what they gave is never made into marks.
    outputs: dict[int, list[bytes]] = field(default_factory=dict)
    heirs: dict[int, int] = field(default_factory=dict)  # a retry or redirect inherits the marks
    done: list[int] = field(default_factory=list)
    closed: list[int] = field(default_factory=list)  # the accounts of pinned requests
    failed: dict[int, str] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)  # by topic and key
    notes: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def cut(self) -> Batch:
        for account, outputs in self.outputs.items():
            self.marks.setdefault(account, []).extend(map(digest, outputs))
        self.outputs.clear()
        return self

    def forget_marks(self, account: int) -> None:
        self.outputs.pop(account, None)
        self.marks.pop(account, None)

    @property
    def finished(self) -> int:
        return len(self.done) + len(self.failed)
