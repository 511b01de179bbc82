"""Scrapy's settings that mean nothing here, and what to do instead."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Any

_TLS = "TLS is set by DOWNLOAD_VERIFY_CERTIFICATES, DOWNLOAD_CA_FILE and DOWNLOAD_CLIENT_*."
_ADVICE = {
    "TELNETCONSOLE_* REMOTE_CONTROL_*": "There is no console; use the stats and -L DEBUG.",
    "MEMUSAGE_REPORT": "MEMUSAGE_NOTIFY_MAIL mails when a threshold is passed.",
    "MEMDEBUG_*": "Use minicrawl.utils.trackref, or tracemalloc.",
    "CONCURRENT_REQUESTS_PER_IP": "Use CONCURRENT_REQUESTS_PER_DOMAIN, or meta['download_slot'].",
    "DOWNLOADER_CLIENT* DOWNLOAD_TLS_M??_VERSION": _TLS,
    "DOWNLOADER_HTTPCLIENTFACTORY": "Requests go over HTTP/1.1, or HTTP/2 with DOWNLOAD_HTTP2.",
    "DNS_RESOLVER TWISTED_DNS_RESOLVER": "The downloader resolves names, to IPv4 and IPv6.",
    "SCHEDULER_DISK_QUEUE SCHEDULER_START_*_QUEUE": "SCHEDULER_MEMORY_QUEUE sets the order.",
    "SCHEDULER_PRIORITY_QUEUE": "Each host always has a queue; SCHEDULER replaces them all.",
    "SCHEDULER_DEBUG": "A request that a job cannot store is always reported.",
    "REQUEST_FINGERPRINTER_IMPLEMENTATION": "Fingerprints are always those of version 2.7.",
    "GCS_PROJECT_ID *_GCS_ACL": "There is no Google Cloud Storage; use its S3 interface.",
    "AJAXCRAWL_ENABLED": "Sites have dropped that scheme.",
    "TWISTED_REACTOR_ENABLED": "There is always a reactor; AsyncCrawlerRunner starts it for you.",
    "LOG_COLOR": "The log is plain text.",
    "LOG_VERSIONS": "`minicrawl version -v` prints the versions.",
    "DEFAULT_ITEM_CLASS EDITOR FORCE_CRAWLER_PROCESS WARN_ON_GENERATOR_RETURN_VALUE": "Remove it.",
}
# Other than "off", the values that ask for what happens anyway.
_AS_IT_IS = {"REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.7", "TWISTED_REACTOR_ENABLED": True}


def note_on(name: str, value: Any) -> str | None:
    """What to tell someone who sets this; None if it is not one of these, or does no harm."""
    harmless = [_AS_IT_IS[name]] if name in _AS_IT_IS else [None, False, "False", "0", "", [], {}]
    for patterns, advice in _ADVICE.items():
        if any(fnmatchcase(name, each) for each in patterns.split()) and value not in harmless:
            return f"minicrawl ignores the setting {name}. {advice}"
    return None
