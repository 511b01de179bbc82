"""The options for a crawl, or an export, that gives only the changes."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from minicrawl.exceptions import UsageError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

# Each is kept under its setting's name, since a project's command may have taken the flag over.
_FLAGS = [
    ("--since", "SINCE_DIR", "store", "DIR", "give only what differs from the history in DIR"),
    ("--key", "SINCE_KEY", "append", "FIELD", "with --since: the field that identifies an item"),
    ("--ignore", "SINCE_IGNORE", "append", "FIELD", "with --since: do not compare this field"),
]


def add_since_options(parser: ArgumentParser) -> None:
    for flag, setting, action, metavar, text in _FLAGS:
        parser.add_argument(flag, dest=setting, action=action, metavar=metavar, help=text)


def take_since_options(opts: Namespace, settings: BaseSettings) -> None:
    for flag, setting, _, metavar, _ in _FLAGS:
        given = vars(opts).get(setting)
        if given == "":
            raise UsageError(f"{flag} has an empty {metavar}. Give it a name.", print_help=False)
        if given is not None:
            settings.set(setting, given, "cmdline")
