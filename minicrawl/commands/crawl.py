from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from minicrawl.commands._arguments import did_you_mean, expect
from minicrawl.commands._listing import ListTakingCommand
from minicrawl.exceptions import UsageError


class Command(ListTakingCommand):
    requires_project = True

    def syntax(self) -> str:
        return "[options] <spider>"

    def short_desc(self) -> str:
        return "Run one of the project's spiders"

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
