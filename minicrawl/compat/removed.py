"""What Scrapy has removed and projects still use. names.REMOVED gives each its old place."""

# ruff: noqa: F401, F403
from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import IO, Any

from parsel.utils import extract_regex as _extract_regex
from parsel.utils import flatten, iflatten
from w3lib.http import basic_auth_header
from w3lib.url import *
from w3lib.url import parse_url, safe_download_url
from zope.interface import Interface

from minicrawl import signals
from minicrawl._components.loading import build_from_crawler
from minicrawl.core.downloader.handlers.http11 import HTTP11DownloadHandler
from minicrawl.http import JsonRequest, Request, Response
from minicrawl.http.inspection import response_status_message
from minicrawl.http.request import request_from_dict as _request_from_dict
from minicrawl.urls import canonical_url
from minicrawl.utils.datatypes import CaseInsensitiveDict

CaselessDict = CaseInsensitiveDict
HTTPDownloadHandler = HTTP11DownloadHandler
JSONRequest = JsonRequest
ScrapyJSONDecoder = json.JSONDecoder

item_passed = signals.item_scraped
request_received = signals.request_scheduled
stats_spider_opened = signals.spider_opened
stats_spider_closing = stats_spider_closed = signals.spider_closed


class ISpiderLoader(Interface):
    """Older spider loaders declare it. Nothing checks it."""


def create_instance(objcls: Any, settings: Any, crawler: Any, *args: Any, **kwargs: Any) -> Any:
    if settings is None and crawler is None:
        raise ValueError("create_instance() needs the settings, the crawler, or both.")
    if crawler is not None and (settings is None or hasattr(objcls, "from_crawler")):
        return build_from_crawler(objcls, crawler, *args, **kwargs)
    if hasattr(objcls, "from_settings"):
        return objcls.from_settings(settings, *args, **kwargs)
    return objcls(*args, **kwargs)


def request_fingerprint(
    request: Request, include_headers: Iterable[Any] | None = None, keep_fragments: bool = False
) -> str:
    """The hex digest that old caches and databases hold; not that of ``fingerprint()``."""
    parts = [request.method.encode(), canonical_url(request.url, keep_fragments).encode()]
    parts.append(request.body)
    for name in sorted(include_headers or ()):
        if name in request.headers:
            parts += [request.headers.normkey(name).lower(), *request.headers.getlist(name)]
    return hashlib.sha1(b"".join(parts), usedforsecurity=False).hexdigest()


def request_authenticate(request: Request, username: str, password: str) -> None:
    request.headers["Authorization"] = basic_auth_header(username, password)


def request_to_dict(request: Request, spider: Any = None) -> dict[str, Any]:
    return request.to_dict(spider=spider)


def request_from_dict(d: dict[str, Any], spider: Any = None) -> Request:
    return _request_from_dict(d, spider=spider)


def response_httprepr(response: Response) -> bytes:
    status = response_status_message(response.status).removesuffix("Unknown Status").encode()
    headers = b"".join(b"%b: %b\r\n" % pair for pair in response.headers.to_pairs())
    return b"HTTP/1.1 %b\r\n%b\r\n%b" % (status, headers, response.body)


def extract_regex(regex: Any, text: str, encoding: str = "utf-8") -> list[str]:
    return _extract_regex(regex, text)


def md5sum(file: IO[bytes]) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    while chunk := file.read(1 << 16):
        digest.update(chunk)
    return digest.hexdigest()


def xmliter(obj: Any, nodename: str) -> Any:
    from minicrawl.utils.iterators import xmliter_lxml

    return xmliter_lxml(obj, nodename)
