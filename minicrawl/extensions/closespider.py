"""Ends a crawl at the limits that the CLOSESPIDER_* settings give.

CLOSESPIDER_ITEMCOUNT is not here: to be exact, it is kept at the pipelines' door, by ItemQuota.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from twisted.internet.task import LoopingCall

from minicrawl import signals
from minicrawl.exceptions import NotConfigured

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["CloseSpider"]


class CloseSpider:
    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        names = ("errorcount", "pagecount", "pagecount_no_item", "timeout", "timeout_no_item")
        self.close_on = {
            name: crawler.settings.getfloat(f"CLOSESPIDER_{name.upper()}") for name in names
        }
        if not any(self.close_on.values()):
            raise NotConfigured
        self.counter: Counter[str] = Counter()
        self._timers: list[LoopingCall] = []
        crawler.signals.connect(self.spider_opened, signals.spider_opened)
        crawler.signals.connect(self.spider_closed, signals.spider_closed)
        crawler.signals.connect(self.error_count, signals.spider_error)
        counts_pages = self.close_on["pagecount"] or self.close_on["pagecount_no_item"]
        if counts_pages or type(self) is not CloseSpider:  # Workers would send each page for it.
            crawler.signals.connect(self.page_count, signals.response_received)
        crawler.signals.connect(self.item_scraped, signals.item_scraped)
        if self.close_on["timeout_no_item"]:
            crawler.signals.connect(self.spider_opened_no_item, signals.spider_opened)
            crawler.signals.connect(self.item_scraped_no_item, signals.item_scraped)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def spider_opened(self, spider: Spider) -> None:
        self._check_every(self.close_on["timeout"], lambda: self._close("timeout"))

    def spider_opened_no_item(self, spider: Spider) -> None:
        self._check_every(self.close_on["timeout_no_item"], self._check_items)

    def _check_every(self, seconds: float, check: Callable[[], None]) -> None:
        if seconds > 0:
            self._timers.append(timer := LoopingCall(check))
            timer.clock = self.crawler.clock
            timer.start(seconds, now=False)

    def spider_closed(self, spider: Spider) -> None:
        while self._timers:
            self._timers.pop().stop()

    def error_count(self, failure: Failure, response: Response, spider: Spider) -> None:
        self.count("errorcount")

    def page_count(self, response: Response, request: Request, spider: Spider) -> None:
        self.count("pagecount")

    def item_scraped(self, item: Any, spider: Spider) -> None:
        self.counter["pagecount_no_item"] = 0

    def item_scraped_no_item(self, item: Any, spider: Spider) -> None:
        self.counter["recent_items"] += 1

    def count(self, kind: str) -> None:
        """One more page or error."""
        for name in (kind, f"{kind}_no_item"):
            self.counter[name] += 1
            if 0 < self.close_on.get(name, 0) <= self.counter[name]:
                self._close(name)

    def _check_items(self) -> None:
        if not self.counter.pop("recent_items", 0):
            self._close("timeout_no_item")

    def _close(self, name: str) -> None:
        self.crawler.engine.close_spider(reason=f"closespider_{name}")
