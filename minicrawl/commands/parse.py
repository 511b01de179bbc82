from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pprint import pformat
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl._components.refusals import leaves_out
from minicrawl._log import printable
from minicrawl.commands._arguments import expect
from minicrawl.commands._trial import CallbackCommand, callback_of, url_argument
from minicrawl.exceptions import ConfigurationError, UsageError
from minicrawl.http import Request, Response

if TYPE_CHECKING:
    from minicrawl.crawler import Crawler

_LEVEL = "_parse_level"
_NEXT_TO_THE_SPIDER = 1_000_000


@leaves_out(
    "add_items add_requests first_response get_callback_from_rules handle_exception items "
    "iterate_spider_output max_level prepare_request print_items print_requests print_results "
    "process_request_cb_kwargs process_request_meta requests run_callback scraped_data "
    "set_spidercls spider spidercls start_parsing",
    "For what a callback gives, use minicrawl.testing.",
)
class Command(CallbackCommand):
    takes_outputs = True

    def short_desc(self) -> str:
        return "Run a spider's callback on a URL, and print what it gives"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-r", "--rules", action="store_true", help="use the callback of the matching rule")
        add("-d", "--depth", type=int, default=1, metavar="N", help="parse N levels of pages")
        add("-v", "--verbose", action="store_true", help="print each level apart")
        add("--noitems", action="store_true", help="do not print the items")
        add("--nolinks", action="store_true", help="do not print the requests")
        add("--nocolour", action="store_true", help="print without colours")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._run.embedding import NO_TRACES, TRIAL_PRIORITY

        self.settings.update(NO_TRACES, TRIAL_PRIORITY)
        if not opts.pipelines:
            self.settings.set("ITEM_PIPELINES", {}, TRIAL_PRIORITY)
        super().process_options(args, opts)
        if opts.depth < 1:
            raise UsageError(f"--depth must be 1 or more, not {opts.depth}.")
        if str(self.settings["WORKERS"]) != "1":
            raise UsageError("`parse` runs in one process. Leave out the workers.")

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._run.embedding import add_built_in

        expect(args, "the URL")
        url = url_argument(args[0])
        if (spidercls := self.spider_class(opts.spider, url)) is None:
            raise UsageError(
                f"No spider, or more than one, has the host of {args[0]} in allowed_domains. "
                "Name one with --spider NAME, or --spider FILE.py.",
                print_help=False,
            )
        crawler = self.crawler_process.create_crawler(spidercls)
        levels = _Levels(opts.depth)
        add_built_in(crawler.settings, "SPIDER_MIDDLEWARES", levels.as_class(), _NEXT_TO_THE_SPIDER)
        # A page of links alone is no cause for a warning about items.
        add_built_in(crawler.settings, "EXTENSIONS", "minicrawl.extensions.summary.Summary", None)

        def replace_start(spider: Any) -> None:
            request = _first_request(spider, url, opts)
            crawler.start_from = lambda: [request]

        crawler.signals.connect(replace_start, signals.spider_opened)
        crawler.signals.connect(levels.note_item, signals.item_scraped)
        self.run_spider(crawler, opts.spargs)
        if not crawler.failures.successes:
            _say_why_not(crawler)
        elif "stdout:" not in crawler.settings.getdict("FEEDS"):
            _print_levels(levels, opts)


class _Levels:
    """Notes the items and requests of each level, and keeps the crawl from going deeper."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.items: dict[int, list[Any]] = defaultdict(list)
        self.requests: dict[int, list[Request]] = {}

    def as_class(self) -> type:
        return type("ParseLevels", (), {"from_crawler": staticmethod(lambda crawler: self)})

    def process_spider_output(self, response: Response, result: Iterable[Any]) -> Iterator[Any]:
        level = self._reach(response)
        yield from (output for output in result if self._lets_pass(output, level))

    async def process_spider_output_async(
        self, response: Response, result: AsyncIterable[Any]
    ) -> AsyncIterator[Any]:
        level = self._reach(response)
        async for output in result:
            if self._lets_pass(output, level):
                yield output

    def note_item(self, item: Any, response: Any) -> None:
        self.items[self._reach(response)].append(item)

    def _reach(self, source: Any) -> int:
        # What an errback or a middleware asks for has no level, and is followed no further.
        request = getattr(source, "request", None)
        level: int = request.meta.get(_LEVEL, self.depth) if request else 1
        self.requests.setdefault(level, [])
        return level

    def _lets_pass(self, output: Any, level: int) -> bool:
        if not isinstance(output, Request):
            return True
        self.requests[level].append(output)
        output.meta[_LEVEL] = level + 1
        return level < self.depth


def _first_request(spider: Any, url: str, opts: Namespace) -> Request:
    callback, kwargs = opts.callback, opts.cbkwargs
    if opts.rules and not callback:
        rules = getattr(spider, "rules", ())
        if (rule := next((r for r in rules if r.link_extractor.matches(url)), None)) is None:
            raise ConfigurationError(f"No rule of {spider.name} matches {url}. Use -c CALLBACK.")
        callback, kwargs = rule.callback, {**rule.cb_kwargs, **kwargs}
    callback = callback_of(spider, callback)
    return Request(url, callback, meta={**opts.meta, _LEVEL: 1}, cb_kwargs=kwargs, dont_filter=True)


def _say_why_not(crawler: Crawler) -> None:
    causes = "; ".join(cause.text for cause in crawler.failures.causes.values()) or "none came"
    print(printable(f"minicrawl: No response reached the callback: {causes}."), file=sys.stderr)


def _print_levels(levels: _Levels, opts: Namespace) -> None:
    numbers = sorted(levels.requests) or [1]
    for number in numbers if opts.verbose else numbers[-1:]:
        shown = [number] if opts.verbose else numbers
        items = [item for each in shown for item in levels.items[each]]
        requests = levels.requests.get(number, [])
        lines = []
        if not opts.noitems:
            where = f"level {number}" if len(shown) == 1 else f"levels 1 to {number}"
            lines += [f"# Items of {where}: {len(items)}", *map(pformat, items)]
        if not opts.nolinks:
            lines += [f"# Requests of level {number}: {len(requests)}", *map(repr, requests)]
        if text := printable("\n".join(lines)):
            print(text if opts.nocolour else _coloured(text))


def _coloured(text: str) -> str:
    if os.environ.get("NO_COLOR") or not (sys.stdout.isatty() and find_spec("pygments")):
        return text
    lexer = import_module("pygments.lexers").PythonLexer()
    formatter = import_module("pygments.formatters").TerminalFormatter()
    return str(import_module("pygments").highlight(text, lexer, formatter)).rstrip("\n")
