"""Deciding whether a request has been scheduled before."""

from __future__ import annotations

import logging
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Any

from minicrawl._components.hooks import accepts
from minicrawl.fingerprints import RequestFingerprinter

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders import Spider

__all__ = ["BaseDupeFilter", "RFPDupeFilter"]

logger = logging.getLogger(__name__)


class BaseDupeFilter:
    """Lets every request through."""

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        return cls.from_settings(crawler.settings)

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Any:
        return cls()

    def request_seen(self, request: Request) -> bool:
        return False

    def open(self) -> Any:
        """Called when the crawl starts. May return a Deferred."""

    def close(self, reason: str) -> Any:
        """Called when the crawl ends. May return a Deferred."""

    def log(self, request: Request, spider: Spider) -> None:
        """Called for each request that was refused."""


class RFPDupeFilter(BaseDupeFilter):
    """Refuses a request whose fingerprint it has seen. A job stores ``fingerprints`` itself."""

    file = None  # Subclasses write to it if there is one.
    _recent: Container[Any] = frozenset()  # In a job: some of them, which are quicker to ask.
    _kept: Any = None  # In a job: the set that it stores.

    logger = logger

    def __init__(
        self, path: str | None = None, debug: bool = False, *, fingerprinter: Any = None
    ) -> None:
        self.fingerprinter = fingerprinter or RequestFingerprinter()
        self.fingerprints: set[str] = set()
        self.debug = debug
        self.logdupes = True

    def __setattr__(self, name: str, value: Any) -> None:
        """In a job, ``fingerprints = set()`` refills the set that the job stores."""
        if name == "fingerprints" and self._kept is not None and value is not self._kept:
            if isinstance(value, set):
                self._kept.clear()
                self._kept.update(value)
                value = self._kept
            else:
                self._recent = frozenset()
        super().__setattr__(name, value)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        return _with_fingerprinter(
            cls.from_settings, crawler.request_fingerprinter, crawler.settings
        )

    @classmethod
    def from_settings(cls, settings: BaseSettings, *, fingerprinter: Any = None) -> Any:
        debug = settings.getbool("DUPEFILTER_DEBUG")
        jobdir = settings.attributes.get("JOBDIR")  # Not as a read, for the filter keeps no job.
        return _with_fingerprinter(cls, fingerprinter, jobdir and jobdir.value, debug)

    def request_fingerprint(self, request: Request) -> str:
        fingerprint: bytes = self.fingerprinter.fingerprint(request)
        return fingerprint.hex()

    def request_seen(self, request: Request) -> bool:
        fingerprint = self.request_fingerprint(request)
        if fingerprint in self._recent or fingerprint in self.fingerprints:
            return True
        self.fingerprints.add(fingerprint)
        return False

    def log(self, request: Request, spider: Spider) -> None:
        if self.debug:
            referer = request.headers.get("Referer") or b"no page"
            self.logger.info("Duplicate: %s, from %s", request, referer.decode(errors="replace"))
        elif self.logdupes:
            self.logdupes = False
            self.logger.debug("Duplicate: %s. DUPEFILTER_DEBUG shows the others too.", request)
        spider.crawler.stats.inc_value("dupefilter/filtered")


def _with_fingerprinter(build: Callable[..., Any], fingerprinter: Any, *arguments: Any) -> Any:
    """A subclass from before there were fingerprinters takes none, and is given it afterwards."""
    if accepts(build, "fingerprinter"):
        return build(*arguments, fingerprinter=fingerprinter)
    dupefilter = build(*arguments)
    dupefilter.fingerprinter = fingerprinter or RequestFingerprinter()
    return dupefilter
