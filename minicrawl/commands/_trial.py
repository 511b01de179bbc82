"""What the commands that try one URL share."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from minicrawl.commands import ScrapyCommand, _pairs
from minicrawl.commands._arguments import did_you_mean
from minicrawl.exceptions import UsageError
from minicrawl.log import configure_logging, printable

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings
    from minicrawl.shell.session import Session
    from minicrawl.spiders import Spider


class SessionCommand(ScrapyCommand):
    requires_crawler_process = False
    default_settings = {"LOG_LEVEL": "WARNING"}

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--spider", metavar="NAME", help="use this spider's settings, not the URL's spider's")
        add(
            "-a",
            dest="spargs",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="pass an argument to the spider",
        )
        add("--no-redirect", action="store_true", help="do not follow a redirect")

    @contextmanager
    def session(self, typed: str | None, opts: Namespace) -> Iterator[Session]:
        from minicrawl import background
        from minicrawl.addons import AddonManager
        from minicrawl.shell.session import Session
        from minicrawl.spiderloader import DefaultSpider

        background.start(self.settings)  # First, since the user's modules may import the reactor.
        AddonManager.load_pre_crawler_settings(self.settings)
        configure_logging(self.settings)
        spidercls = choose_spider(self.settings, opts.spider, typed) or DefaultSpider
        with Session(spidercls, self.settings, **_pairs(opts.spargs, "-a")) as session:
            yield session


def choose_spider(
    settings: BaseSettings, name: str | None, typed: str | None
) -> type[Spider] | None:
    """The named spider, or else the only one whose domains include the URL."""
    from minicrawl.http import Request
    from minicrawl.shell.session import as_url
    from minicrawl.spiderloader import get_spider_loader, spidercls_for_request

    loader = get_spider_loader(settings)
    try:
        request = None if typed is None else Request(as_url(typed))
    except ValueError as error:
        raise UsageError(f"{typed!r} is neither a URL nor a file: {error}") from None
    if name is None:
        return None if request is None else spidercls_for_request(loader, request)
    try:
        spidercls: type[Spider] = loader.load(name)
    except KeyError:
        advice = did_you_mean(name, loader.list()) or " `minicrawl list` shows the names."
        raise UsageError(f"There is no spider named {name!r}.{advice}", print_help=False) from None
    return spidercls


def show(text: str) -> None:
    """Print scraped text: as it is for a program, and disarmed for a terminal."""
    print(printable(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text)
