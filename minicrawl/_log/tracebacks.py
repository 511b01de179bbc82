"""Tracebacks that show the user's code, and not the machinery that called it."""

from __future__ import annotations

import importlib
import traceback
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path
from types import TracebackType

import twisted

_LIBRARY = Path(traceback.__file__).parent
_MACHINERY = [
    Path(__file__).parents[1],
    *(Path(str(file)).parent for file in (twisted.__file__, importlib.__file__)),
    _LIBRARY / "asyncio",
]


def without_machinery(frames: Iterable[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    kept = (
        frame
        for frame in frames
        if not frame.filename.startswith(("<frozen ", "uvloop/"))
        and not any(Path(frame.filename).is_relative_to(folder) for folder in _MACHINERY)
    )
    return list(dropwhile(_is_in_standard_library, kept))


def _is_in_standard_library(frame: traceback.FrameSummary) -> bool:
    path = Path(frame.filename)
    return path.is_relative_to(_LIBRARY) and "site-packages" not in path.parts


def short_traceback(error: BaseException, frames: TracebackType | None) -> str:
    """If none of the frames is the user's, the fault may be ours, and all of them are kept."""
    whole = traceback.TracebackException(type(error), error, frames)
    parts = [whole]
    for part in parts:
        linked = (part.__cause__, part.__context__, *(getattr(part, "exceptions", None) or ()))
        parts += filter(None, linked)
    stacks = [without_machinery(part.stack) for part in parts]
    if any(stacks):
        for part, stack in zip(parts, stacks, strict=True):
            part.stack[:] = stack
    return "".join(whole.format()).rstrip("\n")
