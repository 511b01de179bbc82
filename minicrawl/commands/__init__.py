"""The base of all commands. Each module here is a built-in one, unless its name starts with _."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minicrawl.commands._arguments import arglist_to_dict, feed_process_params_from_cli
from minicrawl.commands._errors import user_frames
from minicrawl.commands._since import add_since_options, take_since_options
from minicrawl.exceptions import UsageError

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.crawler import Crawler, CrawlerProcess
    from minicrawl.settings import Settings
    from minicrawl.spiders import Spider

__all__ = ["BaseRunSpiderCommand", "ScrapyCommand"]


# Each is kept under its setting's name, since a project's command may have taken the flag over.
_SETTING_FLAGS = [
    ("--rejects", "REJECTS_FILE", "FILE", "add dropped, invalid and unwritable items to FILE"),
    ("--summary", "SUMMARY_FILE", "FILE", "write the outcome to FILE, as JSON"),
    ("--metrics", "METRICS_ADDRESS", "[HOST:]PORT", "serve Prometheus metrics"),
    ("--archive", "ARCHIVE_FILE", "FILE", "add each request and response to a .warc.gz FILE"),
]


class ScrapyCommand:
    """A subcommand. It is called ``add_options``, ``process_options``, ``run``, in that order."""

    requires_project = False
    requires_crawler_process = True
    uses_project_settings = True
    default_settings: dict[str, Any] = {}
    exitcode = 0
    # Typed as run() sees them: they are None only until the command line is read.
    settings: Settings = None  # type: ignore[assignment]
    crawler_process: CrawlerProcess = None  # type: ignore[assignment]

    def set_crawler(self, crawler: Crawler) -> None:
        self._crawler = crawler

    def syntax(self) -> str:
        """What follows the command's name in its usage line."""
        return "[options]"

    def short_desc(self) -> str:
        """One line, for the list of commands."""
        return ""

    def long_desc(self) -> str:
        """The text that ``-h`` shows."""
        return self.short_desc()

    def help(self) -> str:
        return self.long_desc()

    def add_options(self, parser: ArgumentParser) -> None:
        add = parser.add_argument_group("options of all commands").add_argument
        add("-s", "--set", action="append", default=[], metavar="NAME=VALUE", help="set a setting")
        add("-L", "--loglevel", metavar="LEVEL", help="DEBUG, INFO, WARNING, ERROR or CRITICAL")
        add("--logfile", metavar="FILE", help="write the log to FILE, not to standard error")
        add("--nolog", action="store_true", help="write no log")
        add("--pidfile", metavar="FILE", help="write the process id to FILE")
        add("--profile", metavar="FILE", help="write cProfile statistics to FILE")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        changes: dict[str, Any] = {**_pairs(opts.set, "-s")}
        if opts.logfile:
            changes.update(LOG_ENABLED=True, LOG_FILE=opts.logfile)
        if opts.loglevel:
            changes.update(LOG_ENABLED=True, LOG_LEVEL=opts.loglevel)
        if opts.nolog:
            changes.update(LOG_ENABLED=False, LOG_FILE=opts.logfile)
        self.settings.update(changes, "cmdline")
        if opts.pidfile:
            Path(opts.pidfile).write_text(f"{os.getpid()}\n")

    def run(self, args: list[str], opts: Namespace) -> None:
        raise NotImplementedError(f"The command in {type(self).__module__} has no run(). Add one.")


class BaseRunSpiderCommand(ScrapyCommand):
    """A command that crawls: it takes ``-a``, ``-o`` and ``-O``."""

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        for flags, dest, metavar, text in [
            (["-a"], "spargs", "NAME=VALUE", "pass an argument to the spider"),
            (["-o", "--output"], "output", "FILE", "add items to FILE[:FORMAT]; - is stdout"),
            (["-O", "--overwrite-output"], "overwrite_output", "FILE", "like -o, but replace FILE"),
        ]:
            parser.add_argument(
                *flags, dest=dest, metavar=metavar, action="append", default=[], help=text
            )
        parser.add_argument("--record", metavar="FILE", help="keep a record for `why` in FILE")
        parser.add_argument("--workers", metavar="N", help="crawl in N processes, or auto")
        parser.add_argument("--anew", action="store_true", help="start a finished job again")
        parser.add_argument("--report", metavar="FILE", help="write an HTML report to FILE")
        parser.add_argument(
            "--replay",
            dest="REPLAY_FILES",
            action="append",
            metavar="FILE",
            help="take the pages from an archive, and send nothing; can be repeated",
        )
        for flag, setting, metavar, text in _SETTING_FLAGS:
            parser.add_argument(flag, dest=setting, metavar=metavar, help=text)
        add_since_options(parser)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        opts.spargs = _pairs(opts.spargs, "-a")
        given = {"RECORD_FILE": opts.record, "WORKERS": opts.workers, "REPORT_FILE": opts.report}
        given["REPLAY_FILES"] = vars(opts).get("REPLAY_FILES")
        given |= {name: vars(opts).get(name) for _, name, _, _ in _SETTING_FLAGS}
        if "" in (given["ARCHIVE_FILE"], *(given["REPLAY_FILES"] or ())):
            raise UsageError("--archive and --replay each need a file's name.", print_help=False)
        self.settings.update({name: v for name, v in given.items() if v is not None}, "cmdline")
        take_since_options(opts, self.settings)
        if opts.anew:
            self.settings.set("JOB_ANEW", True, "cmdline")
        if opts.output or opts.overwrite_output:
            feeds = feed_process_params_from_cli(
                self.settings, opts.output, overwrite_output=opts.overwrite_output
            )
            self.settings.set("FEEDS", feeds, "cmdline")

    def run_spider(self, spider: Crawler | type[Spider], arguments: dict[str, str]) -> None:
        """Crawl to the end and set ``exitcode``. What keeps the crawl from starting is raised."""
        crawler = self.crawler_process.create_crawler(spider)
        failures: list[Failure] = []
        self.crawler_process.crawl(crawler, **arguments).addErrback(failures.append)
        self.crawler_process.start()
        if failures:
            failure = failures[0]
            if failure.check(TypeError) and crawler.spider is None and not user_frames(failure):
                raise UsageError(
                    f"{failure.value}. Give the spider's arguments as -a NAME=VALUE.",
                    print_help=False,
                )
            failure.raiseException()
        self.exitcode = crawler.failures.exit_status


def _pairs(words: list[str], flag: str) -> dict[str, str]:
    try:
        return arglist_to_dict(words)
    except ValueError as error:
        raise UsageError(f"{error} Write {flag} NAME=VALUE.", print_help=False) from None
