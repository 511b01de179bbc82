"""Follows a path through the objects that a rehearsal has built."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Iterator, Mapping
from functools import cache
from types import CodeType, MethodType, ModuleType
from typing import Any, NamedTuple

from minicrawl._components.refusals import Refusal
from minicrawl._doctor.guard import Prevented
from minicrawl._doctor.places import is_ours
from minicrawl._doctor.rehearsal import Rehearsal
from minicrawl._doctor.uses import Named, Own, Path, Root, Step, Super
from minicrawl.core.downloader import Downloader
from minicrawl.core.slots import Slots
from minicrawl.http import Request
from minicrawl.spiders import Spider

UNKNOWN: Any = object()  # Only a running crawl has it, or it is not ours to judge.
_SAMPLE_REQUEST = Request("http://doctor.invalid/")


class Missing(NamedTuple):
    owner: Any
    name: str
    error: Exception
    is_last_step: bool


class Objects:
    def __init__(self, rehearsal: Rehearsal, added_names: set[str]) -> None:
        """``added_names`` are the attributes that the user's code itself puts on our objects."""
        self._rehearsal = rehearsal
        self._added_names = added_names
        self._found: dict[Path, Any] = {}

    def find(self, path: Path) -> Any:
        """The object at the end of a path; or ``UNKNOWN``, or what is ``Missing`` on the way."""
        if path not in self._found:
            self._found[path] = self._start(path[0]) if len(path) == 1 else self._go_on(path)
        return self._found[path]

    def _start(self, root: Any) -> Any:
        if isinstance(root, Root):
            return self._rehearsal.crawler
        if isinstance(root, Named):
            return root.value
        for part in self._rehearsal.built:
            if root.cls in type(part).__mro__ and _extends_ours(type(part)):
                return part if isinstance(root, Own) else super(root.cls, part)
        return UNKNOWN

    def _go_on(self, path: Path) -> Any:
        owner = self.find(path[:-1])
        step = path[-1]
        if isinstance(owner, Missing):
            return owner._replace(is_last_step=False)
        if step is Step.EXISTS and owner is not UNKNOWN:
            return True
        if owner is UNKNOWN or owner is None or not self._is_judged(path, owner):
            return UNKNOWN
        try:
            return getattr(owner, step) if isinstance(step, str) else _sample(owner, step)
        except (AttributeError, ImportError) as error:
            if isinstance(step, str) and not self._may_come(path, owner, error):
                return Missing(owner, step, error, True)
        except (Exception, Prevented):
            pass
        return UNKNOWN

    def _is_judged(self, path: Path, owner: Any) -> bool:
        if isinstance(path[0], Own | Super):
            return len(path) == 2
        if isinstance(path[0], Named):
            return isinstance(owner, ModuleType | type) and isinstance(path[-1], str)
        return not isinstance(owner, Spider) and path[1:-1] not in self._rehearsal.stand_ins

    def _may_come(self, path: Path, owner: Any, error: Exception) -> bool:
        """Whether an attribute that is not there now may well be in a crawl."""
        name = path[-1]
        if isinstance(error, Refusal) or isinstance(owner, ModuleType | super):
            return False
        if name in self._added_names or isinstance(owner, Spider):
            return True
        if isinstance(owner, type):
            return False
        is_a_guess = path[0] is Root.MAYBE_CRAWLER and len(path) == 2
        is_property = inspect.getattr_static(type(owner), name, None) is not None
        return is_a_guess or is_property or any(name in _set_by(cls) for cls in type(owner).__mro__)


def _sample(owner: Any, step: Step | int) -> Any:
    """What a subscript, a loop or a call may give, where that is safe to find out."""
    if step is Step.CALL:
        return _sample_result(owner) if callable(owner) else UNKNOWN
    if isinstance(owner, Mapping):
        return _sample_value(owner) if step is not Step.EACH else UNKNOWN
    if isinstance(owner, list | tuple) and owner:
        return owner[step] if isinstance(step, int) else owner[0]
    return UNKNOWN


def _sample_value(mapping: Mapping[Any, Any]) -> Any:
    """Only the slots are known to hold values of one kind."""
    return next(iter(mapping.values())) if isinstance(mapping, Slots) else UNKNOWN


def _sample_result(method: Any) -> Any:
    holder = getattr(method, "__self__", None)
    if isinstance(holder, Slots):
        slot = _sample_value(holder)
        results = {"values": [slot], "items": [(UNKNOWN, slot)], "get": slot, "pop": slot}
        return results.get(method.__name__, UNKNOWN)
    if isinstance(method, MethodType) and method.__func__ is Downloader._get_slot:
        return method(_SAMPLE_REQUEST.copy())
    return UNKNOWN


def _extends_ours(cls: type) -> bool:
    return any(is_ours(base.__module__) for base in cls.__mro__)


@cache
def _set_by(cls: type) -> frozenset[str]:
    """The attributes that its methods assign, such as those that come when it is opened."""
    members = [getattr(member, "__func__", member) for member in vars(cls).values()]
    functions = [inspect.unwrap(each) for each in members if inspect.isfunction(each)]
    codes = [each.__code__ for each in functions if inspect.isfunction(each)]
    return frozenset(name for code in codes for name in _stored_in(code))


def _stored_in(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "STORE_ATTR")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _stored_in(constant)
