"""What the commands share that try a spider or a URL, and print an answer."""

from __future__ import annotations

import io
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minicrawl._log import configure_logging, printable
from minicrawl.commands import BaseRunSpiderCommand, ScrapyCommand, _pairs
from minicrawl.commands._arguments import did_you_mean
from minicrawl.exceptions import ConfigurationError, UsageError
from minicrawl.settings import SETTINGS_PRIORITIES, BaseSettings

if TYPE_CHECKING:
    from minicrawl.shell.session import Session
    from minicrawl.spiders import Spider

# The project's log file is not to be emptied, nor its debug lines mixed with the answer.
_QUIET = {"LOG_LEVEL": "WARNING", "LOG_FILE": None, "LOG_STDOUT": False}


class TrialCommand(BaseRunSpiderCommand):
    takes_outputs = False  # whether it has the options of `crawl`, such as -o

    def add_options(self, parser: ArgumentParser) -> None:
        (BaseRunSpiderCommand if self.takes_outputs else ScrapyCommand).add_options(self, parser)
        add = parser.add_argument
        add("--spider", metavar="NAME", help="use the project's spider NAME, or that in NAME.py")
        text = "pass an argument to the spider"
        add("-a", dest="spargs", action="append", default=[], metavar="NAME=VALUE", help=text)
        add("--render", action="store_true", help="give pages as a browser leaves them")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        allow_any_character()
        self.settings.update(_QUIET, SETTINGS_PRIORITIES["cmdline"] - 1)
        if opts.render:
            self.settings.set("RENDER", True, "cmdline")
        if self.takes_outputs:
            super().process_options(args, opts)
            if vars(opts).get("SINCE_DIR"):
                raise UsageError("--since is for a whole crawl. Give it to crawl or runspider.")
        else:
            ScrapyCommand.process_options(self, args, opts)
            opts.spargs = _pairs(opts.spargs, "-a")

    def spider_class(self, name: str | None, url: str | None = None) -> type[Spider] | None:
        """The named spider, or else the only one whose domains include the URL."""
        from minicrawl.http import Request
        from minicrawl.spiderloader import get_spider_loader, spidercls_for_request

        if name and name.endswith(".py"):
            return _spider_in(Path(name))
        loader = get_spider_loader(self.settings)
        if name is None:
            return None if url is None else spidercls_for_request(loader, Request(url))
        return named_spider(loader, name)


class SessionCommand(TrialCommand):
    """It downloads, and calls no callback."""

    requires_crawler_process = False

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--no-redirect", action="store_true", help="do not follow a redirect")

    @contextmanager
    def session(self, typed: str | None, opts: Namespace) -> Iterator[Session]:
        from minicrawl._run import background
        from minicrawl.addons import AddonManager
        from minicrawl.shell.session import Session
        from minicrawl.spiderloader import DefaultSpider

        url = None if typed is None else url_argument(typed)
        background.start(self.settings)  # First, since the user's modules may import the reactor.
        AddonManager.load_pre_crawler_settings(self.settings)
        configure_logging(self.settings)
        spidercls = self.spider_class(opts.spider, url) or DefaultSpider
        with Session(spidercls, self.settings, **opts.spargs) as session:
            yield session


class CallbackCommand(TrialCommand):
    """It gives one page to a callback."""

    def syntax(self) -> str:
        return "[options] <url>"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-c", "--callback", metavar="NAME", help="use this method of the spider")
        add("-m", "--meta", metavar="JSON", help="the request's meta")
        add("--cbkwargs", metavar="JSON", help="keyword arguments for the callback")
        add("--pipelines", action="store_true", help="send the items through the pipelines")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        opts.meta = _json_object(opts.meta, "--meta")
        opts.cbkwargs = _json_object(opts.cbkwargs, "--cbkwargs")


def keep_log_file(settings: BaseSettings) -> None:
    """Only ``--logfile`` names a file, since opening the project's may empty it."""
    settings.update({"LOG_FILE": None, "LOG_STDOUT": False}, SETTINGS_PRIORITIES["cmdline"] - 1)


def named_spider(loader: Any, name: str) -> type[Spider]:
    try:
        spidercls: type[Spider] = loader.load(name)
    except KeyError:
        advice = did_you_mean(name, loader.list()) or " `minicrawl list` shows the names."
        message = f"There is no spider named {name!r}.{advice}"
        raise UsageError(message, print_help=False) from None
    return spidercls


def url_argument(typed: str) -> str:
    from minicrawl.http import Request
    from minicrawl.shell.session import as_url

    try:
        return Request(as_url(typed)).url
    except FileNotFoundError as error:
        raise UsageError(str(error), print_help=False) from None
    except ValueError as error:
        raise UsageError(f"{typed!r} is neither a URL nor a file: {error}") from None


def callback_of(spider: Spider, name: Any) -> Any:
    """The method that a string names. A function, or None, is given back."""
    if not isinstance(name, str):
        return name
    if not callable(method := getattr(spider, name, None)):
        hint = did_you_mean(name, dir(spider))
        raise ConfigurationError(f"The spider {spider.name} has no method {name!r}.{hint}")
    return method


def show(text: str) -> None:
    """Print scraped text: as it is for a program, and disarmed for a terminal."""
    print(printable(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text)


def allow_any_character() -> None:
    """What the output's encoding lacks, as that of a pipe on Windows may, is shown as an escape."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _spider_in(path: Path) -> type[Spider]:
    from minicrawl.commands.runspider import _import_file
    from minicrawl.spiderloader import iter_spider_classes

    if not path.is_file():
        raise UsageError(f"There is no file {path}.", print_help=False)
    if not (spiders := list(iter_spider_classes(_import_file(path.resolve())))):
        raise UsageError(f"{path} defines no spider that has a `name`.", print_help=False)
    return spiders[-1]


def _json_object(text: str | None, flag: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text or "{}"), dict):
            return value
    except ValueError:
        pass
    raise UsageError(f"""{flag} takes a JSON object, such as '{{"page": 2}}', not {text!r}.""")
