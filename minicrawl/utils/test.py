"""Helpers for a project's own unit tests."""

from __future__ import annotations

from typing import Any

from minicrawl._async.reactor import get_reactor
from minicrawl._components.loading import qualified_name
from minicrawl.crawler import Crawler
from minicrawl.spiderloader import DefaultSpider
from minicrawl.spiders import Spider

__all__ = ["get_crawler", "get_reactor_settings"]


def get_crawler(
    spidercls: type[Spider] | None = None,
    settings_dict: dict[str, Any] | None = None,
    prevent_warnings: bool = True,
) -> Crawler:
    """A crawler that has not started, for building a component and calling it directly."""
    crawler = Crawler(spidercls or DefaultSpider, settings_dict)
    crawler._apply_settings()
    return crawler


def get_reactor_settings() -> dict[str, Any]:
    """Settings that agree with the reactor that the tests run on."""
    return {"TWISTED_REACTOR": qualified_name(type(get_reactor()))}
