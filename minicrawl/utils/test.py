"""Helpers for a project's own unit tests."""

from __future__ import annotations

from typing import Any

from minicrawl.crawler import Crawler
from minicrawl.spiders import Spider

__all__ = ["get_crawler"]


class DefaultSpider(Spider):
    name = "default"


def get_crawler(
    spidercls: type[Spider] | None = None, settings_dict: dict[str, Any] | None = None
) -> Crawler:
    """A crawler that has not started, for building a component and calling it directly."""
    return Crawler(spidercls or DefaultSpider, settings_dict)
