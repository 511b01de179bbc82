"""The commands that can start from a list of URLs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from minicrawl.commands import BaseRunSpiderCommand
from minicrawl.exceptions import UsageError


class ListTakingCommand(BaseRunSpiderCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        # Each is kept under its setting's name, since a project's command may have the flag too.
        add = parser.add_argument
        add("--urls", dest="URLS_FILE", metavar="FILE", help="start from these URLs; - is stdin")
        add("--urls-column", dest="URLS_COLUMN", metavar="NAME", help="the list's column of URLs")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        for name in ("URLS_FILE", "URLS_COLUMN"):
            value = vars(opts).get(name)
            if value == "":  # As from a variable that is not set.
                raise UsageError("--urls and --urls-column each need a name.", print_help=False)
            if value is not None:
                self.settings.set(name, value, "cmdline")
