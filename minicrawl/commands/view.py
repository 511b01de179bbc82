from __future__ import annotations

from argparse import Namespace

from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import SessionCommand


class Command(SessionCommand):
    def syntax(self) -> str:
        return "[options] <url>"

    def short_desc(self) -> str:
        return "Open a URL in a browser, as a spider sees it"

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl.shell.namespace import view

        expect(args, "the URL")
        with self.session(args[0], opts) as session:
            response = session.fetch(args[0], redirect=not opts.no_redirect)
        self.exitcode = 0 if view(response) else 1
