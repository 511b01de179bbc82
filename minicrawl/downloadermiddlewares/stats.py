"""Counts requests, responses, bytes and exceptions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from minicrawl._components.statnames import exception_name
from minicrawl.exceptions import NotConfigured
from minicrawl.http.rawheaders import lists_of

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider
    from minicrawl.statscollectors import StatsCollector

__all__ = ["DownloaderStats"]

# What surrounds the parts that are measured.
_REQUEST_FRAME = len("  HTTP/1.1\r\nHost: \r\n\r\n") - len("http://")
_RESPONSE_FRAME = len("HTTP/1.1 200 OK\r\n\r\n")
_HEADER_FRAME = len(": \r\n")


class DownloaderStats:
    """Sizes are those of plain HTTP/1.1 messages, to within a few bytes."""

    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        if not crawler.settings.getbool("DOWNLOADER_STATS"):
            raise NotConfigured
        return cls(crawler.stats)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        count, method = self.stats.inc_value, request.method
        count("downloader/request_count")
        count(f"downloader/request_method_count/{method}")
        first_lines = _REQUEST_FRAME + len(method) + len(request.url)
        count("downloader/request_bytes", first_lines + _size(request))

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        count = self.stats.inc_value
        count("downloader/response_count")
        count(f"downloader/response_status_count/{response.status}")
        count("downloader/response_bytes", _RESPONSE_FRAME + _size(response))
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        self.stats.inc_value("downloader/exception_count")
        self.stats.inc_value(f"downloader/exception_type_count/{exception_name(type(exception))}")


def _size(message: Request | Response) -> int:
    size = len(message.body)
    for name, values in lists_of(message.headers):
        for value in values:
            size += len(name) + len(value) + _HEADER_FRAME
    return size
