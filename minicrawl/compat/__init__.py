"""The alias: after ``install()``, ``import scrapy`` gives minicrawl's own objects."""

from __future__ import annotations

import logging
import sys

from minicrawl.compat.importer import AliasImporter, is_alias, supply_loaded_modules

__all__ = ["install"]

# Those that projects quieten or filter by name.
_LOGGERS = (
    *("", ".core.engine", ".core.scraper", ".middleware", ".statscollectors"),
    *(".extensions.logstats", ".spidermiddlewares.httperror", ".downloadermiddlewares.retry"),
    *(".addons", ".crawler", ".dupefilters", ".utils.log", ".spiders.sitemap"),
    *(".pipelines", ".pipelines.files", ".pipelines.media"),
    *(".extensions", ".extensions.feedexport", ".extensions.httpcache"),
    *(".extensions.memusage", ".extensions.throttle", ".downloadermiddlewares"),
    *(".downloadermiddlewares.cookies", ".downloadermiddlewares.offsite"),
    *(".downloadermiddlewares.redirect", ".downloadermiddlewares.robotstxt"),
)


def install() -> None:
    """Call this before importing code that was written for Scrapy. It imports nothing yet."""
    if any(isinstance(finder, AliasImporter) for finder in sys.meta_path):
        return
    # An installed Scrapy may be loaded without anyone asking: itemadapter imports it if it can.
    for name in list(filter(is_alias, sys.modules)):
        del sys.modules[name]
    sys.meta_path.insert(0, AliasImporter())
    supply_loaded_modules()
    for name in _LOGGERS:
        logging.root.manager.loggerDict[f"scrapy{name}"] = logging.getLogger(f"minicrawl{name}")
