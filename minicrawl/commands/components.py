"""``minicrawl components``: the middlewares, pipelines and extensions of a crawl."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from minicrawl._log import printable
from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import TrialCommand


class Command(TrialCommand):
    def short_desc(self) -> str:
        return "List the middlewares, pipelines and extensions in calling order"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        text = "build the pipelines too, to learn which are off"
        parser.add_argument("--pipelines", action="store_true", help=text)

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._explain.chains import Chains
        from minicrawl.spiderloader import DefaultSpider

        expect(args)
        spidercls = self.spider_class(opts.spider)
        crawler = self.crawler_process.create_crawler(spidercls or DefaultSpider)
        chains = Chains(crawler, self.settings, opts.spargs)
        title = f"For the spider {crawler.spider.name}"
        if spidercls is None:
            title = "For a spider with no settings of its own; --spider names one"
        print(printable("\n".join([title, *chains.lines(opts.pipelines)])))
        self.exitcode = 0 if chains.all_can_be_built else 1
