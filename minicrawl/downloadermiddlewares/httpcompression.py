"""Asks for compressed responses, and undoes the compression."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, Self

from minicrawl import signals
from minicrawl.compression import CODINGS, DecompressionError, NotCompressedError, decompress
from minicrawl.exceptions import NotConfigured
from minicrawl.http import TextResponse
from minicrawl.http.rawheaders import has_header, set_if_missing
from minicrawl.responsetypes import responsetypes
from minicrawl.settings import default_settings

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider
    from minicrawl.statscollectors import StatsCollector

__all__ = ["ACCEPTED_ENCODINGS", "HttpCompressionMiddleware"]

logger = logging.getLogger(__name__)

ACCEPTED_ENCODINGS = [b"gzip", b"deflate", b"br", b"zstd"]
MAX_LAYERS = 5  # Each layer may cost DOWNLOAD_MAXSIZE of work.


class HttpCompressionMiddleware:
    def __init__(
        self, stats: StatsCollector | None = None, *, crawler: ICrawler | None = None
    ) -> None:
        self.stats = crawler.stats if crawler else stats
        self._accepted = b", ".join(ACCEPTED_ENCODINGS)
        self._max_size = default_settings.DOWNLOAD_MAXSIZE
        self._warn_size = default_settings.DOWNLOAD_WARNSIZE
        if crawler:
            self._max_size = crawler.settings.getint("DOWNLOAD_MAXSIZE")
            self._warn_size = crawler.settings.getint("DOWNLOAD_WARNSIZE")
            crawler.signals.connect(self.open_spider, signals.spider_opened)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        if not crawler.settings.getbool("COMPRESSION_ENABLED"):
            raise NotConfigured
        return cls(crawler=crawler)

    def open_spider(self, spider: Spider) -> None:
        self._max_size = int(getattr(spider, "download_maxsize", self._max_size) or 0)
        self._warn_size = int(getattr(spider, "download_warnsize", self._warn_size) or 0)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        set_if_missing(request.headers, b"Accept-Encoding", [self._accepted])

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if not has_header(response.headers, b"Content-Encoding") or not response.body:
            return response
        labels = b",".join(response.headers.getlist(b"Content-Encoding")).decode("latin-1")
        codings = [label.strip() for label in labels.lower().split(",")]
        codings = [coding for coding in codings if coding not in ("", "identity", "none")]
        if len(codings) > MAX_LAYERS:
            raise DecompressionError(f"The body is compressed more than {MAX_LAYERS} times over.")
        body = response.body
        while codings and codings[-1] in CODINGS:
            body = self._undo(codings.pop(), body, request, response)
        if codings:
            logger.warning("%s stays in the unknown encoding %r", response, ", ".join(codings))
        if body is response.body and codings:
            return response
        if len(response.body) <= request.meta.get("download_warnsize", self._warn_size) < len(body):
            logger.warning("%s inflates to %d bytes, above DOWNLOAD_WARNSIZE", response, len(body))
        if self.stats is not None:
            self.stats.inc_value("httpcompression/response_bytes", len(body))
            self.stats.inc_value("httpcompression/response_count")
        return _with_body(response, body, codings)

    def _undo(self, coding: str, body: bytes, request: Request, response: Response) -> bytes:
        try:
            return decompress(body, coding, request.meta.get("download_maxsize", self._max_size))
        except DecompressionError as error:
            # Error pages often get the header of the page that they stand in for.
            if isinstance(error, NotCompressedError) or response.status >= 300:
                return body
            raise


def _with_body(response: Response, body: bytes, codings: list[str]) -> Response:
    headers = response.headers.copy()
    if codings:
        headers[b"Content-Encoding"] = ", ".join(codings)
    else:
        del headers[b"Content-Encoding"]
    kind = responsetypes.from_args(headers=headers, url=response.url, body=body)
    changes: dict[str, Any] = {"cls": kind, "body": body, "headers": headers}
    if issubclass(kind, TextResponse):
        changes["encoding"] = None  # Any that was found so far came from compressed bytes.
    return response.replace(**changes)
