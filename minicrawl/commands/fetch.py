from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import SessionCommand, show

if TYPE_CHECKING:
    from minicrawl.http import Headers


class Command(SessionCommand):
    def syntax(self) -> str:
        return "[options] <url>"

    def short_desc(self) -> str:
        return "Download a URL as a spider would, and print it"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--headers", action="store_true", help="print headers, not the body")

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args, "the URL")
        with self.session(args[0], opts) as session:
            response = session.fetch(args[0], redirect=not opts.no_redirect)
        if response.status >= 400:
            print(f"minicrawl: The status is {response.status}.", file=sys.stderr)
        if opts.headers:
            sent = _lines(">", response.request.headers) if response.request else []
            show("\n".join([*sent, ">", *_lines("<", response.headers)]))
        elif sys.stdout.isatty():
            show(getattr(response, "text", None) or response.body.decode(errors="replace"))
        else:
            sys.stdout.buffer.write(response.body)


def _lines(mark: str, headers: Headers) -> list[str]:
    lines = (b"%b: %b" % pair for pair in headers.to_pairs())
    return [f"{mark} {line.decode(errors='backslashreplace')}" for line in lines]
