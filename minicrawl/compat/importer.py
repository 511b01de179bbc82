"""The import hook behind the alias. It loads nothing heavy, since any program may start with it."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import Any

import minicrawl
from minicrawl._components.refusals import Refusal
from minicrawl.compat import names

_PROGRAMS = ("__main__", "cmdline")  # `python -m` runs no package.
# `from scrapy.http import cookies` takes these from their package, if minicrawl has loaded them.
_SUPPLIED_SUBMODULES = {f"minicrawl.{inner}" for inner in names.SUPPLIED if "." in inner}


def is_alias(module_name: str) -> bool:
    return module_name.partition(".")[0] == "scrapy"


class AliasImporter:
    """A finder and a loader. Most modules are minicrawl's own, entered under a second name."""

    def __init__(self) -> None:
        self._aliases: dict[str, list[str]] = {}  # of each of our modules, without "scrapy."

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not is_alias(name):
            self._explain_failed_import(name)
            spec = PathFinder.find_spec(name, path) if name in _SUPPLIED_SUBMODULES else None
            if spec is not None and type(spec.loader) is SourceFileLoader:
                spec.loader = _SupplyingLoader(name, spec.loader.path)
            return spec
        inner = name.partition(".")[2]
        if refusal := _refusal(inner):
            raise ModuleNotFoundError(refusal)
        # The two packages are the alias's own, so that their attributes come through this hook.
        home = None if inner in ("", "utils") else _home(inner)
        if not home and inner not in ("", "utils", *names.SUPPLIED, *names.SWITCHED_OFF):
            raise ModuleNotFoundError(f"minicrawl has no {name}. {names.ADVICE}", name=name)
        return ModuleSpec(name, self, loader_state=home, is_package=inner not in _PROGRAMS)  # type: ignore[arg-type]

    def _explain_failed_import(self, name: str) -> None:
        """``from module import x`` drops an AttributeError's words, and asks for a module x."""
        module, _, leaf = name.rpartition(".")
        for inner in self._aliases.get(module, ()):
            if refusal := _refusal(f"{inner}.{leaf}"):
                raise ModuleNotFoundError(refusal)

    def get_code(self, name: str) -> CodeType | None:
        """For ``python -m``."""
        spec: Any = find_spec(str(_home(name.partition(".")[2])))
        return spec.loader.get_code(spec.name)  # type: ignore[no-any-return]

    def create_module(self, spec: ModuleSpec) -> None:
        # itemadapter reads scrapy.item while it loads, and our item module needs itemadapter.
        # So it loads first, and is told that there is no Scrapy; Item registers itself with it.
        if spec.name == "scrapy" and not hasattr(import_module("itemadapter"), "ItemAdapter"):
            raise ModuleNotFoundError("scrapy is hidden while itemadapter loads", name="scrapy")

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        name, home = module.__name__, module.__spec__.loader_state
        inner = name.partition(".")[2]
        if home:
            module = sys.modules[name] = import_module(home)
            self._aliases.setdefault(home, []).append(inner)
        members = vars(module)
        if not inner:
            members.update(version_info=names.VERSION_INFO, __version__=names.VERSION)
            members.update(__all__=minicrawl.__all__, __file__=minicrawl.__file__)
            members["__getattr__"] = partial(getattr, minicrawl)
        if inner in names.SWITCHED_OFF:
            component, why = names.SWITCHED_OFF[inner]
            members[component] = type(component, (_Off,), {"why_off": why, "__module__": name})
        if inner in _WITH_MORE_BELOW:
            members.setdefault("__path__", [])  # Only of a package does Python ask for modules.
        members["__getattr__"] = partial(_attribute, name, members.get("__getattr__"))


_WITH_MORE_BELOW = {
    "settings.default_settings",
    *(each.rpartition(".")[0] for each in (*names.MOVED, *names.SUPPLIED, *names.UNSUPPORTED)),
}


class _SupplyingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _supply(module)


def supply_loaded_modules() -> None:
    for name in _SUPPLIED_SUBMODULES.intersection(sys.modules):
        _supply(sys.modules[name])


def _supply(module: ModuleType) -> None:
    alias = module.__name__.replace("minicrawl", "scrapy", 1)
    members = vars(module)
    members["__getattr__"] = partial(_attribute, alias, members.get("__getattr__"))


class _Off:
    """A component that a project may list, and that a crawl goes without, with a warning."""

    why_off: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        from minicrawl.exceptions import NotConfigured

        raise NotConfigured(self.why_off)


def _home(inner: str) -> str | None:
    """The module of ours that Scrapy's is, if there is one."""
    if inner in names.MOVED:
        return names.MOVED[inner]
    packages = ["minicrawl.compat", "minicrawl"] if inner.startswith("utils.") else ["minicrawl"]
    return next(filter(_exists, (f"{package}.{inner}" for package in packages)), None)


def _exists(module_name: str) -> bool:
    try:
        return find_spec(module_name) is not None
    except ModuleNotFoundError:
        return False


def _refusal(inner: str) -> str | None:
    module, _, name = inner.rpartition(".")
    advice = names.UNSUPPORTED.get(inner)
    if module == "settings.default_settings":
        from minicrawl.settings.unsupported import note_on

        advice = note_on(name, object())
    return advice and f"minicrawl does not support scrapy.{inner}. {advice}"


def _supplier(homes: dict[str, str], name: str) -> ModuleType | None:
    home = next((home for home, listed in homes.items() if name in listed.split()), None)
    return import_module(home, "minicrawl.compat") if home else None


def _attribute(module_name: str, fallback: Callable[[str], Any] | None, name: str) -> Any:
    """A supplied name, a lazy one of the module's own, or a submodule that nobody imported."""
    inner, path = module_name.partition(".")[2], f"{module_name}.{name}"
    if supplier := _supplier(names.SUPPLIED.get(inner, {}), name):
        return getattr(supplier, name)
    if refusal := _refusal(path.partition(".")[2]):
        raise Refusal(refusal)
    if name == "logger":  # Most of Scrapy's modules have one, and subclasses import it.
        return logging.getLogger(f"minicrawl.{inner}".rstrip("."))
    if name[:1].islower() and "__path__" in getattr(sys.modules.get(module_name), "__dict__", ()):
        try:
            return import_module(path)
        except ModuleNotFoundError as error:
            if error.name != path:
                raise
    if fallback is not None:
        try:
            return fallback(name)
        except Refusal:
            raise
        except AttributeError:
            pass
    if inner and (supplier := _supplier(names.COMMON, name)):
        return getattr(supplier, name)
    raise AttributeError(f"minicrawl has no {path}. {names.ADVICE}")
