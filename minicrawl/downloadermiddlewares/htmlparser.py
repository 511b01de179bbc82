"""Sees that each page is read as ``HTML_PARSER`` says."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import ConfigurationError, NotConfigured
from minicrawl.http import HtmlResponse
from minicrawl.http.response.text import checked_html_parser

if TYPE_CHECKING:
    from minicrawl._selecting.lessons import Lesson, Lessons
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["HtmlParserMiddleware"]


class HtmlParserMiddleware:
    """Stands for the middleware that the setting calls for, if any."""

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        parser = checked_html_parser(crawler.settings["HTML_PARSER"], "HTML_PARSER")
        if parser == "lxml":
            raise NotConfigured
        return ScanningMiddleware(crawler) if parser == "auto" else Html5Middleware()


class ScanningMiddleware(HtmlParserMiddleware):
    """Tells each page what its callback has asked of the earlier ones."""

    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._lessons: Lessons | None = None

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if isinstance(response, HtmlResponse):
            meta = request._meta or {}
            if meta.get("html_parser", "auto") == "auto":
                response._lesson = partial(self._lesson_for, request.callback, meta.get("rule"))
                if response._cached_selector is not None:
                    self._crawler.stats.inc_value("scan/tree/read_by_middleware")
        return response

    def _lesson_for(self, callback: Any, rule: Any) -> Lesson | None:
        if self._lessons is None:  # Only a crawl that selects from HTML imports it.
            from minicrawl._selecting.lessons import Lessons

            self._lessons = Lessons(self._crawler.stats.inc_value)
        return self._lessons.for_next_page(callback, rule)


class Html5Middleware(HtmlParserMiddleware):
    def __init__(self) -> None:
        try:
            import_module("minicrawl._html.html5")
        except ImportError as error:
            raise ConfigurationError(
                f'HTML_PARSER = "html5" needs selectolax: {error}. Run: pip install -U selectolax'
            ) from error

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        request.meta.setdefault("html_parser", "html5")
