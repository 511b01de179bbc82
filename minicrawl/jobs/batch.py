"""What one transaction adds to a job."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Row(NamedTuple):
    """A stored request."""

    slot: str
    priority: int
    is_start: bool
    text: str


@dataclass
class Batch:
    added: dict[int, Row] = field(default_factory=dict)
    seen: list[bytes] = field(default_factory=list)
    marks: dict[int, list[bytes]] = field(default_factory=dict)
    heirs: dict[int, int] = field(default_factory=dict)  # a retry or redirect inherits the marks
    done: list[int] = field(default_factory=list)
    failed: dict[int, str] = field(default_factory=dict)
    cookies: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def finished(self) -> int:
        return len(self.done) + len(self.failed)
