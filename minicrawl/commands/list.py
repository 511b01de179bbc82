from __future__ import annotations

from argparse import Namespace

from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect
from minicrawl.spiderloader import get_spider_loader


class Command(ScrapyCommand):
    requires_project = True
    requires_crawler_process = False

    def short_desc(self) -> str:
        return "List the project's spiders"

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args)
        for name in sorted(get_spider_loader(self.settings).list()):
            print(name)
