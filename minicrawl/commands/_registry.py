"""Which commands there are. None is imported until it is asked for."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from minicrawl.commands import ScrapyCommand
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

ENTRY_POINT_GROUPS = ("scrapy.commands", "minicrawl.commands")

# A loader gives None for a module that turns out to hold no command.
Loaders = dict[str, Callable[[], type[ScrapyCommand] | None]]


def find_command(name: str, settings: BaseSettings) -> type[ScrapyCommand] | None:
    # Entry points come last because reading them slows every start.
    for source in (partial(_of_project, settings), _built_in, _of_packages):
        if (load := source().get(name)) and (command := load()):
            return command
    return None


def command_names(settings: BaseSettings) -> list[str]:
    return sorted({*_built_in(), *_of_packages(), *_of_project(settings)})


def _built_in() -> Loaders:
    names = [path.stem for path in Path(__file__).parent.glob("[a-z]*.py")]
    return {name: partial(_command_in, f"minicrawl.commands.{name}") for name in names}


def _of_packages() -> Loaders:
    from importlib.metadata import entry_points

    return {point.name: point.load for g in ENTRY_POINT_GROUPS for point in entry_points(group=g)}


def _of_project(settings: BaseSettings) -> Loaders:
    if not (root := settings["COMMANDS_MODULE"]):
        return {}
    try:
        folders = getattr(import_module(root), "__path__", ())
    except ImportError as error:
        raise ConfigurationError(
            f"Cannot load {root!r}, named in COMMANDS_MODULE: {error}. Correct the setting."
        ) from error
    modules = [root, *(found.name for found in pkgutil.walk_packages(folders, f"{root}."))]
    return {module.rpartition(".")[2]: partial(_command_in, module) for module in modules}


def _command_in(module: str) -> type[ScrapyCommand] | None:
    commands = [
        value
        for value in vars(import_module(module)).values()
        if isinstance(value, type) and value.__module__ == module and ScrapyCommand in value.__mro__
    ]
    return commands[-1] if commands else None
