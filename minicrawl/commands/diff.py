"""``minicrawl diff``: how two feeds differ."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING

from minicrawl._log import printable
from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import allow_any_character
from minicrawl.exceptions import UsageError

if TYPE_CHECKING:
    from minicrawl._changes.diff import Entry

MAX_SHOWN = 100  # characters of a value
CONTEXT = 30  # before the first that differs


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[options] <old> <new> --key FIELD"

    def short_desc(self) -> str:
        return "Compare two feeds, field by field"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--key", action="append", metavar="FIELD", help="the field that identifies an item")
        add("--ignore", action="append", metavar="FIELD", help="do not compare this field")
        add("--json", action="store_true", help="print each change as a line of JSON")
        add("--exit-code", action="store_true", help="exit with 1 if the feeds differ")

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._changes.diff import FeedDiff, Source
        from minicrawl._changes.fields import CHANGED, GONE, NEW, UNCHANGED, split_names

        expect(args, "the old feed", "the new feed")
        key = split_names(opts.key or self.settings.getlist("SINCE_KEY"))
        if not key:
            raise UsageError("Give the field that tells the items apart, as in --key sku.")
        ignored = split_names(opts.ignore or self.settings.getlist("SINCE_IGNORE"))
        allow_any_character()
        diff = FeedDiff(Source.named(args[0]), Source.named(args[1]), key, ignored)
        for entry in diff.entries():
            print(_as_json(entry) if opts.json else printable("\n".join(_as_lines(entry, key))))
        for warning in diff.warnings:
            print(printable(f"minicrawl: {warning}"), file=sys.stderr)
        counts = diff.counts
        total = ", ".join(f"{counts[kind]:,} {kind}" for kind in (NEW, CHANGED, GONE, UNCHANGED))
        print(total, file=sys.stderr if opts.json else sys.stdout)
        self.exitcode = int(opts.exit_code and counts.total() > counts[UNCHANGED])


def _as_lines(entry: Entry, key: list[str]) -> Iterator[str]:
    from minicrawl._changes.fields import spell_key

    yield f"{entry.change:<8}{spell_key(entry.key, key)}"
    for field, *values in entry.differences:
        old, new = (_dumps(value, ensure_ascii=False) for value in values)
        is_long = max(len(old), len(new)) > MAX_SHOWN
        in_common = sum(takewhile(bool, map(str.__eq__, old, new)))
        start = max(0, in_common - CONTEXT) if is_long else 0
        name = field if field.isprintable() else json.dumps(field)
        yield f"        {name}: {_excerpt(old, start)} -> {_excerpt(new, start)}"


def _excerpt(text: str, start: int) -> str:
    end = start + MAX_SHOWN
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))


def _as_json(entry: Entry) -> str:
    line = {**entry.item, "_change": entry.change}
    if entry.differences:
        line["_fields"] = {field: {"old": old, "new": new} for field, old, new in entry.differences}
    return _dumps(line, ensure_ascii=True)


def _dumps(value: object, ensure_ascii: bool) -> str:
    from minicrawl.exporters.values import ScrapyJSONEncoder

    return ScrapyJSONEncoder(ensure_ascii=ensure_ascii).encode(value)
