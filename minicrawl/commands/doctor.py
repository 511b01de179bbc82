from __future__ import annotations

import ast
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from minicrawl._components.loading import load_component, load_object, qualified_name
from minicrawl._log import printable
from minicrawl.commands import ScrapyCommand
from minicrawl.commands._arguments import expect
from minicrawl.commands._errors import describe
from minicrawl.commands._registry import command_names, find_command
from minicrawl.extensions import typos
from minicrawl.extensions.feedexport.options import FeedConfig, configured_feeds
from minicrawl.middleware import in_priority_order
from minicrawl.settings import BaseSettings, iter_default_settings
from minicrawl.settings._project import closest_config

_DOTTED = re.compile(r"scrapy(\.\w+)+")
_CHAINS = {
    "ADDONS": (),
    "EXTENSIONS": (),
    "DOWNLOADER_MIDDLEWARES": typos.DOWNLOADER_HOOKS,
    "SPIDER_MIDDLEWARES": typos.SPIDER_HOOKS,
    "ITEM_PIPELINES": typos.PIPELINE_HOOKS,
}
# Each holds until the project sets the setting itself.
_OTHER_DEFAULTS = {
    "DOWNLOAD_VERIFY_CERTIFICATES": "Certificates are verified; Scrapy's default is False.",
    "BACKOFF_ENABLED": "A host that refuses requests is left alone for a while; False stops that.",
    "USER_AGENT": "Sites are told that this is minicrawl.",
    "LOG_LEVEL": "The log starts at INFO; Scrapy's default is DEBUG.",
    "FEED_EXPORT_ENCODING": "JSON feeds are UTF-8; 'ascii' gives Scrapy's escapes.",
    "TOLERATED_ERRORS": "The exit status is 1 after more errors in your code than this allows.",
}
# Each holds when the setting is on.
_OTHER_BEHAVIOUR = {
    "JOBDIR": "A job that Scrapy began cannot be resumed; start in an empty folder.",
    "HTTPCACHE_ENABLED": "A cache that Scrapy filled is not read.",
    "ROBOTSTXT_OBEY": "Crawl-delay is kept, and a site whose robots.txt fails is not crawled.",
    "FEEDS": "Files are appended to within their format, and CSV formulas are escaped.",
}


class Command(ScrapyCommand):
    """Components are imported and never built: a constructor may empty a file or dial a server."""

    requires_project = True

    def short_desc(self) -> str:
        return "List what in the project is unsupported, or differs from Scrapy"

    def run(self, args: list[str], opts: Namespace) -> None:
        expect(args)
        self._problems: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        spiders = self._load_spiders()
        for spider in spiders:
            with self._catching():
                self._note(*typos.misspelt(spider, typos.SPIDER_NAMES))
                crawler = self.crawler_process.create_crawler(spider)
                self._check_settings(crawler.settings)
                if not crawler.settings["ADDONS"]:  # One may bring a format or a storage.
                    self._check_feeds(crawler)
        if not spiders:
            self._check_settings(self.settings)
        for name in command_names(self.settings):
            with self._catching():
                find_command(name, self.settings)
        for path, use in _deferred_uses():
            with self._catching(f"{path}, line {use.lineno}: "):
                exec(f"import scrapy; {ast.unparse(use)}", {})
        for title, findings in (("Will fail", self._problems), ("Will differ", self._notes)):
            if findings:
                print(f"{title}:", *(printable(f"- {each}") for each in findings), "", sep="\n")
        print(f"Spiders loaded: {len(spiders)}. Problems: {len(self._problems)}.")
        self.exitcode = 1 if self._problems else 0

    @contextmanager
    def _catching(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            text = describe(error, with_frames=not place).replace("minicrawl: ", "", 1)
            self._problems[place + text.strip().replace("\n", "\n  ")] = None

    def _note(self, *notes: str) -> None:
        self._notes.update(dict.fromkeys(notes))

    def _load_spiders(self) -> list[Any]:
        spiders: list[Any] = []
        self.settings.set("SPIDER_LOADER_WARN_ONLY", True, "cmdline")
        with warnings.catch_warnings(record=True) as caught, self._catching():
            warnings.simplefilter("always", RuntimeWarning)
            loader = self.crawler_process.spider_loader
            spiders += map(loader.load, loader.list())
        for each in caught:
            found = self._problems if each.category is RuntimeWarning else self._notes
            found[str(each.message)] = None
        return spiders

    def _check_settings(self, settings: BaseSettings) -> None:
        for chain, hooks in _CHAINS.items():
            with self._catching():
                for path in in_priority_order(settings.getdict(chain), chain):
                    self._check_component(path, chain, hooks)
                self._note(*_disabled_in_vain(settings, chain))
        for table in ("DOWNLOAD_HANDLERS", "FEED_EXPORTERS", "FEED_STORAGES"):
            for path in filter(None, settings.getdict(table).values()):
                self._check_component(path, table)
        for name, default in iter_default_settings():
            is_path = isinstance(default, str) and default.startswith("minicrawl.")
            if is_path and settings.getpriority(name) and "." in str(settings[name]):
                self._check_component(settings[name], name)
        for name in ("FILES_STORE", "IMAGES_STORE"):
            if str(settings[name]).startswith("gs://"):
                self._problems[f"{name}: Google Cloud Storage needs its S3 interface."] = None
        self._note(*typos.idle_settings(settings))
        for name, note in _OTHER_DEFAULTS.items():
            if not settings.getpriority(name):
                self._note(f"{name}: {note}")
        self._note(*(f"{key}: {note}" for key, note in _OTHER_BEHAVIOUR.items() if settings[key]))

    def _check_feeds(self, crawler: Any) -> None:
        for uri, options in configured_feeds(crawler.settings).items():
            with self._catching():
                FeedConfig(crawler, uri, options)

    def _check_component(self, path: Any, setting: str, hooks: tuple[str, ...] = ()) -> None:
        with self._catching():
            cls = load_component(path, setting)
            if why := getattr(cls, "why_off", None):
                self._note(f"{qualified_name(cls)} is off: {why}")
            elif hooks and isinstance(cls, type):
                self._note(*typos.misspelt(cls, hooks))


def _disabled_in_vain(settings: BaseSettings, chain: str) -> Iterator[str]:
    for path, priority in settings.getdict(chain).items():
        if priority is None:
            try:
                load_object(path)
            except Exception:
                yield f"{chain} disables nothing with {path!r}: there is no such component."


def _deferred_uses() -> Iterator[tuple[Path, ast.stmt | ast.expr]]:
    """The project's uses of Scrapy's names in functions, which would fail only in mid-crawl."""
    root = (closest_config() or Path.cwd() / "_").parent
    for module in list(sys.modules.values()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if path.suffix == ".py" and path.is_relative_to(root) and "site-packages" not in path.parts:
            for use in _scrapy_uses(ast.parse(path.read_bytes()), in_function=False):
                yield path.relative_to(root), use


def _scrapy_uses(node: ast.AST, in_function: bool) -> Iterator[ast.stmt | ast.expr]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        if in_function and ast.unparse(node).split()[1].partition(".")[0] == "scrapy":
            yield node
    elif isinstance(node, ast.Attribute) and _DOTTED.fullmatch(ast.unparse(node)):
        if in_function and isinstance(node.ctx, ast.Load):
            yield node
    elif not isinstance(node, ast.Try):  # It may well have a fallback.
        in_function |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for child in ast.iter_child_nodes(node):
            yield from _scrapy_uses(child, in_function)
