"""``minicrawl why``: what became of a URL in a crawl."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from minicrawl._log import printable
from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import allow_any_character
from minicrawl.exceptions import UsageError
from minicrawl.urls import add_http_if_no_scheme, is_fetchable, safe_url


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[options] <url> [JOBDIR|RECORD_FILE]"

    def short_desc(self) -> str:
        return "Say from a crawl's record what became of a URL"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--all", action="store_true", help="show every page of a long chain")

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._explain.answers import Answers
        from minicrawl._explain.record import read_record, record_path

        expect(args, "a URL", optional=1)
        if args[1:] and "://" in args[1]:
            raise UsageError("The URL comes first, and then the JOBDIR or the file of --record.")
        if (path := Path(args[1]) if args[1:] else record_path(self.settings)) is None:
            raise UsageError(
                "Name the crawl's record after the URL: its JOBDIR, or the file of its --record."
            )
        if not args[1:] and "%(" in str(path) and not path.exists():
            raise UsageError("JOBDIR has placeholders, so name the job's folder after the URL.")
        allow_any_character()
        with read_record(path) as record:
            for line in Answers(record).about(_typed_url(args[0]), opts.all):
                print(printable(line))


def _typed_url(text: str) -> str:
    """The URL as a request would hold it."""
    text = text.strip()
    try:
        return safe_url(text if is_fetchable(text) else add_http_if_no_scheme(text))
    except ValueError as error:
        raise UsageError(f"{text!r} is not a URL: {error}.", print_help=False) from None
