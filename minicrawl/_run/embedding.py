"""What the ways to crawl from Python share: their settings, and how they stop and fail."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._log import printable
from minicrawl.crawler import Crawler, CrawlerRunner
from minicrawl.extensions.checks._rules import RULES
from minicrawl.extensions.summary import Summary
from minicrawl.settings import SETTINGS_PRIORITIES, BaseSettings, Settings
from minicrawl.settings._project import get_project_settings
from minicrawl.spiders import Spider

# Over the project and the spider, but under what the user asks for on this occasion.
TRIAL_PRIORITY = SETTINGS_PRIORITIES["cmdline"] - 1
# A trial must not replace the files of the real crawl, nor take requests from its job.
NO_TRACES: dict[str, Any] = {
    "FEEDS": {},
    "FEED_URI": None,
    "JOBDIR": None,
    "JOB_STORE_URL": None,
    "REJECTS_FILE": None,
    "SINCE_DIR": None,
    "RECORD_FILE": None,
    "ARCHIVE_FILE": None,
    "REPORT_FILE": None,
    "SUMMARY_FILE": None,
    "NOTIFY_URL": None,
    "STATSMAILER_RCPTS": [],
    "MEMUSAGE_NOTIFY_MAIL": [],
    **dict.fromkeys(RULES),
    "METRICS_ADDRESS": None,
    "WORKERS": 1,
    "LIVE_DISPLAY_ENABLED": False,
}
MAX_CAUSES_SHOWN = 5


class CrawlFailed(Exception):
    """The crawl went so wrong that a command would exit with 1 or 3."""

    def __init__(self, message: str, crawler: Crawler | None = None) -> None:
        super().__init__(message)
        self.crawler = crawler


def layered_settings(given: Mapping[str, Any] | None) -> Settings:
    """A dict counts as ``-s`` does, over the project's settings. A Settings replaces those."""
    if isinstance(given, Settings):
        settings = given.copy()
        settings.frozen = False
    else:
        settings = get_project_settings()
        settings.update(given, "cmdline")
    return settings


def add_built_in(settings: BaseSettings, chain: str, component: Any, rank: int | None) -> None:
    """Change a chain's base, which a spider's own dict for that chain does not replace."""
    name = f"{chain}_BASE"
    settings.set(name, {**settings.getdict(name), component: rank}, settings.getpriority(name) or 0)


class Run:
    """One crawl. Its methods, but for the constructor, belong to the reactor's thread."""

    def __init__(self, spider: type[Spider] | str, settings: Settings, clock: Any = None) -> None:
        runner = CrawlerRunner(settings)
        spidercls = runner.spider_loader.load(spider) if isinstance(spider, str) else spider
        self.crawler = Crawler(spidercls, runner.settings, clock=clock)
        self._first_error: BaseException | None = None
        for signal in (signals.spider_error, signals.item_error):
            self.crawler.signals.connect(self._note, signal)
        self.crawler.signals.connect(self._claim_items, signals.spider_opened)

    def start(self, arguments: Mapping[str, Any]) -> Deferred[None]:
        """Fires at the end of the crawl, or fails with why it failed."""
        return self.crawler.crawl(**arguments).addCallback(self._judge)

    def cut_short(self) -> None:
        """Stop, and read no callback any further, as it may have no end."""
        if self.crawler.crawling and self.crawler.engine is not None:
            self.crawler.engine.scraper.items.wants_more = False
            self.crawler.stop()

    def _claim_items(self) -> None:
        if summary := self.crawler.get_extension(Summary):
            summary.has_reader = True

    def _note(self, failure: Failure) -> None:
        self._first_error = self._first_error or failure.value

    def _judge(self, _: object) -> None:
        if not self.crawler.failed:
            return
        failures = self.crawler.failures
        causes = sorted(failures.causes.values(), key=lambda c: (c.kind == "drop", -c.count))
        lines = [
            f"{cause.count} x {cause.text}{f', such as {cause.example}' if cause.example else ''}"
            for cause in causes[:MAX_CAUSES_SHOWN]
        ] or ["No response reached a callback. Check the start requests."]
        reason = "" if failures.close_reason == "finished" else f" ({failures.close_reason})"
        title = f"The crawl of {self.crawler.spider.name} failed{reason}."
        message = printable("\n  ".join([title, *lines]))
        raise CrawlFailed(message, self.crawler) from self._first_error
