from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import SessionCommand, show


class Command(SessionCommand):
    def syntax(self) -> str:
        return "[options] [url or file]"

    def short_desc(self) -> str:
        return "Try selectors on a page, at a Python prompt"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("-c", dest="code", help="run CODE, print its value and exit")

    def update_vars(self, vars: dict[str, Any]) -> None:
        """A subclass may change the shell's names here: at the start, and after each fetch."""

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl.shell.namespace import NO_VALUE, Shell

        expect(args, optional=1)
        with self.session(args[0] if args else None, opts) as session:
            shell = Shell(session.crawler, session.crawler.spider, session, self.update_vars)
            if args:
                shell.fetch(args[0], redirect=not opts.no_redirect)
            if opts.code is None:
                shell.interact()
            elif (value := shell.evaluate(opts.code)) is not NO_VALUE:
                show(str(value))
