"""Drops requests whose URL is longer than ``URLLENGTH_LIMIT``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from minicrawl.exceptions import NotConfigured
from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware, RequestStep

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

__all__ = ["UrlLengthMiddleware"]


class UrlLengthMiddleware(BaseSpiderMiddleware):
    def __init__(self, maxlength: int) -> None:
        self.maxlength = maxlength

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        if not (maxlength := settings.getint("URLLENGTH_LIMIT")):
            raise NotConfigured
        return cls(maxlength)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls.from_settings(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def _step_for(self, response: Response | None) -> RequestStep:
        def step(request: Request) -> Request | None:
            if len(request._url) <= self.maxlength:
                return request
            self._drop(request, response)
            return None

        return step

    def _drop(self, request: Request, response: Response | None) -> None:
        cause = f"URL longer than URLLENGTH_LIMIT ({self.maxlength})"
        self._note_drop("urllength/request_ignored_count", cause, request, response)
