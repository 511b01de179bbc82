"""Counts the lines that minicrawl would otherwise repeat for each page or item."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from traceback import walk_tb

logger = logging.getLogger("minicrawl.logrepeats")

MAX_KINDS = 1000
REMINDER_SECONDS = 60
# At INFO too, these speak of single pages and hosts.
_CHATTY = (
    "minicrawl.downloadermiddlewares.",
    "minicrawl.spidermiddlewares.",
    "minicrawl.extensions.backoff",
)


def kind_of(record: logging.LogRecord) -> str | None:
    """What the repeats of a line have in common. None for the user's lines, which are all shown."""
    if not record.name.startswith("minicrawl." if record.levelno >= logging.WARNING else _CHATTY):
        return None
    if kind := getattr(record, "_kind", None):  # A worker has already filled in the message.
        return str(kind)
    values = list(record.args.values() if isinstance(record.args, Mapping) else record.args or ())
    marks = [record.name, record.msg, *(getattr(value, "status", None) for value in values)]
    if str(record.msg).startswith("%s") and values and isinstance(values[0], str):
        marks.append(values[0])
    for error in values:
        if isinstance(error, BaseException):
            # Its text may name the item, so the place that raised it stands for the reason.
            places = [(frame.f_code.co_name, line) for frame, line in walk_tb(error.__traceback__)]
            marks.append((type(error).__name__, places[-1:]))
    return repr(marks)


class _Run:
    def __init__(self, level: int) -> None:
        self.level = level
        self.shown = self.left_out = 0
        self.shown_at = 0.0
        self.example = ""


class Repeats(logging.Filter):
    """Lets ``limit`` lines of a kind through, and after that one a minute."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._runs: dict[str, _Run] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == logger.name or (kind := kind_of(record)) is None:
            return True
        if kind not in self._runs and len(self._runs) >= MAX_KINDS:
            return True
        run = self._runs.setdefault(kind, _Run(record.levelno))
        if run.shown >= self._limit and record.created < run.shown_at + REMINDER_SECONDS:
            # Each worker sends its first failures. The summary has their true number.
            if record.name != "minicrawl.failures":
                run.left_out += 1
                run.example = run.example or record.getMessage().partition("\n")[0]
            return False
        self._own_up(run)
        run.shown, run.shown_at = run.shown + 1, record.created
        return True

    def flush(self) -> None:
        runs, self._runs = self._runs, {}
        for run in runs.values():
            self._own_up(run)

    def _own_up(self, run: _Run) -> None:
        if count := run.left_out:
            example, run.left_out, run.example = run.example, 0, ""
            logger.log(run.level, "%s more like this were only counted: %s", f"{count:,}", example)
