"""Plug-ins that are known to keep in one process what the whole crawl has to agree on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minicrawl._components.loading import qualified_name
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

# By a downloader middleware: the setting that makes it so, if one does, and what to say.
_CONFINED = {
    "scrapy_splash.middleware.SplashCookiesMiddleware": (
        None,
        "SplashCookiesMiddleware keeps its cookies in one process, so other workers would lose the "
        "session. Leave out --workers; or, if your Lua scripts use no cookies, take it out of "
        "DOWNLOADER_MIDDLEWARES.",
    ),
    "scrapy_zyte_api._middlewares.ScrapyZyteAPIDownloaderMiddleware": (
        "ZYTE_API_MAX_REQUESTS",
        "ZYTE_API_MAX_REQUESTS is counted in one process, so each worker would spend that many. "
        "Leave out --workers, or limit the crawl with CLOSESPIDER_PAGECOUNT.",
    ),
}


def refuse_confined_plugins(downloader: object, settings: BaseSettings) -> None:
    manager = getattr(downloader, "middleware", None)  # A DOWNLOADER may have none.
    classes = {
        cls for each in (manager.middlewares if manager else ()) for cls in type(each).__mro__
    }
    names = set(map(qualified_name, classes))
    for name, (setting, reason) in _CONFINED.items():
        if name in names and (setting is None or settings.getint(setting)):
            raise ConfigurationError(reason)
