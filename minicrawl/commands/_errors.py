"""Telling the user what stopped a command, in terms of their own code."""

from __future__ import annotations

import importlib
import traceback
from pathlib import Path

import twisted

import minicrawl
from minicrawl.exceptions import ConfigurationError, UsageError
from minicrawl.log import printable

_MACHINERY = [Path(str(package.__file__)).parent for package in (minicrawl, twisted, importlib)]


def user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    return [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<frozen ")
        and not any(Path(frame.filename).is_relative_to(folder) for folder in _MACHINERY)
    ]


def describe(error: BaseException, with_frames: bool = True) -> str:
    """One message, under the lines of the user's code that led to it, if there are any."""
    if isinstance(error, UsageError | ConfigurationError):
        frames = user_frames(error.__cause__) if error.__cause__ else []
        message = f"minicrawl: {str(error) or 'Wrong arguments.'}"
    elif isinstance(error, OSError) and error.filename and _raised_by_us(error):
        frames, message = [], f"minicrawl: Cannot use {error.filename}: {error.strerror}."
    else:
        frames = user_frames(error)
        *place, summary = traceback.format_exception_only(type(error), error)
        message = f"{''.join(place)}minicrawl: {summary.rstrip()}"
    return printable("".join(traceback.format_list(frames if with_frames else [])) + message)


def _raised_by_us(error: BaseException) -> bool:
    library = Path(traceback.__file__).parent
    return all(Path(frame.filename).parent == library for frame in user_frames(error))
