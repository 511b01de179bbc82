"""``minicrawl doctor``: what in a project for Scrapy will fail or differ, and what is not known."""

from __future__ import annotations

import io
import re
import warnings
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from minicrawl._doctor.findings import Findings, Kind
from minicrawl.commands import ScrapyCommand, _pairs
from minicrawl.commands._errors import describe
from minicrawl.commands._registry import command_names, find_command
from minicrawl.commands._trial import allow_any_character, keep_log_file, named_spider
from minicrawl.exceptions import UsageError
from minicrawl.settings import SETTINGS_PRIORITIES

_STOPPED_IMPORT = re.compile(r"The spiders in (\S+) .*PreventedImport: (.*)")
_LIMITS = "Nothing was opened or downloaded: callbacks and hooks were read, not run."


class Command(ScrapyCommand):
    requires_project = True

    def syntax(self) -> str:
        return "[options] [<spider> ...]"

    def short_desc(self) -> str:
        return "List what in the project is unsupported, or differs from Scrapy"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        text = "pass an argument to each spider"
        parser.add_argument(
            "-a", dest="spargs", action="append", default=[], metavar="NAME=VALUE", help=text
        )

    def process_options(self, args: list[str], opts: Namespace) -> None:
        allow_any_character()
        keep_log_file(self.settings)
        self.settings.set("LOG_ENABLED", False, SETTINGS_PRIORITIES["cmdline"] - 1)
        super().process_options(args, opts)
        opts.spargs = _pairs(opts.spargs, "-a")

    def run(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._doctor.examination import Examination
        from minicrawl._doctor.guard import Guard
        from minicrawl.commands._upgrades import upgrade_notes

        self._findings = findings = Findings()
        chatter = io.StringIO()  # What constructors print is no part of the answer.
        with redirect_stdout(chatter), redirect_stderr(chatter), Guard() as guard:
            spiders = self._load_spiders(args)
            examination = Examination(self.settings, findings, guard, _describe)
            for spider in spiders:
                examination.examine_spider(spider, opts.spargs)
            if not args:
                examination.examine_the_rest(self._load_commands())
            del examination  # Its components are to be finalized under the guard.
        for note in upgrade_notes():
            findings.add(Kind.UPGRADE, note)
        problems = findings.count(Kind.FAILS)
        unchecked = findings.count(Kind.UNCHECKED)
        verdict = f"Spiders loaded: {len(spiders)}. Problems: {problems}."
        verdict += f" Not checked: {unchecked}." if unchecked else ""
        print(*findings.lines(len(spiders)), _LIMITS, verdict, sep="\n")
        self.exitcode = 1 if problems else 0

    def _load_spiders(self, names: list[str]) -> list[Any]:
        spiders: list[Any] = []
        self.settings.set("SPIDER_LOADER_WARN_ONLY", True, "cmdline")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            try:
                loader = self.crawler_process.spider_loader
                spiders += (named_spider(loader, name) for name in names or loader.list())
            except UsageError:
                if not caught:
                    raise
                self._findings.add(Kind.FAILS, f"Not all of {', '.join(names)} were found.")
            except (Exception, SystemExit) as error:
                self._findings.add(Kind.FAILS, _describe(error))
        for each in caught:
            text = str(each.message)
            if stopped := _STOPPED_IMPORT.match(text):
                text = f"Importing {stopped[1]} was stopped, since it {stopped[2]}."
                self._findings.add(Kind.UNCHECKED, text)
            else:
                is_lost = each.category is RuntimeWarning
                self._findings.add(Kind.FAILS if is_lost else Kind.DIFFERS, text)
        return spiders

    def _load_commands(self) -> list[Any]:
        from minicrawl._doctor.guard import PreventedImport

        commands = []
        try:
            names = command_names(self.settings)
        except Exception as error:
            self._findings.add(Kind.FAILS, _describe(error))
            return []
        for name in names:
            try:
                commands.append(find_command(name, self.settings))
            except PreventedImport as deed:
                text = f"Importing the command {name} was stopped, since it {deed}."
                self._findings.add(Kind.UNCHECKED, text)
            except Exception as error:
                self._findings.add(Kind.FAILS, _describe(error))
        return commands


def _describe(error: BaseException, max_frames: int = 3) -> str:
    return describe(error, max_frames).replace("minicrawl: ", "", 1)
