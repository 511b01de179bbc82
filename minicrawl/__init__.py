"""A fast web crawling framework with Scrapy's API, on Twisted."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from minicrawl._version import __version__ as __version__

if TYPE_CHECKING:
    from minicrawl import signals
    from minicrawl.http import FormRequest, Request
    from minicrawl.item import Field, Item
    from minicrawl.selector import Selector
    from minicrawl.spiders import Spider
    from minicrawl.streaming import CrawlFailed, crawl

__all__ = [
    "CrawlFailed",
    "Field",
    "FormRequest",
    "Item",
    "Request",
    "Selector",
    "Spider",
    "crawl",
    "signals",
]

# Loaded on first use, so that commands that do not crawl start quickly.
_HOMES = {
    "CrawlFailed": "streaming",
    "Field": "item",
    "FormRequest": "http",
    "Item": "item",
    "Request": "http",
    "Selector": "selector",
    "Spider": "spiders",
    "crawl": "streaming",
}
_MODULES = frozenset({"exceptions", "http", "item", "selector", "settings", "signals", "spiders"})


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value
