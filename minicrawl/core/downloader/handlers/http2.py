"""Scrapy's way to ask for HTTP/2: this handler in DOWNLOAD_HANDLERS."""

from __future__ import annotations

from minicrawl.core.downloader.handlers.http11 import HTTP11DownloadHandler

__all__ = ["H2DownloadHandler"]


class H2DownloadHandler(HTTP11DownloadHandler):
    """The default handler, as it is with ``DOWNLOAD_HTTP2 = True``."""

    def _offers_http2(self) -> bool:
        return True
