"""Telling the user what stopped a command, in terms of their own code."""

from __future__ import annotations

import importlib
import traceback
from itertools import dropwhile
from pathlib import Path

import twisted

import minicrawl
from minicrawl.exceptions import ConfigurationError, UsageError
from minicrawl.log import printable

_MACHINERY = [Path(str(package.__file__)).parent for package in (minicrawl, twisted, importlib)]
_LIBRARY = Path(traceback.__file__).parent


def user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = (
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<frozen ")
        and not any(Path(frame.filename).is_relative_to(folder) for folder in _MACHINERY)
    )
    return list(dropwhile(_is_in_standard_library, frames))


def _is_in_standard_library(frame: traceback.FrameSummary) -> bool:
    path = Path(frame.filename)
    return path.is_relative_to(_LIBRARY) and "site-packages" not in path.parts


def describe(error: BaseException, with_frames: bool = True) -> str:
    """One message, under the lines of the user's code that led to it, if there are any."""
    if isinstance(error, UsageError | ConfigurationError):
        frames = user_frames(error.__cause__) if error.__cause__ else []
        message = f"minicrawl: {str(error) or 'Wrong arguments.'}"
    elif isinstance(error, OSError) and error.filename and not user_frames(error):
        frames, message = [], f"minicrawl: Cannot use {error.filename}: {error.strerror}."
    else:
        frames = user_frames(error)
        *place, summary = traceback.format_exception_only(type(error), error)
        message = f"{''.join(place)}minicrawl: {summary.rstrip()}"
    return printable("".join(traceback.format_list(frames if with_frames else [])) + message)
