"""What an exception is called in the keys of stats."""

from __future__ import annotations

import sys

from minicrawl import exceptions
from minicrawl._components.loading import qualified_name

# Those that Scrapy keeps in another module, or reports as another class.
_IN_SCRAPY: dict[type, str] = {
    exceptions.TunnelError: "scrapy.core.downloader.handlers.http11.TunnelError",
    exceptions.CertificateError: "scrapy.exceptions.DownloadFailedError",
}


def exception_name(cls: type) -> str:
    """A project that imports ``scrapy`` through the alias has monitors that read Scrapy's keys."""
    name = qualified_name(cls)
    package, _, rest = name.partition(".")
    if package == "minicrawl" and getattr(sys.modules.get("scrapy"), "exceptions", 0) is exceptions:
        return _IN_SCRAPY.get(cls, f"scrapy.{rest}")
    return name
