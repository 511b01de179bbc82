"""The handler for file: URLs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThreadPool
from w3lib.url import file_uri_to_path

from minicrawl._async.reactor import get_reactor
from minicrawl.core.downloader.handlers.base import BaseDownloadHandler
from minicrawl.exceptions import DownloadCancelledError
from minicrawl.http import Request, Response
from minicrawl.responsetypes import responsetypes

__all__ = ["FileDownloadHandler"]

_BLOCK = 1024 * 1024


class FileDownloadHandler(BaseDownloadHandler):
    def download_request(self, request: Request, spider: Any = None) -> Deferred[Response]:
        path, reactor = Path(file_uri_to_path(request.url)), get_reactor()
        default = self.crawler.settings.getint("DOWNLOAD_MAXSIZE")
        max_size = int(request.meta.get("download_maxsize", default) or 0)
        reading = deferToThreadPool(reactor, reactor.getThreadPool(), _read, path, max_size)
        return reading.addCallback(_respond, request.url)


def _read(path: Path, max_size: int) -> bytes:
    body = bytearray()
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            body += block
            if 0 < max_size < len(body):
                raise DownloadCancelledError(
                    f"The file passes the limit of {max_size} bytes (DOWNLOAD_MAXSIZE)."
                )
    return bytes(body)


def _respond(body: bytes, url: str) -> Response:
    return responsetypes.from_args(url=url, body=body)(url, body=body)
