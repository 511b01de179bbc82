"""What ``trace`` and ``components`` share: a spider, named or in a file, and its arguments."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from minicrawl.commands import BaseRunSpiderCommand, ScrapyCommand, _pairs
from minicrawl.exceptions import UsageError
from minicrawl.settings import SETTINGS_PRIORITIES

if TYPE_CHECKING:
    from minicrawl.spiders import Spider

# The project's log file is not to be emptied, nor its debug lines mixed with the answer.
_QUIET = {"LOG_LEVEL": "WARNING", "LOG_FILE": None, "LOG_STDOUT": False}


class ExplainingCommand(BaseRunSpiderCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        ScrapyCommand.add_options(self, parser)
        add = parser.add_argument
        add("--spider", metavar="NAME", help="use the project's spider NAME, or that in NAME.py")
        text = "pass an argument to the spider"
        add("-a", dest="spargs", action="append", default=[], metavar="NAME=VALUE", help=text)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        self.settings.update(_QUIET, SETTINGS_PRIORITIES["cmdline"] - 1)
        ScrapyCommand.process_options(self, args, opts)
        opts.spargs = _pairs(opts.spargs, "-a")

    def spider_class(self, name: str | None, url: str | None = None) -> type[Spider] | None:
        from minicrawl.commands._trial import choose_spider
        from minicrawl.commands.runspider import _import_file
        from minicrawl.spiderloader import iter_spider_classes

        if not (name and name.endswith(".py")):
            return choose_spider(self.settings, name, url)
        if not Path(name).is_file():
            raise UsageError(f"There is no file {name}.", print_help=False)
        if not (spiders := list(iter_spider_classes(_import_file(Path(name).resolve())))):
            raise UsageError(f"{name} defines no spider that has a `name`.", print_help=False)
        return spiders[-1]
