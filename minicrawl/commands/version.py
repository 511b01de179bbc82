from __future__ import annotations

import platform
from argparse import ArgumentParser, Namespace
from importlib.metadata import version

from minicrawl._version import __version__
from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect

_LIBRARIES = ("Twisted", "treq", "lxml", "cssselect", "parsel", "w3lib", "pyOpenSSL")


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[-v]"

    def short_desc(self) -> str:
        return "Print minicrawl's version"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-v", "--verbose", action="store_true", help="also those of Python and the libraries"
        )

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args)
        print("minicrawl", __version__)
        if opts.verbose:
            print("Python", platform.python_version(), "on", platform.platform())
            for library in _LIBRARIES:
                print(library, version(library))
