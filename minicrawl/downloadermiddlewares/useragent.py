"""Sets ``User-Agent``: one for the whole crawl, or each of a list in turn."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Self

from minicrawl import signals
from minicrawl.http.rawheaders import has_header, set_if_missing

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["UserAgentMiddleware"]


class UserAgentMiddleware:
    _rotation: Iterator[str] | None = None

    def __init__(self, user_agent: str | bytes | None = "minicrawl") -> None:
        self.user_agent = user_agent

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls(crawler.settings["USER_AGENT"])
        agents = crawler.settings["USER_AGENTS"] or ()
        # Not getlist(): user agents hold commas.
        agents = agents.splitlines() if isinstance(agents, str) else agents
        if agents := [agent.strip() for agent in agents if agent.strip()]:
            middleware._rotation = cycle(agents)
        crawler.signals.connect(middleware.spider_opened, signals.spider_opened)
        return middleware

    def spider_opened(self, spider: Spider) -> None:
        if hasattr(spider, "user_agent"):
            self.user_agent, self._rotation = spider.user_agent, None

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if not has_header(headers := request.headers, b"User-Agent"):
            agent = next(self._rotation) if self._rotation else self.user_agent
            if agent:
                value = agent if isinstance(agent, bytes) else agent.encode()
                set_if_missing(headers, b"User-Agent", [value])
