from __future__ import annotations

import platform
import sys
from collections.abc import Iterable
from importlib.metadata import version

from lxml import etree

from minicrawl.compat.names import VERSION

LOG_VERSIONS = [
    *("lxml", "libxml2", "cssselect", "parsel", "w3lib", "Twisted"),
    *("Python", "pyOpenSSL", "cryptography", "Platform"),
]
_NOT_PACKAGES = {
    "libxml2": lambda: ".".join(map(str, etree.LIBXML_VERSION)),
    "platform": platform.platform,
    "python": lambda: " ".join(sys.version.splitlines()),
    "scrapy": lambda: VERSION,
}


def get_versions(software: Iterable[str] | None = None) -> list[tuple[str, str]]:
    return [(name, _version_of(name)) for name in software or LOG_VERSIONS]


def scrapy_components_versions() -> list[tuple[str, str]]:
    return get_versions(["Scrapy", *LOG_VERSIONS])


def _version_of(name: str) -> str:
    find = _NOT_PACKAGES.get(name.lower())
    return find() if find else version(name)
