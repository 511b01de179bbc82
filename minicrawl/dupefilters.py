"""Deciding whether a request has been scheduled before."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, TypeVar

from minicrawl.fingerprints import RequestFingerprinter

if TYPE_CHECKING:
    from minicrawl.crawler import Crawler
    from minicrawl.http import Request
    from minicrawl.spiders import Spider

__all__ = ["BaseDupeFilter", "RFPDupeFilter"]

logger = logging.getLogger(__name__)

FilterT = TypeVar("FilterT", bound="RFPDupeFilter")


class BaseDupeFilter:
    """Lets every request through."""

    def request_seen(self, request: Request) -> bool:
        return False

    def open(self) -> Any:
        """Called when the crawl starts. May return a Deferred."""

    def close(self, reason: str) -> Any:
        """Called when the crawl ends. May return a Deferred."""

    def log(self, request: Request, spider: Spider) -> None:
        """Called for each request that was refused."""


class RFPDupeFilter(BaseDupeFilter):
    """Refuses a request whose fingerprint it has seen."""

    def __init__(
        self, path: str | None = None, debug: bool = False, *, fingerprinter: Any = None
    ) -> None:
        self.fingerprinter = fingerprinter or RequestFingerprinter()
        self.fingerprints: set[str] = set()
        self.debug = debug

    @classmethod
    def from_crawler(cls: type[FilterT], crawler: Crawler) -> FilterT:
        debug = crawler.settings.getbool("DUPEFILTER_DEBUG")
        return cls(None, debug, fingerprinter=crawler.request_fingerprinter)

    def request_fingerprint(self, request: Request) -> str:
        fingerprint: bytes = self.fingerprinter.fingerprint(request)
        return fingerprint.hex()

    def request_seen(self, request: Request) -> bool:
        fingerprint = self.request_fingerprint(request)
        if fingerprint in self.fingerprints:
            return True
        self.fingerprints.add(fingerprint)
        return False

    def log(self, request: Request, spider: Spider) -> None:
        if self.debug:
            referer = request.headers.get("Referer") or b"no page"
            logger.info("Duplicate: %s, from %s", request, referer.decode(errors="replace"))
        spider.crawler.stats.inc_value("dupefilter/filtered")
