"""Tries what the user's code does with our objects on those objects, and says what would fail."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterator, Sized
from functools import cache
from textwrap import shorten
from types import ModuleType
from typing import Any, NamedTuple

from minicrawl._components.refusals import Refusal
from minicrawl._doctor.findings import Kind
from minicrawl._doctor.objects import UNKNOWN, Missing, Objects
from minicrawl._doctor.places import is_ours
from minicrawl._doctor.rehearsal import Rehearsal
from minicrawl._doctor.sources import Unit
from minicrawl._doctor.uses import Action, Own, Path, Probe, Root, Super, Use
from minicrawl.settings import BaseSettings
from minicrawl.spiders import Spider


class Fault(NamedTuple):
    kind: Kind
    text: str
    raises: tuple[str, ...] = ()  # the exceptions that a handler may name to expect it


class Judge:
    def __init__(self, rehearsal: Rehearsal, units: list[Unit]) -> None:
        self._units = units
        self._crawler = rehearsal.crawler
        self._has_workers = rehearsal.has_workers
        self._read_names = self._names(Action.GET)
        self._objects = Objects(rehearsal, self._names(Action.SET))
        self._plain_objects = Objects(rehearsal, set())

    def _names(self, action: Action) -> set[str]:
        uses = (use for unit in self._units for use in unit.uses if use.action is action)
        return {path[-1] for use in uses for path in use.paths if not _is_own(path)}

    def findings(self) -> Iterator[tuple[Kind, str]]:
        for unit in self._units:
            for use in unit.uses:
                fault = self._fault(use)
                if fault is None or not all(map(self._may_hold, use.context.probes)):
                    continue
                caught = use.context.caught
                text = f"{unit.file}, line {use.node.lineno}: {fault.text}"
                if caught.intersection(fault.raises):
                    continue
                if use.context.is_doubtful and fault.kind is Kind.FAILS:
                    yield Kind.UNCHECKED, f"{text} Only a crawl can tell whether that line runs."
                elif "Exception" in caught and fault.raises:
                    yield Kind.DIFFERS, f"{text} The code around it catches the error."
                else:
                    yield fault.kind, text

    def _may_hold(self, probe: Probe) -> bool:
        found = [self._objects.find(path) for path in probe.paths]
        if probe.are_there:
            return not found or not all(isinstance(each, Missing) for each in found)
        return not all(map(_is_surely_there, found))

    def _fault(self, use: Use) -> Fault | None:
        if use.action is Action.IMPORT:
            return _import_fault(ast.unparse(use.node))
        check = {
            Action.GET: self._get_fault,
            Action.SET: self._set_fault,
            Action.CALL: self._call_fault,
            Action.GET_BY_NAME: self._computed_name,
        }[use.action]
        faults = [check(path, use.node) for path in sorted(use.paths, key=str)]
        if not any(faults):
            return None
        # Of the objects that a name may stand for, the code may know which one it has.
        pairs = zip(sorted(use.paths, key=str), faults, strict=True)
        live = [fault for path, fault in pairs if fault or not self._is_cut_off(path)]
        return live[0] if all(live) else None

    def _is_cut_off(self, path: Path) -> bool:
        return isinstance(self._objects.find(path), Missing)

    def _get_fault(self, path: Path, node: Any) -> Fault | None:
        found = self._objects.find(path)
        if self._has_workers and "engine" in path and path[-1] == "scheduler":
            text = f"`{_short(node)}` has no queue and no duplicate filter in a worker."
            return Fault(Kind.UNCHECKED, f"{text} Pipelines and extensions have the parent's.")
        if not (isinstance(found, Missing) and found.is_last_step):
            return None
        if isinstance(found.error, Refusal) or isinstance(found.owner, ModuleType):
            return Fault(Kind.FAILS, _sentence(str(found.error)), ("AttributeError", "ImportError"))
        text = f"`{_short(node)}`: {_title(found.owner)} has no {found.name}."
        return Fault(Kind.FAILS, text, ("AttributeError",))

    def _set_fault(self, path: Path, node: Any) -> Fault | None:
        found = self._plain_objects.find(path)
        owner = self._plain_objects.find(path[:-1])
        name = path[-1]
        if not isinstance(path[0], Root) or not is_ours(type(owner).__module__):
            return None
        if isinstance(owner, Missing | Spider) or found is UNKNOWN:
            return None
        member = inspect.getattr_static(type(owner), name, None)
        is_missing = isinstance(found, Missing)
        is_read_only = isinstance(member, property) and member.fset is None
        if is_read_only or (is_missing and not hasattr(owner, "__dict__")):
            text = f"`{_short(node)}`: {name} cannot be set on {_title(owner)}."
            return Fault(Kind.FAILS, text, ("AttributeError",))
        if is_missing and owner is not self._crawler and name not in self._read_names:
            return Fault(Kind.DIFFERS, f"`{_short(node)}` is set, but minicrawl never reads it.")
        return None

    def _call_fault(self, path: Path, node: ast.Call) -> Fault | None:
        function = self._objects.find(path)
        if not callable(function) or not is_ours(getattr(function, "__module__", None)):
            return None
        names = [each.arg for each in node.keywords if each.arg]
        is_starred = any(isinstance(each, ast.Starred) for each in node.args)
        try:
            signature = _signature(getattr(function, "__func__", function))
        except (TypeError, ValueError):
            return None
        is_whole = len(names) == len(node.keywords) and not is_starred
        given = [None] * inspect.ismethod(function) + ([] if is_starred else node.args)
        try:
            bind = signature.bind if is_whole else signature.bind_partial
            _refuse_stray_spider(bind(*given, **dict.fromkeys(names)), path)
        except TypeError as error:
            text = f"`{_short(node.func)}()` takes other arguments in minicrawl: {error}."
            return Fault(Kind.FAILS, text, ("TypeError",))
        return None

    def _computed_name(self, path: Path, node: Any) -> Fault | None:
        owner = self._objects.find(path)
        if _is_own(path) or isinstance(owner, Missing | Spider | BaseSettings):
            return None
        if not is_ours(owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__):
            return None
        return Fault(Kind.UNCHECKED, f"`{_short(node)}` computes the name of an attribute.")


def _refuse_stray_spider(call: inspect.BoundArguments, path: Path) -> None:
    """Scrapy's engine took the spider last, where a method of that name may now take another."""
    for name, value in call.arguments.items():
        is_spider = isinstance(value, ast.expr) and ast.unparse(value).split(".")[-1] == "spider"
        annotation = str(call.signature.parameters[name].annotation)
        if is_spider and "engine" in path and not re.search("Any|object|Spider|empty", annotation):
            raise TypeError(f"the spider would be taken for {name}")


def _is_own(path: Path) -> bool:
    return isinstance(path[0], Own | Super)


def _is_surely_there(found: Any) -> bool:
    """A number or a container that is true now may be false in a crawl."""
    if found is UNKNOWN or found is None or isinstance(found, Missing):
        return False
    return found is True or not isinstance(found, int | float | Sized)


@cache
def _import_fault(statement: str) -> Fault | None:
    try:
        exec(statement, {})
    except Exception as error:
        text = _sentence(f"{type(error).__name__}: {error}")
        return Fault(Kind.FAILS, text, ("ImportError", type(error).__name__))
    return None


@cache
def _signature(function: Any) -> inspect.Signature:
    return inspect.signature(function)


def _title(owner: Any) -> str:
    if isinstance(owner, super):
        return f"the base of {owner.__thisclass__.__name__}"  # type: ignore[attr-defined]
    cls = owner if isinstance(owner, type) else type(owner)
    if cls.__module__ in ("builtins", "collections"):
        return f"the {cls.__name__} that minicrawl has there"
    return f"minicrawl's {cls.__name__}" if is_ours(cls.__module__) else cls.__name__


def _short(node: Any) -> str:
    return shorten(ast.unparse(node), 120)


def _sentence(text: str) -> str:
    return f"{text.rstrip('.')}."
