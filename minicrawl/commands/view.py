from __future__ import annotations

from argparse import Namespace

from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import SessionCommand
from minicrawl.exceptions import UsageError


class Command(SessionCommand):
    def syntax(self) -> str:
        return "[options] <url>"

    def short_desc(self) -> str:
        return "Open a URL in a browser, as a spider sees it"

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl.http import TextResponse
        from minicrawl.shell.namespace import view

        expect(args, "the URL")
        with self.session(args[0], opts) as session:
            response = session.fetch(args[0], redirect=not opts.no_redirect)
        if not isinstance(response, TextResponse):
            advice = "Save it with `minicrawl fetch URL > FILE`."
            raise UsageError(f"{response.url} is not text. {advice}", print_help=False)
        self.exitcode = 0 if view(response) else 1
