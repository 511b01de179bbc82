"""What the reader notes and the judge tries: ways to our objects, and what is done with them.

A *path* is a root and the steps from it, so ``crawler.engine.downloader.slots[key].delay`` is
``(Root.CRAWLER, "engine", "downloader", "slots", Step.ITEM, "delay")``. A number is a place in
a tuple. An expression has a set of paths, which is empty if nothing is known of it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

Path = tuple[Any, ...]
Paths = frozenset[Path]

NOTHING: Paths = frozenset()
MAX_STEPS = 12  # A loop or a recursion would lengthen a path without end.


class Root(Enum):
    CRAWLER = auto()
    MAYBE_CRAWLER = auto()  # It has only the name to go by, until its first attribute fits.


@dataclass(frozen=True)
class Own:
    """The root ``self``, in a method of this class."""

    cls: type


@dataclass(frozen=True)
class Super:
    """The root ``super()``, in a method of this class."""

    cls: type


@dataclass(frozen=True)
class Named:
    """A root that was imported: a module, class or function of ours."""

    value: Any


class Step(Enum):
    CALL = auto()
    ITEM = auto()  # by a subscript
    EACH = auto()  # by a loop
    EXISTS = auto()  # what hasattr() says of the path so far


class Probe(NamedTuple):
    """A test that leads to some code: that these are all there, or that they are not."""

    paths: Paths
    are_there: bool


@dataclass(frozen=True)
class Context:
    probes: tuple[Probe, ...] = ()
    caught: frozenset[str] = frozenset()  # the names of exceptions
    is_doubtful: bool = False  # It may be a branch for another release of Scrapy.

    def given(self, paths: Paths, are_there: bool) -> Context:
        return replace(self, probes=(*self.probes, Probe(paths, are_there)))

    def catching(self, names: set[str]) -> Context:
        return replace(self, caught=self.caught | names)

    def in_doubt(self) -> Context:
        return replace(self, is_doubtful=True)


class Action(Enum):
    GET = auto()
    SET = auto()
    CALL = auto()
    GET_BY_NAME = auto()  # getattr(), with a name that is computed
    IMPORT = auto()


class Use(NamedTuple):
    action: Action
    paths: Paths
    node: Any  # of the syntax tree
    context: Context


def extended(paths: Paths, *steps: Any) -> Paths:
    return frozenset((*path, *steps) for path in paths if len(path) < MAX_STEPS)
