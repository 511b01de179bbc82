from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from minicrawl._components.loading import qualified_name
from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect
from minicrawl.exceptions import UsageError
from minicrawl.settings import BaseSettings

_GETTERS = {
    "get": "as it is",
    "getbool": "as True or False",
    "getint": "as a whole number",
    "getfloat": "as a number",
    "getlist": "as a list",
}


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "--get NAME [options]"

    def short_desc(self) -> str:
        return "Print the value of a setting"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        group = parser.add_mutually_exclusive_group()
        for getter, form in _GETTERS.items():
            group.add_argument(f"--{getter}", metavar="NAME", help=f"print the setting {form}")

    def run(self, args: list[str], opts: Namespace) -> None:
        getter = next((getter for getter in _GETTERS if getattr(opts, getter)), None)
        if getter is None:
            raise UsageError("Say which setting to print.")
        expect(args)
        value = getattr(self.settings, getter)(getattr(opts, getter))
        if isinstance(value, BaseSettings):
            value = json.dumps({_text(key): inner for key, inner in value.items()}, default=_text)
        print(value)


def _text(value: Any) -> str:
    return qualified_name(value) if isinstance(value, type) else str(value)
