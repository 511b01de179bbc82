"""Points out names that look misspelt, since a wrong name fails in silence."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl.settings import BaseSettings, default_settings
from minicrawl.settings.unsupported import note_on
from minicrawl.spiders._session import is_test_idle

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["Typos"]

logger = logging.getLogger(__name__)

SPIDER_NAMES = ("start_urls", "start_requests", "allowed_domains", "custom_settings")
SESSION_HOOKS = ("open_session", "session_expired")
DOWNLOADER_HOOKS = ("process_request", "process_response", "process_exception")
SPIDER_HOOKS = (
    *("process_spider_input", "process_spider_output", "process_spider_exception"),
    *("process_spider_output_async", "process_start", "process_start_requests"),
)
PIPELINE_HOOKS = ("process_item", "open_spider", "close_spider")


class Typos:
    run_once = True

    def __init__(self, crawler: ICrawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Typos:
        extension = cls(crawler)
        crawler.signals.connect(extension.warn, signals.engine_started)
        return extension

    def warn(self) -> None:
        for finding in self.find():
            logger.warning("%s", finding)

    def find(self) -> Iterator[str]:
        """To be called once every component is built, and so has read its settings."""
        engine = self.crawler.engine
        yield from idle_settings(self.crawler.settings)
        yield from misspelt(self.crawler.spider, (*SPIDER_NAMES, *SESSION_HOOKS))
        if is_test_idle(self.crawler.spider):
            yield "session_expired() is never called, since the spider has no open_session() hook."
        chains = [
            (getattr(engine.downloader, "middleware", None), DOWNLOADER_HOOKS),
            (engine.scraper.spidermw, SPIDER_HOOKS),
            (engine.scraper.itemproc, PIPELINE_HOOKS),
        ]
        for manager, hooks in chains:
            for component in getattr(manager, "middlewares", ()):
                yield from misspelt(component, hooks)


def idle_settings(settings: BaseSettings) -> Iterator[str]:
    """Settings that nothing has read, and that are Scrapy's alone or look like a slip."""
    known = [name for name in vars(default_settings) if name.isupper()]
    if not settings.was_read("STATSMAILER_RCPTS") and settings["STATSMAILER_RCPTS"]:
        yield (
            "Nothing reads the setting STATSMAILER_RCPTS. "
            "Add minicrawl.extensions.statsmailer.StatsMailer to EXTENSIONS."
        )
    for name, attribute in settings.attributes.items():
        if not isinstance(name, str) or settings.was_read(name) or name in known:
            continue
        if note := note_on(name, attribute.value):
            yield note
        elif len(name) > 5 and (meant := _near(name.upper(), known)):
            yield f"Nothing reads the setting {name}. Did you mean {meant}?"


def misspelt(component: Any, names: Iterable[str]) -> Iterator[str]:
    """Names that the user's own classes define, close to one that they leave out."""
    owner = component if isinstance(component, type) else type(component)
    classes = [cls for cls in owner.__mro__ if not cls.__module__.startswith("minicrawl.")]
    own = {name for cls in classes[:-1] for name in vars(cls) if name[0] != "_"}
    own |= {name for name, value in getattr(component, "__dict__", {}).items() if value and classes}
    missing = [name for name in (*names, "from_crawler") if name not in own]
    for name in sorted(own.difference(names)):
        if name == "start_url" and own & {"start", "start_requests"}:
            continue  # The spider's own start may well use it.
        if name[0] != "_" and (meant := _near(name, missing)):
            yield f"{owner.__name__}.{name} is never used by minicrawl. Did you mean {meant}?"


def _near(name: str, known: Iterable[str]) -> str | None:
    """The known name that is at most two slips of the finger away."""
    from difflib import SequenceMatcher

    def slips(other: str) -> int:
        same = sum(block.size for block in SequenceMatcher(None, name, other).get_matching_blocks())
        return max(len(name), len(other)) - same

    close = [other for other in known if len(set(name) ^ set(other)) <= 4]
    ranked = sorted((slips(other), other) for other in close if abs(len(other) - len(name)) <= 2)
    return ranked[0][1] if ranked and ranked[0][0] <= (2 if len(name) > 12 else 1) else None
