"""What a spider's settings ask for that fails here, or works otherwise than in Scrapy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from minicrawl._components.loading import load_object
from minicrawl._doctor.findings import Kind
from minicrawl._doctor.guard import Prevented
from minicrawl._doctor.rehearsal import Rehearsal
from minicrawl._jobs.database import refuse_scrapy_job
from minicrawl.core.scheduler import JOB_STORES
from minicrawl.extensions import typos
from minicrawl.settings import BaseSettings, default_settings

CHAINS = ("ADDONS", "EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES")
_PARTS = [
    name
    for name, value in vars(default_settings).items()
    if name.isupper() and isinstance(value, str) and value.startswith("minicrawl.")
]
# Each holds until the project sets the setting itself.
_OTHER_DEFAULTS = {
    "DOWNLOAD_VERIFY_CERTIFICATES": "Certificates are verified; Scrapy's default is False.",
    "BACKOFF_ENABLED": "A host that refuses requests is left alone for a while; False stops that.",
    "USER_AGENT": "Sites are told that this is minicrawl.",
    "LOG_LEVEL": "The log starts at INFO; Scrapy's default is DEBUG.",
    "FEED_EXPORT_ENCODING": "JSON feeds are UTF-8; 'ascii' gives Scrapy's escapes.",
    "TOLERATED_ERRORS": "The exit status is 1 after more errors in your code than this allows.",
}
# Each holds when the setting is on.
_OTHER_BEHAVIOUR = {
    "JOBDIR": "A job that Scrapy began cannot be resumed; start in an empty folder.",
    "HTTPCACHE_ENABLED": "A cache that Scrapy filled is not read.",
    "ROBOTSTXT_OBEY": "Crawl-delay is kept, and a site whose robots.txt fails is not crawled.",
    "FEEDS": "Files are appended to within their format, and CSV formulas are escaped.",
}


def check_settings(rehearsal: Rehearsal) -> None:
    """To be called once the components are built, and so have read their settings."""
    rehearsal.attempt("its settings", partial(_check, rehearsal), is_trusted=True)


def _check(rehearsal: Rehearsal) -> None:
    settings = rehearsal.crawler.settings
    for path, setting in _named_classes(settings):
        if (cls := rehearsal.load(path, setting)) is not None:
            rehearsal.classes.append(cls)
    for name in ("FILES_STORE", "IMAGES_STORE"):
        if str(settings[name]).startswith("gs://"):
            rehearsal.report(Kind.FAILS, f"{name}: Google Cloud Storage needs its S3 interface.")
    if settings["JOBDIR"] and not settings["JOB_STORE_URL"]:
        rehearsal.attempt("its job", partial(refuse_scrapy_job, Path(settings["JOBDIR"])), True)
    for name in JOB_STORES:
        if settings[name]:
            rehearsal.report(Kind.UNCHECKED, f"The job in {name} was not opened.")
    for note in _notes(settings):
        rehearsal.report(Kind.DIFFERS, note)


def _named_classes(settings: BaseSettings) -> Iterator[tuple[Any, str]]:
    for table in ("FEED_EXPORTERS", "FEED_STORAGES"):
        for path in filter(None, settings.getdict(table).values()):
            yield path, table
    for name in _PARTS:
        if settings.getpriority(name) and "." in str(settings[name]):
            yield settings[name], name


def _notes(settings: BaseSettings) -> Iterator[str]:
    for chain in CHAINS:
        for path, priority in settings.getdict(chain).items():
            if priority is None and not _exists(path):
                yield f"{chain} disables nothing with {path!r}: there is no such component."
    yield from typos.idle_settings(settings)
    for name, note in _OTHER_DEFAULTS.items():
        if not settings.getpriority(name):
            yield f"{name}: {note}"
    for name, note in _OTHER_BEHAVIOUR.items():
        if settings[name]:
            yield f"{name}: {note}"


def _exists(path: Any) -> bool:
    try:
        load_object(path)
    except (Exception, Prevented):
        return False
    return True
