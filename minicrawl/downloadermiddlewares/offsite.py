"""Keeps a crawl within the spider's ``allowed_domains``."""

from __future__ import annotations

import logging
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from minicrawl import signals
from minicrawl._log import hide_passwords
from minicrawl.exceptions import IgnoreRequest
from minicrawl.urls import INVALID_LINK, host_of

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.spiders import Spider
    from minicrawl.statscollectors import StatsCollector

__all__ = ["OffsiteMiddleware"]

logger = logging.getLogger(__name__)

MAX_HOSTS = 100_000  # How many verdicts, and how many refused hosts, are remembered.


class OffsiteMiddleware:
    crawler: ICrawler

    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats
        self.domains_seen: set[str] = set()
        self._given: Any = None
        self._given_count = 0
        self._domains: set[str] = set()
        self._verdicts: dict[str, bool] = {}
        self._has_own_rule = type(self).should_follow is not OffsiteMiddleware.should_follow
        self._has_own_regex = type(self).get_host_regex is not OffsiteMiddleware.get_host_regex

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls(crawler.stats)
        middleware.crawler = crawler
        crawler.signals.connect(middleware.spider_opened, signals.spider_opened)
        return middleware

    def spider_opened(self, spider: Spider) -> None:
        self._read_domains(spider)
        # Every link passes this signal, so a crawl without a rule does not listen to it.
        if hasattr(self, "crawler") and (self._given or self._has_own_rule or self._has_own_regex):
            self.crawler.signals.connect(self.request_scheduled, signals.request_scheduled)

    def request_scheduled(self, request: Request, spider: Spider) -> None:
        self.process_request(request, spider)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if request.dont_filter and request.url.startswith(INVALID_LINK):
            self._drop("a link that cannot be followed", request.url.partition("#")[2])
            raise IgnoreRequest("The link is broken, or names nothing on the web.")
        if self.should_follow(request, spider or self.crawler.spider):
            return
        host, meta = host_of(request.url), request.meta
        # A redirect inherits dont_filter, but it was the server that chose where it goes.
        source = meta["redirect_urls"][0] if meta.get("redirect_urls") else None
        vouched_for = request.dont_filter and (source is None or host_of(source) == host)
        if vouched_for or meta.get("allow_offsite"):
            return
        if host not in self.domains_seen and len(self.domains_seen) < MAX_HOSTS:
            self.domains_seen.add(host)
            self.stats.inc_value("offsite/domains")
            logger.debug("Not going to %r, which is outside allowed_domains", host)
        if source and not meta.get("depth"):
            logger.warning(
                "%s redirects to %r. Add that to allowed_domains to follow it.",
                hide_passwords(source),
                host,
            )
        self.stats.inc_value("offsite/filtered")
        self._drop("offsite", request.url)
        raise IgnoreRequest(f"{host!r} is offsite: it is not in allowed_domains")

    def should_follow(self, request: Request, spider: Spider) -> bool:
        given = getattr(spider, "allowed_domains", None)
        if given is not self._given or (given and len(given) != self._given_count):
            self._read_domains(spider)
        if not (self._domains or self._has_own_regex):
            return True
        host = host_of(request.url)
        if not host and request.url.startswith("data:"):
            return True  # It holds its content, and leads to no site.
        if not self._domains:
            return bool(self.host_regex.search(host))
        if (verdict := self._verdicts.get(host)) is None:
            if len(self._verdicts) >= MAX_HOSTS:
                self._verdicts.clear()
            labels = host.removesuffix(".").split(".")
            parents = (".".join(labels[start:]) for start in range(len(labels)))
            verdict = self._verdicts[host] = not self._domains.isdisjoint(parents)
        return verdict

    def get_host_regex(self, spider: Spider) -> re.Pattern[str]:
        """Override this to choose hosts by a pattern of your own."""
        return _pattern_for(_allowed_hosts(spider))

    def _drop(self, cause: str, url: str) -> None:
        if hasattr(self, "crawler"):
            self.crawler.failures.dropped(cause, url)

    def _read_domains(self, spider: Spider) -> None:
        self._given = getattr(spider, "allowed_domains", None)
        self._given_count = len(self._given or ())
        self._verdicts.clear()
        if self._has_own_regex:
            self.host_regex = self.get_host_regex(spider)
        else:
            self._domains = _allowed_hosts(spider)
            vars(self).pop("host_regex", None)

    @cached_property
    def host_regex(self) -> re.Pattern[str]:
        return _pattern_for(self._domains)


def _pattern_for(domains: set[str]) -> re.Pattern[str]:
    names = "|".join(re.escape(domain) for domain in sorted(domains))
    return re.compile(rf"(?:^|\.)(?:{names})\.?$" if names else "")


def _allowed_hosts(spider: Spider) -> set[str]:
    given = getattr(spider, "allowed_domains", None) or ()
    entries = given.split(",") if isinstance(given, str) else given
    return {_as_host(entry.strip()) for entry in entries if entry}


def _as_host(entry: str) -> str:
    from ada_url import URL

    if entry.count(":") > 1 and re.fullmatch("[0-9a-fA-F:]+", entry):
        entry = f"[{entry}]"
    try:
        host = URL(entry if "://" in entry else f"http://{entry}").hostname.strip("[].")
    except ValueError:
        logger.warning("allowed_domains holds %r, which is no domain name.", hide_passwords(entry))
        return entry
    if "/" in entry or re.search(r":\d+$", entry):
        logger.warning(
            "allowed_domains takes domains, not URLs or ports: write %r in place of %r.",
            host,
            hide_passwords(entry),
        )
    return host
