"""Add-ons: components that change the settings before anything else is built."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from minicrawl._components.loading import build_from_crawler, load_component, qualified_name
from minicrawl.exceptions import NotConfigured
from minicrawl.middleware import in_priority_order

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

__all__ = ["AddonManager"]

logger = logging.getLogger(__name__)


class AddonManager:
    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler
        self.addons: list[Any] = []
        self._asked: set[Any] = set()

    def load_settings(self, settings: BaseSettings) -> None:
        for cls in _addon_classes(settings):
            if cls in self._asked:
                continue
            self._asked.add(cls)
            try:
                addon = build_from_crawler(cls, self.crawler)
                if hasattr(addon, "update_settings"):
                    addon.update_settings(settings)
                self.addons.append(addon)
            except NotConfigured as reason:
                if reason.args:
                    logger.warning("%s is off: %s", qualified_name(cls), reason)

    @classmethod
    def load_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        """For what is read before there is a crawler, such as SPIDER_MODULES."""
        for addon in _addon_classes(settings):
            if hasattr(addon, "update_pre_crawler_settings"):
                addon.update_pre_crawler_settings(settings)


def _addon_classes(settings: BaseSettings) -> Iterator[Any]:
    priorities = settings.get_component_priority_dict_with_base("ADDONS")
    return (load_component(key, "ADDONS") for key in in_priority_order(priorities, "ADDONS"))
