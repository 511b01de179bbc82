from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from configparser import ConfigParser
from pathlib import Path, PurePath
from typing import Any

from minicrawl.compat.utils.deprecate import update_classpath
from minicrawl.settings import BaseSettings, _project
from minicrawl.utils import conf
from minicrawl.utils.conf import arglist_to_dict


def build_component_list(
    compdict: Mapping[Any, Any],
    custom: Any = None,
    convert: Callable[[Any], Any] = update_classpath,
) -> Any:
    """``custom`` is a dict of changes, or the whole list."""
    if isinstance(custom, list | tuple):
        return type(custom)(map(convert, custom))
    priorities = {**compdict, **(custom or {})}
    converted = {convert(path): priority for path, priority in priorities.items()}
    if len(converted) < len(priorities) and not isinstance(compdict, BaseSettings):
        raise ValueError(f"Two of {list(priorities)} name one component. Remove one.")
    return conf.build_component_list(converted)


def closest_scrapy_cfg(path: str | os.PathLike[str] = ".", prevpath: Any = None) -> str:
    """``prevpath`` is a folder that has been searched already."""
    return "" if str(path) == str(prevpath) else conf.closest_scrapy_cfg(path)


def get_sources(use_closest: bool = True) -> list[str]:
    """The configuration files that are read: the project's, and no other."""
    return [closest_scrapy_cfg()] if use_closest else []


def get_config(use_closest: bool = True) -> ConfigParser:
    return conf.get_config() if use_closest else ConfigParser()


def init_env(project: str = "default", set_syspath: bool = True) -> None:
    """Name the project's settings in the environment, and let its package be imported."""
    if module := get_config().get("settings", project, fallback=None):
        os.environ.setdefault(_project.ENVVAR, module)
    config = closest_scrapy_cfg()
    if config and set_syspath and (folder := str(Path(config).parent)) not in sys.path:
        sys.path.append(folder)


def feed_complete_default_values_from_settings(
    feed: dict[str, Any], settings: BaseSettings, uri: Any = None
) -> dict[str, Any]:
    indent = settings["FEED_EXPORT_INDENT"]
    defaults = {
        "batch_item_count": settings.getint("FEED_EXPORT_BATCH_ITEM_COUNT"),
        "encoding": settings["FEED_EXPORT_ENCODING"],
        "fields": settings.getdictorlist("FEED_EXPORT_FIELDS") or None,
        "indent": None if indent is None else int(indent),
        "item_export_kwargs": {},
        "store_empty": settings.getbool("FEED_STORE_EMPTY"),
        "uri_params": settings["FEED_URI_PARAMS"],
    }
    if (suffix := PurePath(str(uri)).suffix[1:]) in settings.getwithbase("FEED_EXPORTERS"):
        defaults["format"] = suffix
    return defaults | feed


def feed_process_params_from_cli(
    settings: BaseSettings,
    output: list[str] | None,
    output_format: str | None = None,
    overwrite_output: list[str] | None = None,
) -> dict[Any, dict[str, Any]]:
    ending = f":{output_format}" if output_format else ""
    appended, replaced = (
        [each + ending for each in uris or ()] for uris in (output, overwrite_output)
    )
    return conf.feed_process_params_from_cli(settings, appended, replaced)
