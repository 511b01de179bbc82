from __future__ import annotations

import logging
from typing import Any

from minicrawl import __version__, _log
from minicrawl._async.reactor import get_reactor
from minicrawl._components.loading import qualified_name
from minicrawl.compat.utils.versions import get_versions
from minicrawl.settings import BaseSettings
from minicrawl.utils.log import *

logger = logging.getLogger("minicrawl.utils.log")

_LEVELS = {
    "scrapy": "DEBUG",
    "httpx": "WARNING",
    **dict.fromkeys(["filelock", "hpack", "httpcore", "parso", "twisted"], "ERROR"),
}
# For logging.config.dictConfig(). Under the alias, the logger "scrapy" is minicrawl's.
DEFAULT_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "loggers": {name: {"level": level} for name, level in _LEVELS.items()},
}


def install_scrapy_root_handler(settings: BaseSettings) -> None:
    _log._install_handler(settings)


def get_scrapy_root_handler() -> logging.Handler | None:
    return _log._handler


def log_scrapy_info(settings: BaseSettings) -> None:
    logger.info("minicrawl %s runs %s.", __version__, settings["BOT_NAME"])
    logger.info("Versions: %s", ", ".join(map(" ".join, get_versions())))


def log_reactor_info() -> None:
    logger.debug("The reactor is %s.", qualified_name(type(get_reactor())))


class LogCounterHandler(logging.Handler):
    """Counts records by level in a crawler's stats."""

    def __init__(self, crawler: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.crawler = crawler

    def emit(self, record: logging.LogRecord) -> None:
        self.crawler.stats.inc_value(f"log_count/{record.levelname}")


class StreamLogger(_log.StreamLogger):  # type: ignore[no-redef]
    def write(self, buf: str) -> int:
        """Each write is logged at once, whether or not it ends its line."""
        super().write(f"{buf}\n")
        return len(buf)
