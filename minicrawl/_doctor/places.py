"""Whose a piece of code is, and how its file is shown."""

from __future__ import annotations

import sysconfig
from functools import cache
from pathlib import Path

from minicrawl.settings._project import closest_config

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PACKAGE = Path(__file__).parents[1]
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def is_ours(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in ("minicrawl", "scrapy")


@cache
def is_installed(file: str) -> bool:
    path = Path(file)
    return (
        any(name in path.parts for name in _PACKAGE_FOLDERS)
        or path.is_relative_to(_STANDARD_LIBRARY)
        or path.is_relative_to(_PACKAGE)
    )


def project_root() -> Path:
    config = closest_config()
    return config.parent if config else Path.cwd()


def shown(file: str) -> str:
    path = Path(file)
    for name in _PACKAGE_FOLDERS:
        if name in path.parts:
            return str(Path(*path.parts[path.parts.index(name) + 1 :]))
    root = project_root()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
