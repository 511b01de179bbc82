"""``minicrawl trace``: one request's way through every component."""

from __future__ import annotations

import json
import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import CallbackCommand, callback_of, url_argument
from minicrawl.exceptions import UsageError
from minicrawl.settings import SETTINGS_PRIORITIES, default_settings

if TYPE_CHECKING:
    from minicrawl.crawler import Crawler

JSON_VERSION = 1

_OVER_ALL = SETTINGS_PRIORITIES["cmdline"] + 1
_KEPT_APART = {
    "CLOSESPIDER_ITEMCOUNT": 0,
    "CLOSESPIDER_PAGECOUNT": 0,
    # Those of a project may keep what they have seen, and share it with a running crawl.
    "SCHEDULER": "minicrawl._explain.tracer.OneRequestScheduler",
    "DUPEFILTER_CLASS": default_settings.DUPEFILTER_CLASS,
}


class Command(CallbackCommand):
    def short_desc(self) -> str:
        return "Send one request, and show its way through every component"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--brief", action="store_true", help="leave out the steps that did nothing")
        add("--json", action="store_true", help="print the steps as JSON")

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._explain.steps import as_lines
        from minicrawl._explain.tracer import Tracer

        expect(args, "a URL")
        url = url_argument(args[0])
        with redirect_stdout(sys.stderr):  # What the user's code prints is no part of the trace.
            crawler = self._crawler_for(url, opts)
            tracer = crawler.listener = Tracer(crawler, url)
            self.run_spider(crawler, opts.spargs)
        steps = [step for step in tracer.told_steps() if step.did_something or not opts.brief]
        if opts.json:
            head = {"version": JSON_VERSION, "spider": crawler.spider.name}
            print(json.dumps({**head, "steps": [step.to_dict() for step in steps]}, indent=1))
        else:
            print("\n".join(as_lines(steps)))

    def _crawler_for(self, url: str, opts: Namespace) -> Crawler:
        from minicrawl._explain.snapshots import mask_record
        from minicrawl._explain.tracer import NoPipelines, NoSpider
        from minicrawl._run.embedding import NO_TRACES, add_built_in
        from minicrawl.http import Request

        if (spidercls := self.spider_class(opts.spider, url)) is None and opts.callback:
            raise UsageError("No one spider is for that URL. Say whose callback with --spider.")
        crawler = self.crawler_process.create_crawler(spidercls or NoSpider)
        crawler.settings.update({**NO_TRACES, **_KEPT_APART}, _OVER_ALL)
        if not opts.pipelines:
            crawler.settings.set("ITEM_PROCESSOR", NoPipelines, _OVER_ALL)
        add_built_in(crawler.settings, "EXTENSIONS", "minicrawl.extensions.summary.Summary", None)

        def replace_start(spider: Any) -> None:
            callback = callback_of(spider, opts.callback)
            request = Request(url, callback, meta=opts.meta, cb_kwargs=opts.cbkwargs)
            crawler.start_from = lambda: [request]

        def mask_log() -> None:  # Not sooner, since a spider's settings may replace the handler.
            for handler in logging.root.handlers:
                handler.addFilter(mask_record)

        def close() -> None:  # Even if a component would keep the crawl open.
            crawler.engine.close_spider(reason="finished")

        crawler.signals.connect(mask_log, signals.spider_opened)
        crawler.signals.connect(replace_start, signals.spider_opened)
        crawler.signals.connect(close, signals.spider_idle)
        return crawler
