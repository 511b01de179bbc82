"""Ends each crawl with a few lines on what came of it."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from minicrawl import signals
from minicrawl._log import counted
from minicrawl.downloadermiddlewares.render import MAX_LOOKS, SHELLS
from minicrawl.extensions.feedexport import FeedExporter

if TYPE_CHECKING:
    from minicrawl._log.failures import Cause
    from minicrawl.interfaces import ICrawler

__all__ = ["Summary"]

logger = logging.getLogger(__name__)

MAX_CAUSES_SHOWN = 8
_CHANGES = ("new", "changed", "gone", "unchanged")


class Summary:
    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.has_reader = False  # whether a program takes the items as they come

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Summary:
        summary = cls(crawler)
        crawler.signals.connect(summary.log, signals.engine_stopped)
        return summary

    def log(self) -> None:
        crawler, value = self.crawler, self.crawler.stats.get_value
        reason = crawler.failures.close_reason
        if reason == "startup_failed":
            return
        items = value("item_scraped_count", 0)
        lines = [
            f"Spider {crawler.spider.name} closed ({reason}) after "
            f"{float(crawler.stats.get_stats().get('elapsed_time_seconds', 0)):.1f} seconds: "
            f"{counted(value('response_received_count', 0), 'page')}, {counted(items, 'item')}"
        ]
        if changes := changes_of(crawler):
            lines.append(f"Since the last good run: {spell_changes(changes)}")
        lines += self._destinations(items)
        causes = sorted(crawler.failures.causes.values(), key=lambda cause: -cause.count)
        verdicts = [cause for cause in causes if cause.kind in ("run", "check")]
        causes = [cause for cause in causes if cause not in verdicts]
        lines += [f"Bad run: {cause.text}{_example(cause)}" for cause in verdicts]
        lines += _listed("Failed", [cause for cause in causes if cause.kind != "drop"])
        lines += _listed("Dropped", [cause for cause in causes if cause.kind == "drop"])
        if (in_job := value("job/item_scraped_count", 0)) > items:
            lines.append(f"The job has had {counted(in_job, 'item')} from all machines and runs.")
        elif not items:
            lines.append(f"No items. The likely cause: {self._why_no_items(causes)}")
        if items and self._found_only_shells():
            lines.append(f"If items lack values: {_SHELLS}")
        is_job = crawler.settings["JOBDIR"] or crawler.settings["JOB_STORE_URL"]
        if is_job and reason not in ("finished", "job_error"):
            lines.append("The same command resumes the job.")
        level = logging.INFO if items or in_job else logging.WARNING
        level = logging.ERROR if crawler.failed else level
        logger.log(level, "%s", "\n  ".join(lines), extra={"spider": crawler.spider})

    def _destinations(self, items: int) -> list[str]:
        if feeds := self.crawler.get_extension(FeedExporter):
            # With no items, an old file may have been left alone, and is not empty.
            places = feeds.destinations() if items else []
            lines = [f"{counted(count, 'item')} in {place}" for place, count in places[:5]]
            return lines + [f"and more in {len(places) - 5} other files"] * (len(places) > 5)
        pipelines = getattr(self.crawler.engine.scraper.itemproc, "middlewares", ())
        if not items or self.has_reader:
            return []
        settings = self.crawler.settings
        if settings["JOB_STORE_URL"] and settings.getbool("JOB_KEEP_ITEMS"):
            return ["The job keeps the items. To get them: minicrawl job URL --export items.json"]
        if pipelines:
            return [f"Items went to {', '.join(type(each).__name__ for each in pipelines)}"]
        return ["The items went to no feed and no pipeline. To keep them, add -O items.json"]

    def _found_only_shells(self) -> bool:
        shells: int = self.crawler.stats.get_value(SHELLS, 0)
        return shells >= min(MAX_LOOKS, max(1, self.crawler.failures.successes / 2))

    def _why_no_items(self, causes: list[Cause]) -> str:
        failures = self.crawler.failures
        if self._found_only_shells():
            return _SHELLS
        decisive = [cause for cause in causes if cause.kind in ("code", "export")] or causes
        if not decisive:
            return self._why_no_items_when_nothing_failed()
        if self.crawler.stats.get_value("item_dropped_count") and decisive is causes:
            return "the pipelines dropped them all."
        advice = next((text for word, text in _ADVICE.items() if word in decisive[0].text), "")
        if failures.successes and decisive is causes:
            advice += " Or the callbacks' selectors match nothing."
        return f"{decisive[0].text}.{advice}"

    def _why_no_items_when_nothing_failed(self) -> str:
        failures = self.crawler.failures
        if failures.close_reason != "finished":
            return f"the crawl was stopped ({failures.close_reason}) before it had found one."
        value = self.crawler.stats.get_value
        if value("job/request_count") and not value("scheduler/dequeued"):
            return "other machines did all the work, and found none. See their summaries."
        if failures.successes:
            return "pages were fetched, but the callbacks gave none. Check their selectors."
        if value("scheduler/dequeued"):
            return "no request reached its callback. Errbacks or middlewares took them all."
        return "there were no start requests. Set start_urls, or define start()."


_SHELLS = (
    "the pages are empty shells that need JavaScript. To render them, run "
    """`pip install 'minicrawl[browser]'`, and add -s RENDER=auto or meta={"render": True}."""
)
_ADVICE = {
    "robots.txt": " The site asks not to be crawled there; ROBOTSTXT_OBEY decides.",
    "offsite": " Check allowed_domains.",
    "status 401": " The site wants a login.",
    "status 403": " The site refuses this crawler; it may want a login or another USER_AGENT.",
    "status 404": " Check the URLs.",
    "status 429": " Slow down, with DOWNLOAD_DELAY or AUTOTHROTTLE_ENABLED.",
}


def changes_of(crawler: ICrawler) -> dict[str, int] | None:
    """The counts of ``--since``, if this run has compared its items."""
    value = crawler.stats.get_value
    if value("changes/history_moved") is None:
        return None
    return {name: value(f"changes/{name}") for name in (*_CHANGES, "in_doubt", "history_moved")}


def spell_changes(changes: dict[str, int]) -> str:
    return ", ".join(f"{changes[name]:,} {name}" for name in _CHANGES)


def _example(cause: Cause) -> str:
    return f", such as {cause.example}" if cause.example else ""


def _listed(title: str, causes: list[Cause]) -> list[str]:
    if not causes:
        return []
    lines = [f"{title}:"]
    for cause in causes[:MAX_CAUSES_SHOWN]:
        lines.append(f"{cause.count:>7,}  {cause.text}{_example(cause)}")
    if rest := sum(cause.count for cause in causes[MAX_CAUSES_SHOWN:]):
        lines.append(f"{rest:>7,}  for other causes")
    return lines
