"""Finding a project's spiders by name."""

from __future__ import annotations

import builtins
import logging
import pkgutil
import warnings
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from minicrawl._components.loading import load_component, qualified_name
from minicrawl.exceptions import ConfigurationError
from minicrawl.spiders import Spider

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.settings import BaseSettings

__all__ = ["DummySpiderLoader", "SpiderLoader", "SpiderLoaderProtocol", "get_spider_loader"]

logger = logging.getLogger(__name__)


class SpiderLoaderProtocol(Protocol):
    """What ``SPIDER_LOADER_CLASS`` must offer."""

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> SpiderLoaderProtocol: ...

    def load(self, spider_name: str) -> type[Spider]: ...

    def list(self) -> builtins.list[str]: ...

    def find_by_request(self, request: Request) -> builtins.list[str]: ...


class SpiderLoader:
    """Imports every module under ``SPIDER_MODULES``, and keeps the spiders that have a name."""

    def __init__(self, settings: BaseSettings) -> None:
        self.spider_modules: builtins.list[str] = settings.getlist("SPIDER_MODULES")
        self.warn_only = settings.getbool("SPIDER_LOADER_WARN_ONLY")
        self._spiders: dict[str, type[Spider]] = {}
        self._places: dict[str, set[str]] = defaultdict(set)
        for name in self.spider_modules:
            self._load_tree(name)
        for name, places in self._places.items():
            if len(places) > 1:
                warnings.warn(
                    f"Several spiders are named {name!r}: {', '.join(sorted(places))}. "
                    f"{qualified_name(self._spiders[name])} is used; rename the others.",
                    stacklevel=2,
                )

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> SpiderLoader:
        return cls(settings)

    def load(self, spider_name: str) -> type[Spider]:
        if spider_name not in self._spiders:
            raise KeyError(f"Spider not found: {spider_name}")
        return self._spiders[spider_name]

    def list(self) -> builtins.list[str]:
        return list(self._spiders)

    def find_by_request(self, request: Request) -> builtins.list[str]:
        return [name for name, cls in self._spiders.items() if cls.handles_request(request)]

    def _load_tree(self, name: str) -> None:
        try:
            module = import_module(name)
        except Exception as error:
            if self.warn_only:
                message = f"The spiders in {name} are left out: {type(error).__name__}: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
                return
            if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
                raise ConfigurationError(
                    f"There is no module {name!r}. Correct the setting SPIDER_MODULES."
                ) from None
            raise
        self._load_spiders(module)
        for child in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{name}."):
            self._load_tree(child.name)

    def _load_spiders(self, module: ModuleType) -> None:
        for cls in iter_spider_classes(module):
            self._spiders[cls.name] = cls
            self._places[cls.name].add(qualified_name(cls))


class DummySpiderLoader(SpiderLoader):
    """A loader that imports nothing, and so finds no spider."""

    def _load_tree(self, name: str) -> None:
        pass


class DefaultSpider(Spider):
    name = "default"


def get_spider_loader(settings: BaseSettings) -> Any:
    loader = load_component(settings["SPIDER_LOADER_CLASS"], "SPIDER_LOADER_CLASS")
    return loader.from_settings(settings.frozencopy())


def iter_spider_classes(module: ModuleType) -> Iterator[type[Spider]]:
    """The named spiders that a module defines, leaving out those that it imports."""
    for value in list(vars(module).values()):
        is_spider = isinstance(value, type) and Spider in value.__mro__
        if is_spider and value.__module__ == module.__name__ and getattr(value, "name", None):
            yield value


def spidercls_for_request(
    spider_loader: Any,
    request: Request,
    default_spidercls: type[Spider] | None = None,
    log_none: bool = False,
    log_multiple: bool = False,
) -> type[Spider] | None:
    """The one spider that handles a request; the default if there is none, or more than one."""
    names = spider_loader.find_by_request(request)
    if len(names) == 1:
        found: type[Spider] = spider_loader.load(names[0])
        return found
    if log_multiple if names else log_none:
        logger.error("%s is handled by %s", request, " and ".join(names) or "no spider")
    return default_spidercls
