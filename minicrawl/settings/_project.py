"""Finding the project that the current folder belongs to, and its settings."""

from __future__ import annotations

import configparser
import os
import sys
from pathlib import Path

from w3lib.encoding import html_to_unicode

from minicrawl.exceptions import ConfigurationError, NotConfigured
from minicrawl.settings import BaseSettings, Settings

CONFIG_NAMES = ("minicrawl.cfg", "scrapy.cfg")
ENVVAR = "SCRAPY_SETTINGS_MODULE"

_EXAMPLE = "It needs a line `[settings]`, and under it `default = myproject.settings`."


def closest_config(start: str | os.PathLike[str] = ".") -> Path | None:
    """The file that marks a project, in this folder or the nearest above it."""
    folder = Path(start).resolve()
    candidates = (parent / name for parent in (folder, *folder.parents) for name in CONFIG_NAMES)
    return next(filter(os.path.isfile, candidates), None)


def closest_scrapy_cfg(path: str | os.PathLike[str] = ".") -> str:
    return str(closest_config(path) or "")


def inside_project() -> bool:
    return bool(_from_environment("SETTINGS_MODULE") or closest_config())


def get_config() -> configparser.ConfigParser:
    """The project's configuration file, parsed; empty outside a project."""
    config = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    if path := closest_config():
        try:
            config.read_file(html_to_unicode(None, path.read_bytes())[1].splitlines(), path.name)
        except (OSError, configparser.Error) as error:
            reason = " ".join(str(error).split())
            raise ConfigurationError(f"Cannot read {path}: {reason} {_EXAMPLE}") from None
    return config


def get_project_settings() -> Settings:
    """The defaults, under the project's settings if there is a project."""
    settings = Settings()
    config = closest_config()
    if config and str(config.parent) not in sys.path:
        # Last, so that no file of the project hides a module of the standard library.
        sys.path.append(str(config.parent))
    if module := _from_environment("SETTINGS_MODULE"):
        origin = f"MINICRAWL_SETTINGS_MODULE or {ENVVAR}"
    elif config:
        module, origin = _configured_module(config), str(config)
    else:
        return settings
    try:
        settings.setmodule(module, "project")
    except ConfigurationError:
        raise
    except Exception as error:
        raise ConfigurationError(
            f"Cannot load the settings module {module!r}, named in {origin}: "
            f"{type(error).__name__}: {error}. Correct the name or the module."
        ) from error
    return settings


def project_data_dir(project: str = "default") -> str:
    """The folder for the project's caches and other state. It is made if it is missing."""
    config = closest_config()
    if config is None:
        raise NotConfigured("There is no minicrawl.cfg here or above, so there is no data folder.")
    folder = config.parent / (_option("datadir", project) or f".{config.stem}")
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder)


def data_path(path: str | os.PathLike[str], createdir: bool = False) -> str:
    """A relative path placed in the data folder; an absolute one as it is."""
    full = Path(path)
    if not full.is_absolute():
        full = Path(project_data_dir() if closest_config() else _loose_data_dir(full), full)
    if createdir:
        full.mkdir(parents=True, exist_ok=True)
    return str(full)


def _loose_data_dir(path: Path) -> str:
    """Outside a project. What Scrapy has kept in its folder is found there, and goes on there."""
    top = path.parts[0] if path.parts else ""
    is_scrapys = Path(".scrapy", top).exists() and not Path(".minicrawl", top).exists()
    return ".scrapy" if is_scrapys else ".minicrawl"


def job_dir(settings: BaseSettings) -> str | None:
    """JOBDIR, which is made if it is missing."""
    if not (folder := settings["JOBDIR"]):
        return None
    Path(folder).mkdir(parents=True, exist_ok=True)
    return str(folder)


def _configured_module(config: Path) -> str:
    project = _from_environment("PROJECT") or "default"
    if module := _option("settings", project):
        return module
    raise ConfigurationError(
        f"{config} names no settings module. {_EXAMPLE.replace('default', project)}"
    )


def _option(section: str, name: str) -> str:
    config = get_config()
    spelling = next((s for s in config.sections() if s.strip().lower() == section), section)
    return config.get(spelling, name, fallback="").strip("'\"")


def _from_environment(name: str) -> str | None:
    return os.environ.get(f"MINICRAWL_{name}") or os.environ.get(f"SCRAPY_{name}")
