"""The handler for data: URLs, which the Fetch standard defines."""

from __future__ import annotations

import re
from base64 import b64decode
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

from twisted.internet.defer import Deferred, execute

from minicrawl.core.downloader.handlers.base import BaseDownloadHandler
from minicrawl.exceptions import InvalidRequestError
from minicrawl.http import Headers, Request, Response
from minicrawl.responsetypes import responsetypes

__all__ = ["DataURIDownloadHandler"]

_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+ *(?:;[ -~]*)?", re.ASCII)


class DataURIDownloadHandler(BaseDownloadHandler):
    def download_request(self, request: Request, spider: Any = None) -> Deferred[Response]:
        return execute(_decode, request.url)


def _decode(url: str) -> Response:
    # Not w3lib's parser, which refuses what browsers take: spaces, BASE64, missing padding.
    label, comma, data = url.partition("#")[0].partition(":")[2].partition(",")
    if not comma:
        raise InvalidRequestError("A data: URL needs a comma before its content.")
    label, body = unquote(label).strip(), unquote_to_bytes(data)
    media_type, semicolon, last = label.rpartition(";")
    if semicolon and last.strip().lower() == "base64":
        label, body = media_type, b"".join(body.split()).rstrip(b"=")
        try:
            body = b64decode(body + b"=" * (-len(body) % 4), validate=True)
        except ValueError as error:
            raise InvalidRequestError(f"The data: URL is not valid base64: {error}.") from None
    if label.startswith(";"):
        label = "text/plain" + label
    if not _MEDIA_TYPE.fullmatch(label):
        label = "text/plain;charset=US-ASCII"
    headers = Headers({"Content-Type": label})
    return responsetypes.from_args(headers=headers, body=body)(url, headers=headers, body=body)
