"""What is known across functions: which attributes, parameters and results hold our objects."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from minicrawl._doctor.uses import NOTHING, Paths, Root

RESULT = "return"  # in the place of a parameter's name


class Aliases:
    """It only grows. A reader that asked before it grew is ``stale``, and is to read again."""

    def __init__(self) -> None:
        self.stale: set[Any] = set()
        self._paths: dict[Hashable, Paths] = {}
        self._askers: dict[Hashable, set[Any]] = defaultdict(set)

    def get(self, holder: Any, name: str, asker: Any) -> Paths:
        """``holder`` is a class, for an attribute, or a function."""
        found = NOTHING
        for each in holder.__mro__ if isinstance(holder, type) else [holder]:
            key = _key(each, name)
            self._askers[key].add(asker)
            found |= self._paths.get(key, NOTHING)
        return found

    def add(self, holder: Any, name: str, paths: Paths) -> None:
        key = _key(holder, name)
        known = self._paths.get(key, NOTHING)
        # The spider is the user's own, and is handed to every helper.
        new = {path for path in paths if isinstance(path[0], Root) and "spider" not in path} - known
        if new:
            self._paths[key] = known | new
            self.stale |= self._askers[key]


def _key(holder: Any, name: str) -> Hashable:
    if isinstance(holder, tuple):
        return *holder, name
    holder = holder if isinstance(holder, type) else inspect.unwrap(holder)
    return holder.__module__, holder.__qualname__, name
