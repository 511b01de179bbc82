from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from minicrawl.commands._arguments import expect
from minicrawl.commands._listing import ListTakingCommand
from minicrawl.exceptions import UsageError


class Command(ListTakingCommand):
    uses_project_settings = False  # A project's pipelines expect items of their own.

    def syntax(self) -> str:
        return "[options] <url> | --urls FILE"

    def short_desc(self) -> str:
        return "Save each page under a URL as Markdown, without a spider"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        for flag, text in [
            ("--include", "give items only for URLs in which REGEX is found; can be repeated"),
            ("--exclude", "do not visit URLs in which REGEX is found; can be repeated"),
        ]:
            add(flag, action="append", default=[], type=_pattern, metavar="REGEX", help=text)
        add("--limit", type=_count, metavar="N", help="stop after N items")
        add("--render", action="store_true", help="give pages as a browser leaves them")
        add("--listed-only", action="store_true", help="with --urls, follow no links")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        if opts.listed_only and not self.settings["URLS_FILE"]:
            raise UsageError("--listed-only is for a list. Give --urls too.")
        if opts.spargs:
            raise UsageError("site has no spider that -a could be for. Use its own options.")
        if opts.limit:
            self.settings.set("CLOSESPIDER_ITEMCOUNT", opts.limit, "cmdline")
        if opts.render:
            self.settings.set("RENDER", True, "cmdline")
        if not self.settings.getdict("FEEDS") and not self.settings.getbool("JOB_KEEP_ITEMS"):
            self.settings.set("FEEDS", {"stdout:": {"format": "jsonlines"}}, "cmdline")

    def run(self, args: list[str], opts: Namespace) -> None:
        if self.settings["URLS_FILE"]:
            self._run_list(args, opts)
        else:
            self._run_one(args, opts)

    def _run_list(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._site.listed import ListedPagesSpider, ListedSitesSpider

        if args and not args[0].startswith("-"):
            raise UsageError("Give a URL or --urls, not both.")
        expect(args)
        kind = ListedPagesSpider if opts.listed_only else ListedSitesSpider
        self._crawl(kind, f"list {Path(self.settings['URLS_FILE']).name}", opts)

    def _run_one(self, args: list[str], opts: Namespace) -> None:
        from minicrawl._site.spider import SiteSpider
        from minicrawl.commands._trial import url_argument
        from minicrawl.urls import split_url

        expect(args, "the URL")
        url = url_argument(args[0])
        if not url.startswith(("http://", "https://")):
            raise UsageError(
                "site reads http: and https: URLs. To serve a folder: python -m http.server",
                print_help=False,
            )
        parts = split_url(url)
        self._crawl(SiteSpider, f"{parts.netloc.rpartition('@')[2]}{parts.path}", opts, url)

    def _crawl(self, kind: type, subject: str, opts: Namespace, url: str = "") -> None:
        # A job goes by its spider's name, so that one site's is never resumed for another.
        name = re.sub(r"\W+", "-", f"site {subject}").strip("-")
        members = {"name": name, "url": url, "include": opts.include, "exclude": opts.exclude}
        self.run_spider(type("SiteSpider", (kind,), members), {})


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ArgumentTypeError(
            f"{text!r} is no regular expression: {error}. For any characters, write .*"
        ) from None
    return text


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
