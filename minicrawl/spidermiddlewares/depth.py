"""Tracks how many links lie between a request and the start, and limits it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware, RequestStep, keep

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.statscollectors import StatsCollector

__all__ = ["DepthMiddleware"]


class DepthMiddleware(BaseSpiderMiddleware):
    def __init__(
        self, maxdepth: int, stats: StatsCollector, verbose_stats: bool = False, prio: int = 1
    ) -> None:
        self.maxdepth = maxdepth
        self.stats = stats
        self.verbose_stats = verbose_stats
        self.prio = prio

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        settings = crawler.settings
        middleware = cls(
            settings.getint("DEPTH_LIMIT"),
            crawler.stats,
            settings.getbool("DEPTH_STATS_VERBOSE"),
            settings.getint("DEPTH_PRIORITY"),
        )
        middleware.crawler = crawler
        return middleware

    def _begin(self, response: Response | None) -> None:
        if response is not None and "depth" not in (meta := response.meta):
            meta["depth"] = 0
            if self.verbose_stats:
                self.stats.inc_value("request_depth_count/0")

    def _step_for(self, response: Response | None) -> RequestStep:
        if response is None:
            return keep
        next_depth = response.meta.get("depth", 0) + 1
        is_plain = not (self.prio or self.verbose_stats or 0 < self.maxdepth < next_depth)
        if not 0 < self.maxdepth < next_depth:
            self.stats.max_value("request_depth_max", next_depth)

        def step(request: Request) -> Request | None:
            meta = request._meta
            if meta is None:
                request._meta = {"depth": next_depth}
            elif "depth_reset" in meta and meta.pop("depth_reset"):
                return self._place(request, response, 0)
            else:
                meta["depth"] = next_depth
            return request if is_plain else self._place(request, response, next_depth)

        return step

    def _place(self, request: Request, response: Response, depth: int) -> Request | None:
        request.meta["depth"] = depth
        request.priority -= depth * self.prio
        if 0 < self.maxdepth < depth:
            cause = f"deeper than DEPTH_LIMIT ({self.maxdepth})"
            self._note_drop("depth/request_ignored_count", cause, request, response)
            return None
        if self.verbose_stats:
            self.stats.inc_value(f"request_depth_count/{depth}")
        return request
