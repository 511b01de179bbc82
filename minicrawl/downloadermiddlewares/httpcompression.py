"""Asks for compressed responses, and undoes the compression."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, Self

from minicrawl import signals
from minicrawl.compression import CODINGS, DecompressionError, Inflated, NotCompressedError, inflate
from minicrawl.downloadermiddlewares._caveats import Caveat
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
_TRUNCATED = "Compressed bodies that broke off, and were read as far as they went: %s, such as %s"


class HttpCompressionMiddleware:
    _truncated: Caveat | None = None  # None in one that only decodes a copy, outside the chain.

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
        middleware = cls(crawler=crawler)
        middleware._truncated = Caveat(crawler, "httpcompression/truncated", logger, _TRUNCATED)
        return middleware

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
        broken_coding = None
        while codings and codings[-1] in CODINGS:
            coding = codings.pop()
            body, is_whole = self._undo(coding, body, request, response)
            if not is_whole:
                broken_coding = broken_coding or coding
        if codings:
            logger.warning("%s stays in the unknown encoding %r", response, ", ".join(codings))
        if body is response.body and codings:
            return response
        if len(response.body) <= request.meta.get("download_warnsize", self._warn_size) < len(body):
            logger.warning("%s inflates to %d bytes, above DOWNLOAD_WARNSIZE", response, len(body))
        if self.stats is not None:
            self.stats.inc_value("httpcompression/response_bytes", len(body))
            self.stats.inc_value("httpcompression/response_count")
        decoded = _with_body(response, body, codings)
        if broken_coding and _should_be_whole(response):
            decoded = decoded.replace(flags=[*decoded.flags, "truncated"])
            if self._truncated is not None:
                self._truncated.count(response.url, broken_coding)
        return decoded

    def _undo(self, coding: str, body: bytes, request: Request, response: Response) -> Inflated:
        try:
            return inflate(body, coding, request.meta.get("download_maxsize", self._max_size))
        except DecompressionError as error:
            # Error pages often get the header of the page that they stand in for.
            if isinstance(error, NotCompressedError) or response.status >= 300:
                return Inflated(body, is_whole=True)
            raise


def _should_be_whole(response: Response) -> bool:
    """Not if the spider asked for a part. A redirect's or an error's label is often wrong."""
    is_part = response.status == 206 or "download_stopped" in response.flags
    return response.status < 300 and not is_part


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
