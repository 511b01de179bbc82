from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from minicrawl.commands import BaseRunSpiderCommand
from minicrawl.commands._arguments import add_list_options, apply_list_options, did_you_mean, expect
from minicrawl.exceptions import UsageError


class Command(BaseRunSpiderCommand):
    requires_project = True

    def syntax(self) -> str:
        return "[options] <spider>"

    def short_desc(self) -> str:
        return "Run one of the project's spiders"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_list_options(parser)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        apply_list_options(self.settings, opts)

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args, "the spider's name")
        loader = self.crawler_process.spider_loader
        try:
            spidercls = loader.load(args[0])
        except KeyError:
            message = f"There is no spider named {args[0]!r}.{_advice(args[0], loader.list())}"
            raise UsageError(message, print_help=False) from None
        self.run_spider(spidercls, opts.spargs)


def _advice(name: str, known: list[str]) -> str:
    if name.endswith(".py") and Path(name).is_file():
        return f" To run a file, use `minicrawl runspider {name}`."
    if not known:
        return " The project has none yet; make one with `minicrawl genspider NAME URL`."
    return did_you_mean(name, known) or " `minicrawl list` shows the names."
