"""The import hook behind the alias."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import minicrawl
from minicrawl.compat import names
from minicrawl.exceptions import NotConfigured

# The release whose API is matched, and so the one that plug-ins should branch on.
VERSION_INFO = (2, 19, 0)

_WITH_UNSUPPORTED = {name.rpartition(".")[0] for name in names.UNSUPPORTED}


def is_alias(module_name: str) -> bool:
    return module_name.partition(".")[0] == "scrapy"


class AliasImporter:
    """A finder and a loader. Most modules are minicrawl's own, entered under a second name."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not is_alias(name):
            return None
        inner = name.partition(".")[2]
        if inner in names.UNSUPPORTED:
            raise ModuleNotFoundError(_refusal(name))
        home: str | None = names.MOVED.get(inner, f"minicrawl.{inner}")
        if inner in ("", "utils"):
            home = None  # So that a module reached as their attribute comes through this hook.
        elif not _exists(str(home)):
            if inner not in names.REMOVED and inner not in names.SWITCHED_OFF:
                raise ModuleNotFoundError(f"minicrawl has no {name}. {names.ADVICE}", name=name)
            home = None
        return ModuleSpec(name, self, loader_state=home, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        # itemadapter reads scrapy.item while it loads, and our item module needs itemadapter.
        # So it loads first, and is told that there is no Scrapy; Item registers itself with it.
        if spec.name == "scrapy" and not hasattr(import_module("itemadapter"), "ItemAdapter"):
            raise ModuleNotFoundError("scrapy is hidden while itemadapter loads", name="scrapy")

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        name, home = module.__name__, module.__spec__.loader_state
        if home:
            module = sys.modules[name] = import_module(home)
        members, inner = vars(module), name.partition(".")[2]
        if not inner:
            members.update(version_info=VERSION_INFO, __version__=".".join(map(str, VERSION_INFO)))
            members.update(__all__=minicrawl.__all__, __file__=minicrawl.__file__)
            members["__getattr__"] = partial(getattr, minicrawl)
        if inner in names.EXTENDED:
            import_module(names.EXTENDED[inner])
        if inner in names.SWITCHED_OFF:
            component, why = names.SWITCHED_OFF[inner]
            members[component] = type(component, (_Off,), {"why_off": why, "__module__": name})
        if any(each.rpartition(".")[0] == inner for each in (*names.MOVED, *names.REMOVED)):
            members.setdefault("__path__", [])  # Ours is one file where Scrapy has a package.
        if "__path__" in members or inner in names.REMOVED or inner in _WITH_UNSUPPORTED:
            members["__getattr__"] = partial(_attribute, name, members.get("__getattr__"))


class _Off:
    """A component that a project may list, and that a crawl goes without, with a warning."""

    why_off: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotConfigured(self.why_off)


def _refusal(name: str) -> str:
    return f"minicrawl does not support {name}. {names.UNSUPPORTED[name.partition('.')[2]]}"


def _exists(module_name: str) -> bool:
    try:
        return find_spec(module_name) is not None
    except ModuleNotFoundError:
        return False


def _attribute(module_name: str, fallback: Callable[[str], Any] | None, name: str) -> Any:
    """A removed name, a lazy one of the module's own, or a submodule that nobody imported."""
    if name in names.REMOVED.get(module_name.partition(".")[2], "").split():
        return getattr(import_module("minicrawl.compat.removed"), name)
    path = f"{module_name}.{name}"
    if path.partition(".")[2] in names.UNSUPPORTED:
        # `from ... import` drops the words of an AttributeError, and then looks for a module.
        raise (ImportError if name[0].isupper() else AttributeError)(_refusal(path))
    if name[:1].islower() and hasattr(sys.modules.get(module_name), "__path__"):
        try:
            return import_module(path)
        except ModuleNotFoundError as error:
            if error.name != path:
                raise
    if fallback is not None:
        try:
            return fallback(name)
        except AttributeError:
            pass
    raise AttributeError(f"minicrawl has no {path}. {names.ADVICE}")
