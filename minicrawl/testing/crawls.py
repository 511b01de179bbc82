"""A whole crawl, against a fake site and on a fake clock."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from twisted.internet.task import Clock

from minicrawl import signals
from minicrawl._async.reactor import get_reactor
from minicrawl._run import background
from minicrawl._run.embedding import NO_TRACES, TRIAL_PRIORITY, Run, layered_settings
from minicrawl.core.states import State
from minicrawl.crawler import Crawler
from minicrawl.settings import Settings
from minicrawl.spiders import Spider
from minicrawl.testing.callbacks import Output
from minicrawl.testing.sites import FakeSite

# Threads and asyncio work in real time. While they may be at work, the clock waits so long.
PATIENCE_SECONDS = 0.1
_POLL_SECONDS = 0.001


@dataclass
class Result(Output):
    """What came of a crawl. ``requests`` are those that were sent, retries and all."""

    dropped: list[Any] = field(default_factory=list)
    stats: dict[str, Any] = field(default_factory=dict, repr=False)
    seconds: float = 0


def run_spider(
    spider: type[Spider] | str,
    site: Any,
    /,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Result:
    """Crawl a fake site, with the project's middlewares and pipelines. Raises CrawlFailed."""
    clock = Clock()
    # Cookies expire by this clock, so a recording is replayed at the time that it was made.
    clock.advance(started := int(getattr(site, "recorded_at", time.time())))
    fake, chosen = FakeSite(site, clock), trial_settings(settings)
    chosen.set("RANDOMIZE_DOWNLOAD_DELAY", False, TRIAL_PRIORITY)
    handlers = {**dict.fromkeys(("http", "https"), fake.handler()), "ftp": None, "s3": None}
    chosen.set("DOWNLOAD_HANDLERS", handlers, max(chosen.maxpriority(), TRIAL_PRIORITY))
    with background.borrowed(chosen):
        run = Run(spider, chosen, clock)
        try:
            result = run_to_the_end(run, arguments, _Timekeeper(run.crawler, clock, fake).tick)
        finally:
            if fake.mistakes:
                raise fake.mistakes[0] from None
    result.requests, result.seconds = fake.requests, round(clock.seconds() - started, 3)
    return result


def trial_settings(given: Mapping[str, Any] | None) -> Settings:
    settings = layered_settings(given)
    settings.update({**NO_TRACES, "HTTPCACHE_ENABLED": False}, TRIAL_PRIORITY)
    settings.set("WORKERS", 1, settings.maxpriority())
    return settings


def run_to_the_end(run: Run, arguments: Mapping[str, Any], then: Any = lambda: None) -> Result:
    result, crawler = Result(), run.crawler
    crawler.signals.connect(lambda item: result.items.append(item), signals.item_scraped)
    crawler.signals.connect(lambda item: result.dropped.append(item), signals.item_dropped)
    ended = background.submit(run.start, arguments)
    background.submit(then)
    try:
        ended.result()
    finally:
        if not ended.done():  # Ctrl-C, or the test's timeout.
            background.submit(run.cut_short)
    result.stats = dict(crawler.stats.get_stats())
    return result


class _Timekeeper:
    """Moves the clock to the next timer whenever the crawl has nothing else to wait for."""

    def __init__(self, crawler: Crawler, clock: Clock, site: FakeSite) -> None:
        self._crawler, self._clock, self._site = crawler, clock, site
        self._last_step = time.monotonic()

    def tick(self) -> None:
        if not self._crawler.crawling:
            return
        self._site.flush()
        timers = self._clock.getDelayedCalls()
        gap = min(timer.getTime() for timer in timers) - self._clock.seconds() if timers else None
        waited = time.monotonic() - self._last_step
        if gap is None or (waited < min(gap, PATIENCE_SECONDS) and not self._needs_only_time()):
            get_reactor().callLater(_POLL_SECONDS, self.tick)
            return
        get_reactor().callLater(0, self.tick)  # First, as a timer of the user's may raise.
        self._clock.advance(max(gap, 0))
        self._last_step = time.monotonic()

    def _needs_only_time(self) -> bool:
        engine = self._crawler.engine
        if engine.state not in (State.RUNNING, State.DRAINING) or engine.scraper.active_size:
            return False
        if not (fetching := len(engine.downloader.active)):
            return bool(engine.scheduler.has_pending_requests())
        return bool(fetching <= self._site.open_requests + self._crawler.slots.parked)
