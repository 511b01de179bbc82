"""Finds the code that a crawl would run: its components, and all that they name in turn.

The unit is a class or function at the top of a module, so that the parts of a plug-in that are
not switched on raise no alarm.
"""

from __future__ import annotations

import ast
import inspect
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from minicrawl._doctor.aliases import Aliases
from minicrawl._doctor.findings import Findings, Kind
from minicrawl._doctor.guard import Prevented
from minicrawl._doctor.places import is_installed, is_ours, project_root, shown
from minicrawl._doctor.statements import Definition, StatementReader, definitions_in
from minicrawl._doctor.uses import Context, Use

_SETTINGS_DEPTH = 4


@dataclass(eq=False)
class Unit:
    module: ModuleType
    node: Definition
    file: str
    uses: list[Use] = field(default_factory=list)
    mentions: list[Unit] | None = None  # None until it is read


class Sources:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._aliases = Aliases()
        self._units: dict[str, dict[str, Unit]] = {}

    def reached_from(self, roots: Iterable[Any]) -> list[Unit]:
        """All are read by the time that they are given."""
        return self._reach([unit for root in roots for unit in self._units_of(root, True)])

    def unreached(self) -> list[Unit]:
        """The project's code that is imported, and that nothing so far has led to."""
        root = project_root()
        units: list[Unit] = []
        for name, module in list(sys.modules.items()):
            file = _file_of(module)
            if file and not is_installed(file) and Path(file).is_relative_to(root):
                units += [each for each in self._module(name).values() if each.mentions is None]
        self._reach(units)
        return units

    def _reach(self, units: list[Unit]) -> list[Unit]:
        reached = dict.fromkeys(units)
        waiting = list(reached)
        while waiting:
            unit = waiting.pop()
            if unit.mentions is None:
                self._read(unit)
            waiting += [each for each in unit.mentions or () if each not in reached]
            reached.update(dict.fromkeys(unit.mentions or ()))
        while self._aliases.stale:
            self._read(self._aliases.stale.pop())
        return list(reached)

    def _read(self, unit: Unit) -> None:
        reader = StatementReader(unit.module, self._aliases, unit)
        try:
            reader.read_definition(unit.node, unit.module, "", Context())
        except Exception as error:  # Such as from code too deep, or from an odd metaclass.
            place = f"{unit.file}, line {unit.node.lineno}"
            self._findings.add(Kind.UNCHECKED, f"{place}: it could not be read: {error!r}")
        unit.uses = reader.uses
        if unit.mentions is None:
            imported = [_imported(unit.module, *each) for each in reader.imports]
            values = {id(each): each for each in (*reader.mentions, *imported)}.values()
            unit.mentions = [each for value in values for each in self._units_of(value, False)]

    def _units_of(self, value: Any, is_component: bool) -> Iterator[Unit]:
        if isinstance(value, FunctionType):
            value = inspect.unwrap(value)
        if not isinstance(value, type | FunctionType):
            return
        for each in value.__mro__ if isinstance(value, type) else [value]:
            if is_component or _may_know_crawlers(each.__module__):
                unit = self._module(each.__module__).get(each.__qualname__.partition(".")[0])
                if unit is not None:
                    yield unit

    def _module(self, name: str) -> dict[str, Unit]:
        if name not in self._units:
            self._units[name] = self._parse(name)
        return self._units[name]

    def _parse(self, name: str) -> dict[str, Unit]:
        module = sys.modules.get(name)
        file = _file_of(module)
        if module is None or not file or _is_beyond_suspicion(name):
            return {}
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(Path(file).read_bytes())
        except (OSError, SyntaxError, ValueError):
            self._findings.add(Kind.UNCHECKED, f"{shown(file)} has no source to be read.")
            return {}
        place = shown(file)
        return {node.name: Unit(module, node, place) for node in definitions_in(tree.body, module)}


def named_in(value: Any, depth: int = _SETTINGS_DEPTH) -> Iterator[Any]:
    """The classes and functions that a setting's value names, which a plug-in may load later."""
    if isinstance(value, type | FunctionType):
        yield value
    elif isinstance(value, str):
        module, _, name = value.rpartition(".")
        if name.isidentifier() and module.partition(".")[0] in sys.modules:
            yield _member(module, name)
    elif depth and isinstance(value, Mapping):
        for key, each in value.items():
            if each is not None:
                yield from named_in([key, each], depth)
    elif depth and isinstance(value, list | tuple):
        for each in value:
            yield from named_in(each, depth - 1)


def _imported(importer: ModuleType, module: str, name: str) -> Any:
    """What a function imports from its own package."""
    is_own = module.partition(".")[0] == importer.__name__.partition(".")[0]
    return _member(module, name) if is_own else None


def _member(module: str, name: str) -> Any:
    if _is_beyond_suspicion(module):
        return None
    try:
        return vars(import_module(module)).get(name)
    except (Exception, SystemExit, Prevented):
        return None  # It may be no path at all, or one for an optional library.


def _is_beyond_suspicion(module: str) -> bool:
    if is_ours(module):
        return True
    package = module.partition(".")[0]
    file = _file_of(sys.modules.get(package))
    return package in sys.stdlib_module_names and (not file or is_installed(file))


def _may_know_crawlers(name: str) -> bool:
    """Whether it is the project's or a plug-in's, and not of some library that those use."""
    module = sys.modules.get(name)
    file = _file_of(module)
    if not file or _is_beyond_suspicion(name):
        return False
    return not is_installed(file) or _speaks_of_crawlers(file)


@cache
def _speaks_of_crawlers(file: str) -> bool:
    try:
        return re.search(rb"scrapy|crawl|\bengine\.", Path(file).read_bytes()) is not None
    except OSError:
        return False


def _file_of(module: Any) -> str | None:
    return vars(module).get("__file__") if isinstance(module, ModuleType) else None
