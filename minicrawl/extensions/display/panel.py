"""What the live display says. It reads what the crawl keeps anyway, so pages cost it nothing."""

from __future__ import annotations

from collections import deque
from datetime import timedelta
from heapq import nlargest
from typing import TYPE_CHECKING

from minicrawl._log import printable
from minicrawl.extensions.logstats import failure_count, queue_length, sleeping_hosts

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

Line = list[tuple[str, str]]  # pieces of text, each with its style

RATE_SECONDS = 10
MAX_HOSTS = 4


class Panel:
    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self._started = crawler.clock.seconds()
        self._history = deque([(self._started, 0, 0)])

    def lines(self) -> list[Line]:
        crawler, now = self.crawler, self.crawler.clock.seconds()
        elapsed = timedelta(seconds=int(now - self._started))
        state = "closing" if getattr(crawler.engine, "is_closing", False) else ""
        state = "paused" if getattr(crawler.engine, "paused", False) else state
        lines = [
            [(str(crawler.spider.name), "bold cyan"), (f"  {elapsed}  ", ""), (state, "yellow")],
            *self._throughput(now),
            self._queue(),
            self._failures(),
            *self._hosts(now),
        ]
        return [[(_one_line(text), style) for text, style in line] for line in lines]

    def _throughput(self, now: float) -> list[Line]:
        value, history = self.crawler.stats.get_value, self._history
        pages, items = value("response_received_count", 0), value("item_scraped_count", 0)
        history.append((now, pages, items))
        while history[1][0] < now - RATE_SECONDS:
            history.popleft()
        then, pages_then, items_then = history[0]
        dropped = value("item_dropped_count", 0)
        item_rate = _rate(items - items_then, now - then)
        return [
            _row("pages", pages, _rate(pages - pages_then, now - then)),
            _row("items", items, f"{item_rate}, {dropped:,} dropped" if dropped else item_rate),
        ]

    def _queue(self) -> Line:
        downloading = sum(slot.transferring for slot in self.crawler.slots.values())
        return _row("queued", queue_length(self.crawler), f"{downloading:,} downloading")

    def _failures(self) -> Line:
        """Error statuses count as drops in the summary, but are what one watches for."""
        causes = [
            cause
            for cause in self.crawler.failures.causes.values()
            if cause.kind != "drop" or cause.text.startswith("HTTP status")
        ]
        total = failure_count(self.crawler) + sum(c.count for c in causes if c.kind == "drop")
        worst = nlargest(3, causes, key=lambda cause: cause.count)
        note = ", ".join(f"{cause.text} ({cause.count:,})" for cause in worst)
        return _row("errors", total, note, "bold red" if total else "bold")

    def _hosts(self, now: float) -> list[Line]:
        busy = [slot for slot in self.crawler.slots.values() if slot.transferring]
        asleep = sleeping_hosts(self.crawler)
        busiest = nlargest(MAX_HOSTS, busy, key=lambda slot: slot.transferring)
        longest = nlargest(MAX_HOSTS, asleep, key=lambda slot: slot.ready_at)
        downloads = (f"{slot.key} ({slot.transferring})" for slot in busiest)
        waits = (f"{slot.key} ({slot.ready_at - now:.1f} s)" for slot in longest)
        return [
            _row("busy hosts", len(busy), ", ".join(downloads)),
            _row("asleep", len(asleep), ", ".join(waits), "bold yellow" if asleep else "bold"),
        ]


def _row(label: str, count: int | None, note: str, style: str = "bold") -> Line:
    number = "?" if count is None else f"{count:,}"
    return [(f"{label:<10}", "dim"), (f"{number:>10}  ", style), (note, "")]


def _rate(count: int, seconds: float) -> str:
    rate = count / seconds if seconds > 0 else 0
    return f"{rate:,.0f} a second" if rate >= 10 else f"{rate:.1f} a second"


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")
