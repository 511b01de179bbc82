"""Gives each request the ``html_parser`` that the setting names."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Self

from minicrawl.exceptions import ConfigurationError, NotConfigured
from minicrawl.http.response.text import checked_html_parser

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider

__all__ = ["HtmlParserMiddleware"]


class HtmlParserMiddleware:
    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        if checked_html_parser(crawler.settings["HTML_PARSER"], "HTML_PARSER") == "lxml":
            raise NotConfigured
        try:
            import_module("minicrawl._html.html5")
        except ImportError as error:
            raise ConfigurationError(
                f'HTML_PARSER = "html5" needs selectolax: {error}. Run: pip install -U selectolax'
            ) from error
        return cls()

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        request.meta.setdefault("html_parser", "html5")
