from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from twisted.internet.error import CannotListenError

from minicrawl import signals
from minicrawl._demo.shop import serve
from minicrawl._demo.spider import TeaSpider
from minicrawl.commands import BaseRunSpiderCommand
from minicrawl.commands._arguments import expect
from minicrawl.exceptions import UsageError

_STORY = """\
Crawled a tea shop at {url}: {requests} requests, {items} items.
  built-in middlewares    followed {redirects} redirect, retried {retries} server error
  downloader middleware   asked for prices in dollars
  spider middleware       noted each item's URL
  pipeline                made prices numbers, dropped {dropped} sold-out tea

Write your own: minicrawl startproject NAME"""


class Command(BaseRunSpiderCommand):
    uses_project_settings = False
    default_settings = {"LOG_LEVEL": "WARNING"}

    def short_desc(self) -> str:
        return "Crawl a small bundled shop on this machine, and show the items"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--serve", action="store_true", help="only serve the shop, until Ctrl-C")
        add("--port", type=int, help="default: 8750 with --serve, otherwise any free one")

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args)
        port = opts.port if opts.port is not None else 8750 if opts.serve else 0
        try:
            url = serve(port)
        except (CannotListenError, OverflowError) as error:
            raise UsageError(f"{error} Choose another with --port.", print_help=False) from None
        if opts.serve:
            print(f"The tea shop is at {url}. Ctrl-C stops it.", flush=True)
            self.crawler_process.start(stop_after_crawl=False)
        else:
            self._crawl(url, opts.spargs)

    def _crawl(self, url: str, arguments: dict[str, str]) -> None:
        teas: list[dict[str, Any]] = []

        def keep(item: dict[str, Any]) -> None:
            teas.append(item)

        crawler = self.crawler_process.create_crawler(TeaSpider)
        crawler.signals.connect(keep, signals.item_scraped)
        self.run_spider(crawler, {"start_urls": url, **arguments})
        out = sys.stderr if "stdout:" in self.settings["FEEDS"] else sys.stdout
        for tea in sorted(teas, key=lambda tea: tea["name"]):
            print("{name:<12}{origin:<11}{price:>6.2f}  {url}".format_map(tea), file=out)
        count = crawler.stats.get_value
        story = _STORY.format(
            url=url,
            items=len(teas),
            requests=count("downloader/request_count", 0),
            redirects=count("downloader/response_status_count/302", 0),
            retries=count("retry/count", 0),
            dropped=count("item_dropped_count", 0),
        )
        print(f"\n{story}", file=out)
