"""One step of a trace, and the two ways to print steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from minicrawl._log import printable

MAX_LINES = 8  # of one kind, below one step
_NOTHING_TO_TELL = ("None", "the response", "the item", "the same output")

Change = tuple[str, str | None, str | None]  # what, before, after


@dataclass
class Step:
    request: str
    attempt: int  # A redirect or a retry begins the next one.
    hook: str
    component: str
    priority: float | None = None
    seconds: float = 0
    result: str | None = None
    raised: str | None = None
    changes: Counter[Change] = field(default_factory=Counter)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)

    @property
    def did_something(self) -> bool:
        has_details = self.changes or self.added or self.removed
        return bool(has_details or self.raised or self.result not in _NOTHING_TO_TELL)

    def to_dict(self) -> dict[str, Any]:
        changes = [
            {"what": what, "before": before, "after": after, "times": times}
            for (what, before, after), times in self.changes.items()
        ]
        return {**vars(self), "changes": changes, "seconds": round(self.seconds, 6)}


def as_lines(steps: list[Step]) -> Iterator[str]:
    width = max((len(step.component) for step in steps), default=0)
    for (attempt, request), of_request in groupby(steps, lambda step: (step.attempt, step.request)):
        yield "\n" * (attempt > 1) + _one_line(request)
        for hook, of_hook in groupby(of_request, lambda step: step.hook):
            yield f"  {hook}"
            for step in of_hook:
                priority = "" if step.priority is None else step.priority
                outcome = f"raised {step.raised}" if step.raised else step.result or "did not end"
                time = f"{max(step.seconds, 0) * 1000:7.2f} ms"
                yield _one_line(f"  {priority:>5} {step.component:<{width}} {time}  {outcome}")
                changes = [_change(*change, times) for change, times in step.changes.items()]
                yield from _details(changes)
                yield from _details([f"+ {each}" for each in step.added])
                yield from _details([f"- {each}" for each in step.removed])


def _change(what: str, before: str | None, after: str | None, times: int) -> str:
    if before is None or after is None:
        text = f"+ {what}: {after}" if before is None else f"- {what}: {before}"
    else:
        text = f"~ {what}: {before} -> {after}"
    return text if times == 1 else f"{text} ({times:,} times)"


def _details(lines: list[str]) -> Iterable[str]:
    if len(lines) > MAX_LINES + 1:
        lines[MAX_LINES:] = [f"  and {len(lines) - MAX_LINES:,} more, which --json lists"]
    return (_one_line(f"{'':10}{line}") for line in lines)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
