"""From a dotted path in the settings to a component that is ready to use."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from minicrawl._components.refusals import Refusal
from minicrawl.exceptions import ConfigurationError


def load_object(path: Any) -> Any:
    """Import what a dotted path names. A class or a function is returned as it is."""
    if callable(path):
        return path
    if not isinstance(path, str):
        raise TypeError(f"expected a dotted path or a class, not {path!r}")
    module_name, _, name = path.rpartition(".")
    if not module_name:
        raise ValueError(f"{path!r} is not a full path such as 'myproject.module.Class'")
    module = import_module(module_name)
    try:
        return getattr(module, name)
    except Refusal as refusal:
        raise NameError(*refusal.args) from None
    except AttributeError:
        raise NameError(f"module {module_name!r} has no {name!r}") from None


def load_component(path: Any, setting: str) -> Any:
    """Like ``load_object``, but any failure names the setting that holds the path."""
    try:
        return load_object(path)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".removesuffix(".")
        raise ConfigurationError(
            f"Cannot load {path!r}, named in {setting}: {cause}. "
            "Correct the path or the module, or install the package that provides it."
        ) from error


def build_from_crawler(cls: Any, crawler: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Build a component through ``from_crawler``, ``from_settings`` or its constructor."""
    if hasattr(cls, "from_crawler"):
        component = cls.from_crawler(crawler, *args, **kwargs)
    elif hasattr(cls, "from_settings"):
        component = cls.from_settings(crawler.settings, *args, **kwargs)
    else:
        component = cls(*args, **kwargs)
    if component is None:
        raise ConfigurationError(
            f"Building {qualified_name(cls)} gave None. Return the instance from from_crawler()."
        )
    return component


def walk_modules_iter(path: str) -> Iterator[ModuleType]:
    """Import a module, and every module below it."""
    yield (module := import_module(path))
    for child in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{path}."):
        yield from walk_modules_iter(child.name)


def walk_modules(path: str) -> list[ModuleType]:
    return list(walk_modules_iter(path))


def qualified_name(cls: Any) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
