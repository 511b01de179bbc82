"""Scrapy's ways to read and change a downloader's limits. A crawl itself uses none."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minicrawl.core.slots import Slot, Slots
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings


def _get_concurrency_delay(
    concurrency: int, spider: Any, settings: BaseSettings
) -> tuple[int, float]:
    """The terms of a new slot, on which the spider's attributes have the last word."""
    return (
        getattr(spider, "max_concurrent_requests", concurrency),
        getattr(spider, "download_delay", settings.getfloat("DOWNLOAD_DELAY")),
    )


class _OfTheSlots:
    """An attribute of the downloader that the slots keep, under a name of their own."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, downloader: Any, owner: type) -> Any:
        return self if downloader is None else getattr(downloader.slots, self._name)

    def __set__(self, downloader: Any, value: Any) -> None:
        setattr(downloader.slots, self._name, value)
        downloader.slots.nudge()


class DownloaderFacade:
    """A base of ``Downloader``."""

    crawler: ICrawler
    slots: Slots

    total_concurrency = _OfTheSlots("total_concurrency")
    domain_concurrency = _OfTheSlots("concurrency")
    randomize_delay = _OfTheSlots("randomizes")
    per_slot_settings = _OfTheSlots("custom")
    ip_concurrency = 0  # Slots are never by address.

    def _get_slot(self: Any, request: Request, spider: Any = None) -> tuple[str, Slot]:
        key = self.get_slot_key(request)
        return key, self.slots.slot(key)
