"""``minicrawl check``: runs the contracts in the docstrings of callbacks."""

from __future__ import annotations

import os
import sys
import time
import unittest
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from twisted.python.failure import Failure

from minicrawl._components.loading import load_component
from minicrawl._log import counted, printable
from minicrawl.commands import ScrapyCommand, _pairs
from minicrawl.commands._errors import describe
from minicrawl.commands._trial import keep_log_file, named_spider
from minicrawl.exceptions import UsageError
from minicrawl.settings import SETTINGS_PRIORITIES, default_settings

if TYPE_CHECKING:
    from minicrawl.contracts import ContractsManager
    from minicrawl.spiders import Spider

# A contract's request holds closures, so it can be neither stored nor sent to a worker.
_IN_THIS_PROCESS = ("WORKERS", "JOBDIR", "JOB_STORE_URL")
_LEFT_ALONE = {
    "ITEM_PIPELINES": {},
    # The project's own may share its queue and its memory with the real crawl.
    "SCHEDULER": default_settings.SCHEDULER,
    "DUPEFILTER_CLASS": default_settings.DUPEFILTER_CLASS,
}


class TextTestResult(unittest.TextTestResult):
    """Shows the user's frames alone, and scraped text as text."""

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        super().addError(test, err)
        self.errors[-1] = (test, _explain(err[1], err[2]))

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        super().addFailure(test, err)
        self.failures[-1] = (test, _explain(err[1], err[2]))

    def printSummary(self, start: float, stop: float) -> None:
        counts = {"failures": len(self.failures), "errors": len(self.errors)}
        detail = ", ".join(f"{kind}={count}" for kind, count in counts.items() if count)
        ran = f"Ran {counted(self.testsRun, 'contract')} in {stop - start:.3f}s"
        verdict = "OK" if self.wasSuccessful() else f"FAILED ({detail})"
        self.stream.write(f"{self.separator2}\n{ran}\n\n{verdict}\n")


class _Stream:
    """Standard error, with the ``writeln`` that unittest's results call."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)

    def writeln(self, text: str | None = None) -> None:
        self.write(f"{text or ''}\n")

    def flush(self) -> None:
        sys.stderr.flush()


class Command(ScrapyCommand):
    requires_project = True
    default_settings = {"LOG_ENABLED": False}

    def syntax(self) -> str:
        return "[options] [<spider> ...]"

    def short_desc(self) -> str:
        return "Run the contracts in the docstrings of the spiders' callbacks"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-l", "--list", action="store_true", help="list the callbacks that have contracts")
        add("-v", "--verbose", action="store_true", help="print a line for each check")
        text = "pass an argument to each spider"
        add("-a", dest="spargs", action="append", default=[], metavar="NAME=VALUE", help=text)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        keep_log_file(self.settings)
        super().process_options(args, opts)
        opts.spargs = _pairs(opts.spargs, "-a")
        for name in _IN_THIS_PROCESS:
            is_typed = self.settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]
            if is_typed and self.settings[name] not in ("", "1"):
                message = f"`check` runs in one process and keeps no job. Leave out {name}."
                raise UsageError(message, print_help=False)
        os.environ["SCRAPY_CHECK"] = "true"  # Spiders look for it, even as they are imported.

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl.contracts import ContractsManager
        from minicrawl.middleware import in_priority_order

        setting = "SPIDER_CONTRACTS"
        priorities = self.settings.get_component_priority_dict_with_base(setting)
        paths = in_priority_order(priorities, setting)
        manager = ContractsManager(load_component(path, setting) for path in paths)
        loader = self.crawler_process.spider_loader
        spiders = [named_spider(loader, name) for name in dict.fromkeys(args or loader.list())]
        spiders = [each for each in spiders if manager.tested_methods_from_spidercls(each)]
        if opts.list:
            for spider in sorted(spiders, key=lambda each: each.name):
                print(spider.name, *manager.tested_methods_from_spidercls(spider), sep="\n  * ")
            return
        stream: Any = _Stream()
        results = TextTestResult(stream, True, 2 if opts.verbose else 1)
        began = time.monotonic()
        for spider in spiders:
            self._crawl(spider, opts.spargs, manager, results)
        self.crawler_process.start()
        manager.report_unanswered(results)
        results.printErrors()
        results.printSummary(began, time.monotonic())
        self.exitcode = 0 if results.wasSuccessful() else 1

    def _crawl(
        self,
        spider: type[Spider],
        arguments: dict[str, str],
        manager: ContractsManager,
        results: TextTestResult,
    ) -> None:
        from minicrawl._run.embedding import NO_TRACES, add_built_in
        from minicrawl._run.overrides import impose
        from minicrawl.contracts._cases import Case, add_error

        case = Case(f"[{spider.name}]", "start")
        try:
            crawler = self.crawler_process.create_crawler(spider)
        except Exception as error:
            add_error(case, results, error)
            return
        impose(NO_TRACES | _LEFT_ALONE, crawler.settings, self.settings)
        # It would warn that there are no items.
        add_built_in(crawler.settings, "EXTENSIONS", "minicrawl.extensions.summary.Summary", None)
        crawler.start_from = lambda: manager.from_spider(crawler.spider, results)
        crawling: Any = self.crawler_process.crawl(crawler, **arguments)
        crawling.addErrback(lambda failure: add_error(case, results, failure))


def _explain(error: BaseException, frames: Any) -> str:
    from minicrawl.spidermiddlewares.httperror import HttpError

    if isinstance(error, HttpError):
        return printable(f"HTTP status {error.response.status} from {error.response.url}\n")
    return describe(Failure(error, type(error), frames)).replace("minicrawl: ", "", 1) + "\n"
